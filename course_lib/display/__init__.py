"""Pictures and widgets. They draw what others have computed."""

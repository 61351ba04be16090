"""Which answers are alike. `matching.py` is the outline. Nothing here runs code or scores it."""

"""One module a pipeline, each defining `PIPELINE`. The module's name is the hunt's topic."""

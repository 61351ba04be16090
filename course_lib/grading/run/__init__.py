"""Runs notebooks in kernels of their own, and stores what came of each."""

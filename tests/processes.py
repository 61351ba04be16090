"""Ending a process that a test started."""

import contextlib

import psutil


def kill_tree(pid):
    """Any member may end by itself meanwhile, or start another unless it is stopped first."""
    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        process.suspend()
        for child in process.children():
            kill_tree(child.pid)
        process.kill()

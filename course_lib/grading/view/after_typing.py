"""Runs an action only once the kernel has everything that was typed before it.

The browser holds a text box's changes back while an earlier one is on its way, but sends Enter and
clicks at once. So a quick 1.5 and Enter can arrive as 1, Enter, 1.5. Here the action waits for a
number to go to the browser and back, which puts it behind those changes.
"""

from collections.abc import Callable
from typing import Any

import ipywidgets as widgets


class AfterTyping:
    def __init__(self) -> None:
        self.sent, self.returned = widgets.IntText(), widgets.IntText()
        self._link = widgets.jsdlink((self.sent, "value"), (self.returned, "value"))
        self._action: Callable[[], None] | None = None
        self.returned.observe(self._run, "value")

    def do(self, action: Callable[[], None]) -> None:
        """It replaces one that still waits: both were meant for the same answer."""
        self._action = action
        self.sent.value += 1

    def _run(self, _: Any) -> None:
        if self._action and self.returned.value == self.sent.value:
            action, self._action = self._action, None
            action()

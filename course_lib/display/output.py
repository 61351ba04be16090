"""Sends output to a notebook, or its plain text to a terminal."""

import os
import re
import sys
from dataclasses import dataclass
from html import escape
from typing import Any

# Tints are translucent and text keeps the theme's colour, so all of it reads in light and dark.
GREEN, RED, GREY, BLUE, ORANGE = "0,158,115", "213,74,40", "128,128,128", "30,130,220", "230,159,0"
SAMPLE_COLOURS = (BLUE, ORANGE, GREEN, "204,101,187", RED, GREY)
MONOSPACE = "font-family:var(--jp-code-font-family,monospace)"
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


@dataclass(frozen=True)
class View:
    """Something to show: as text, and as HTML or a base64 PNG where those can be shown."""

    text: str
    html: str = ""
    png: str = ""
    figures: str = ""  # for a picture's alt text alone, since they vary and nbval compares `text`

    @property
    def alt(self) -> str:
        return f"{self.text} {self.figures}".strip()

    def as_html(self) -> str:
        source = f"data:image/png;base64,{self.png}"
        return self.html or f'<img style="max-width:100%" alt="{escape(self.alt)}" src="{source}">'

    def show(self) -> None:
        rich: dict[str, Any] = {"image/png": self.png} if self.png else {}
        # JupyterLab gives alt text only to a picture in HTML, whose bytes nbval would compare.
        if not (self.png and is_under_nbval()):
            rich["text/html"] = self.as_html()
        show(self.text, rich, {"image/png": {"alt": self.alt}} if self.png else None)


def is_under_nbval() -> bool:
    """A kernel inherits this variable from the pytest that started it."""
    return ".ipynb::" in os.environ.get("PYTEST_CURRENT_TEST", "")


def kernel() -> Any:
    """The running notebook kernel's shell, or None."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return shell if hasattr(shell, "kernel") else None


def show(text: str, rich: dict[str, Any], metadata: dict[str, Any] | None = None) -> None:
    if kernel():
        from IPython.display import display

        display({"text/plain": text, **rich}, raw=True, metadata=metadata)
    else:
        print_safely(text)


def show_widget(text: str, widget: Any) -> None:
    """With a text of our own, since a widget's holds all of its state, and nbval compares it."""
    view = {"model_id": widget.model_id, "version_major": 2, "version_minor": 0}
    show(text, {WIDGET_VIEW: view})


def print_safely(text: str) -> None:
    """Users' text may hold a terminal's control codes, and a redirected stream may have no ✓."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", " ", text)
    if not "✓".encode(encoding, "ignore"):
        text = text.translate(str.maketrans("✓✗○·→", "+xo->"))
    print(text.encode(encoding, "replace").decode(encoding), flush=True)


def prose(text: str) -> str:
    """Text as HTML, with `backticks` as code."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text)).replace("\n", "<br>")


def paragraph(text: str) -> str:
    return f'<div class="tex2jax_ignore mathjax_ignore" style="margin:6px 0">{prose(text)}</div>'


def panel(content: str, colour: str) -> str:
    """MathJax is kept out, since it would typeset whatever stands between two dollar signs."""
    return (
        f'<div class="tex2jax_ignore mathjax_ignore" style="border-left:4px solid rgb({colour});'
        f"background-color:rgba({colour},0.09);padding:8px 12px;margin:2px 0;line-height:1.45;"
        f'overflow-x:auto">{content}</div>'
    )


def preformatted(text: str) -> str:
    return (
        '<pre style="margin:0;padding:0;background-color:transparent;white-space:pre-wrap;'
        f'word-break:normal;{MONOSPACE}">{escape(text)}</pre>'
    )

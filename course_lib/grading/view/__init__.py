"""The marking view. Nothing here imports torch, so it opens at once."""

from pathlib import Path


def show_marking(folder: str | Path = ".") -> None:
    """Shows the marking view for a folder of grades. Every mark.ipynb calls this by name."""
    from course_lib.grading.view.controls import show

    show(Path(folder).resolve())

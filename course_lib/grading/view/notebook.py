"""mark.ipynb: one cell, whose saved output runs it when JupyterLab opens the notebook."""

import contextlib
import sqlite3
from pathlib import Path

from course_lib.course.saved_notebooks import KERNEL
from course_lib.display.output import View
from course_lib.learner.folder import write_new

FILE = "mark.ipynb"
_CELL = "from course_lib.grading.view import show_marking\n\nshow_marking()"
# The button is a JupyterLab command. The script presses it once, when the kernel is idle and the
# command would run this very cell, and then puts the cursor in the points box. The live view hides
# the button, and the button hides JupyterLab's error about the widget of an earlier sitting.
_OPENER = """\
<div class="workbook-opener">
<button data-commandlinker-command="notebook:run-cell">Open the marking view</button>
or run this cell with Shift+Enter.
</div>
<style>
.jp-OutputArea:has(.workbook-marking) .workbook-opener,
.jp-OutputArea:has(.workbook-opener) .jp-OutputArea-output:not(:has(*)) {display:none}
</style>
<script>
clearInterval(window.workbookOpener);
window.workbookOpener = setInterval(() => {
  const button = document.querySelector(".jp-Cell.jp-mod-active .workbook-opener button");
  const panel = button?.closest(".jp-NotebookPanel");
  const isCurrent = panel && document.querySelector(`.jp-mod-current[data-id="${panel.id}"]`);
  const isIdle = document.querySelector(".jp-StatusBar-Widget")?.textContent.includes("| Idle");
  const points = panel?.querySelector(".workbook-marking input");
  if (!isCurrent || !(points || isIdle)) return;
  if (points) {
    clearInterval(window.workbookOpener);
    points.focus();
  } else if (!window.workbookWasOpened) {
    button.click();
  }
  window.workbookWasOpened = true;
}, 200);
</script>"""
OPENER = View("Run this cell to open the marking view.", _OPENER)


def write_if_missing(folder: Path) -> None:
    import nbformat
    from nbformat.sign import NotebookNotary

    shown = {"text/plain": OPENER.text, "text/html": OPENER.html}
    outputs = [nbformat.v4.new_output("display_data", shown)]
    # Outside a text box, a digit is JupyterLab's key for turning a cell into a heading.
    locked = {"editable": False, "deletable": False, "jupyter": {"source_hidden": True}}
    cell = nbformat.v4.new_code_cell(_CELL, id="marking-view", metadata=locked, outputs=outputs)
    notebook = nbformat.v4.new_notebook(cells=[cell], metadata={"kernelspec": KERNEL})
    with contextlib.suppress(FileExistsError):
        write_new(folder / FILE, nbformat.writes(notebook).encode())
    # As `jupyter trust` does, for this content alone. Without it, the cell is run by hand.
    with contextlib.suppress(OSError, sqlite3.Error):
        NotebookNotary().sign(notebook)

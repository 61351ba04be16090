"""A real JupyterLab, started by `workbook start` or `mark`, and a reader's hands on it."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import time
import urllib.request

from playwright.sync_api import expect

from tests.processes import kill_tree

PATIENCE_MS = 180_000
# JupyterLab would otherwise open the desktop's browser, and ask the internet for extensions.
_CONFIG = {
    "ServerApp": {"open_browser": False},
    "LabApp": {"open_browser": False, "extension_manager": "readonly"},
}
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
expect.set_options(timeout=60_000)


def launch_chromium(playwright):
    """The system's own, or else the one from `playwright install chromium`. None if neither."""
    found = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    path = next(filter(None, found), playwright.chromium.executable_path)
    return playwright.chromium.launch(executable_path=path) if os.path.exists(path) else None


def _answering_server(home):
    """Only an answer shows that it is ready: it logs its address before it writes its files."""
    for path in home.glob("jpserver-*.json"):
        with contextlib.suppress(OSError, ValueError):
            server = json.loads(path.read_bytes())
            DIRECT.open(f"{server['url']}api", timeout=5).close()
            return server
    return None


@contextlib.contextmanager
def jupyterlab(folder, home, subcommand="start"):
    """Yields what the server says of itself, with the address that it opens a browser at."""
    home.mkdir(parents=True, exist_ok=True)
    for stale in home.glob("jpserver-*"):
        stale.unlink()
    (home / "jupyter_server_config.json").write_text(json.dumps(_CONFIG), encoding="utf-8")
    own = ("JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")
    environment = os.environ | dict.fromkeys(own, str(home))
    environment.pop("PYTEST_CURRENT_TEST", None)  # A learner's kernel does not have it.
    command = [sys.executable, "-m", "course_lib", subcommand, folder]
    with (home / "log").open("wb") as log:
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=subprocess.STDOUT)
    try:
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while not (server := _answering_server(home)):
            said = (home / "log").read_bytes()
            assert process.poll() is None and time.monotonic() < deadline, said
            time.sleep(0.2)
        redirect = next(home.glob("jpserver-file-to-run-*.html")).read_text(encoding="utf-8")
        yield server | {"opens": re.search(r'href="(http[^"]+)"', redirect)[1]}
    finally:
        kill_tree(process.pid)
        process.wait()


class Notebook:
    def __init__(self, page, url):
        self.page = page
        page.set_default_timeout(PATIENCE_MS)
        page.goto(url)
        page.locator(".jp-StatusBar-Widget").get_by_text("| Idle").wait_for()
        self.root = page.locator(".jp-NotebookPanel:not(.lm-mod-hidden) .jp-Notebook")

    def menu(self, *path):
        self.page.locator(".lm-MenuBar-itemLabel").get_by_text(path[0], exact=True).click()
        for label in path[1:]:
            self.page.locator(".lm-Menu-itemLabel").get_by_text(label, exact=True).click()

    def run_all(self):
        self.menu("Run", "Run All Cells")
        last = self.root.locator(".jp-CodeCell .jp-InputPrompt").last
        expect(last).to_have_text(re.compile(r"\[\d+\]"), timeout=PATIENCE_MS)

    def cell(self, text):
        """The first code cell that holds the text. It stays that cell when it is edited."""
        cells = self.root.locator(".jp-CodeCell")
        expect(cells.locator(".cm-content").filter(has_text=text).first).to_be_attached()
        code = cells.evaluate_all(
            "all => all.map(c => c.querySelector('.cm-content')?.textContent)"
        )
        return cells.nth(next(n for n, source in enumerate(code) if text in (source or "")))

    def run(self, cell, typed=None):
        prompt = cell.locator(".jp-InputPrompt")
        before = prompt.text_content()
        cell.locator(".cm-content").click()
        if typed is not None:
            self.page.keyboard.press("ControlOrMeta+A")
            self.page.keyboard.insert_text(typed)
        self.page.keyboard.press("Shift+Enter")
        expect(prompt).to_have_text(re.compile(rf"^(?!{re.escape(before)})\[\d+\]"))
        return cell.locator(".jp-OutputArea")

    def tracebacks(self):
        kinds = '[data-mime-type="application/vnd.jupyter.stderr"], .jupyter-widgets-error-widget'
        return self.root.locator(kinds).all_text_contents()

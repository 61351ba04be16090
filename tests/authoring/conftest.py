import textwrap

import pytest

from course_lib.learner import api

IMPORTS = "import torch\nfrom course_lib import Exercise, Mistake, Wrong\n"


@pytest.fixture
def write_source(tmp_path, monkeypatch):
    """Writes hw.py and its other files. The checks start on line 3, below their imports."""
    monkeypatch.setattr(api, "from_assignments", {})

    def write(source, checks, hidden=None):
        texts = {"hw.py": source, "hw_checks.py": checks, "hw_hidden.py": hidden}
        for name, text in texts.items():
            if text is not None:
                start = IMPORTS if name == "hw_checks.py" else ""
                text = start + textwrap.dedent(text).lstrip("\n")
                (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / "hw.py"

    return write

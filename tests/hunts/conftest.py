from multiprocessing.reduction import ForkingPickler

import pytest
import transformers


@pytest.fixture(autouse=True)
def set_up_cells_undone(monkeypatch):
    """They change these for the rest of their kernel, which here would be the rest of the tests."""
    monkeypatch.setattr(ForkingPickler, "reducer_override", None, raising=False)
    monkeypatch.delattr(ForkingPickler, "reducer_override")
    verbosity = transformers.logging.get_verbosity()
    yield
    transformers.logging.set_verbosity(verbosity)

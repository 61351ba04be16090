"""Options for both tests/ and solutions/."""

import os

import pytest

# Tests run side by side, and torch's threads would spend their time waiting for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Notebooks take their offline path, with nothing cached, unless HF_HUB_OFFLINE=0 asks otherwise.
if os.environ.setdefault("HF_HUB_OFFLINE", "1") == "1":
    os.environ["HF_HUB_CACHE"] = os.path.join(os.path.dirname(__file__), ".pytest_cache", "no-hub")


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests marked slow")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    return min(os.cpu_count() or 1, 4)  # Each holds torch and a kernel: about 1.5 GB.


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.path.suffix == ".ipynb" and config.pluginmanager.hasplugin("xdist"):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
        if item.get_closest_marker("slow") and not config.getoption("--all"):
            item.add_marker(pytest.mark.skip(reason="needs --all"))

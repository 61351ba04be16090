import pytest
from hypothesis import settings

from course_lib.checking.second_device import second_device

collect_ignore = ["released"]  # Stored samples, which nbval would otherwise run as tests.

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.register_profile("thorough", deadline=None, max_examples=2000, database=None)
if settings.get_current_profile_name() != "thorough":
    settings.load_profile("seeded")


@pytest.fixture
def other_device():
    """A real GPU if there is one, else the pretend one."""
    with second_device() as device:
        yield device

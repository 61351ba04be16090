"""The visible checks. Students get this file, so it holds no answers."""

import numpy as np
import torch

from course_lib import Exercise, Wrong
from course_lib.checking.cases import random_floats


def window_cases(rng):
    yield {"series": torch.tensor([1.0, 2.0, 3.0, 4.0]), "width": 2}
    yield {"series": random_floats(rng, 3), "width": 3}  # No value follows the one window.
    yield {"series": random_floats(rng, 2), "width": 5}
    yield {"series": random_floats(rng, rng.randint(8, 12)), "width": rng.randint(3, 5)}


def every_sample(answer, series, width):
    """An object cannot be compared, so `run` uses it and returns what it saw."""
    dataset = answer(series, width)
    return [dataset[index] for index in range(len(dataset))]


SLIDING_WINDOWS = Exercise(
    id="sliding-windows",
    name="WindowDataset",
    points=3,
    cases=window_cases,
    run=every_sample,
    hints=["How many samples does a series of 4 values give, with a width of 2?"],
)


def crop_cases(rng):
    for length, size in [(3, 2), (4, 4), (7, rng.randint(2, 5))]:
        yield {"window": torch.tensor(rng.sample(range(99), length)).float(), "size": size}


def many_crops(answer, window, size):
    """With 200, a right answer misses a start less often than once in 10**14 checks."""
    return [answer(window, size) for _ in range(200)]


def verify_crops(trial):
    """Right answers draw in different ways, so `verify` tests what is true of them all."""
    possible = trial.inputs["window"].unfold(0, trial.inputs["size"], 1).tolist()
    if not all(isinstance(crop, torch.Tensor) for crop in trial.got):
        raise Wrong("not-a-tensor", "a crop should be a tensor.")
    crops = [crop.tolist() for crop in trial.got]
    for crop in crops:
        if crop not in possible:
            raise Wrong("not-a-crop", f"{crop} is not `size` values in a row of the window.")
    for crop in possible:
        if crop not in crops:
            raise Wrong("never-drawn", f"the crop {crop} never came up in {len(crops)} calls.")


RANDOM_CROP = Exercise(
    id="random-crop", points=2, cases=crop_cases, run=many_crops, verify=verify_crops
)


def error_cases(rng):
    hours = np.loadtxt("temperatures.csv", np.float32, delimiter=",", skiprows=1, usecols=1)
    for length in (25, 30, 72):
        start = rng.randrange(len(hours) - length)
        yield {"series": torch.tensor(hours[start : start + length])}


NAIVE_ERROR = Exercise(id="naive-error", points=2, cases=error_cases)

SPLIT_BY_TIME = Exercise(id="split-by-time", points=1, hidden=True)
BATCH_COUNT = Exercise(id="batch-count", points=1, is_value=True, hidden=True)

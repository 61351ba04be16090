"""Cases that stay with the instructor. `batch-count` needs none: it is one value."""


def split_cases(rng):
    yield {"count": 10, "width": 2, "held_out": 3}
    yield {"count": 6, "width": 4, "held_out": 3}  # Nothing is left to train on.
    yield {"count": rng.randint(40, 60), "width": rng.randint(3, 9), "held_out": rng.randint(1, 9)}


HIDDEN_CASES = {"split-by-time": split_cases}

"""Cases that stay with the instructor. They can be added or changed after release."""


def some_samples_dropped(rng):
    yield {"lengths": [4, 2, rng.randint(5, 9)], "batches": [[0, 1]]}


HIDDEN_CASES = {"wasted-share": some_samples_dropped}

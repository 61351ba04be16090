"""The visible checks. Students get this file, so it holds no answers."""

from course_lib import Exercise, Mistake


def pair_cases(rng):
    def sample(first, second):
        ids = [rng.randint(5, 99) for _ in range(first + second)]
        return {"first": ids[:first], "second": ids[first:], "same": rng.random() < 0.5}

    yield {"samples": [sample(1, 1), sample(2, 3)], "separator": 3}
    yield {"samples": [sample(2, 1)], "separator": 0}  # The separator can equal the padding.
    yield {"samples": [sample(rng.randint(1, 6), 2) for _ in range(5)], "separator": 4}


PAIR_COLLATE = Exercise(
    id="pair-collate",
    points=3,
    cases=pair_cases,
    mistakes=[
        Mistake(
            "mask-from-ids",
            "Your mask hides a real 0. Build it from the lengths.",
            when=lambda trial: (
                trial.got["attention_mask"].equal(trial.got["input_ids"] != 0)
                and trial.inputs["separator"] == 0
            ),
        )
    ],
    hints=["Join each pair first, and pad afterwards.", "`pad` returns the mask as well."],
)


def waste_cases(rng):
    yield {"lengths": [1, 3, 2, 2], "batches": [[0, 1], [2, 3]]}
    yield {"lengths": rng.sample(range(1, 30), 5), "batches": [[4, 0, 2], [1, 3]]}


WASTED_SHARE = Exercise(id="wasted-share", points=2, cases=waste_cases)

"""Lesson 00: start here."""

from collections.abc import Iterator
from random import Random

from course_lib.checking.exercise import Exercise, Inputs, Lesson, Mistake, Question


def _count_cases(rng: Random) -> Iterator[Inputs]:
    sizes = [(7, 4), (8, 4), (9, 4), (3, 5), (1, 1), (6, 1), (0, 4)]
    sizes += [(rng.randint(20, 500), rng.randint(2, 64)) for _ in range(4)]
    sizes += [(3001, 1000)]  # the last batch is a very small part of a whole one
    for sample_count, batch_size in sizes:
        yield {"sample_count": sample_count, "batch_size": batch_size}


def _batches_taken(sample_count: int, batch_size: int) -> int:
    batches = 0
    while sample_count > 0:
        sample_count -= batch_size
        batches += 1
    return batches


COUNT_BATCHES = Exercise(
    id="count-batches",
    cases=_count_cases,
    expected=_batches_taken,
    mistakes=[
        Mistake(
            "short-batch-dropped",
            "You count only the full batches. The samples that are left over make one more, "
            "shorter batch.",
            gives=lambda sample_count, batch_size: sample_count // batch_size,
        ),
        Mistake(
            "always-one-more",
            "You always add a batch for the samples that are left over. Here none are left over, "
            "so that batch would be empty.",
            gives=lambda sample_count, batch_size: sample_count // batch_size + 1,
        ),
        Mistake(
            "rounded-to-nearest",
            "You round to the nearest whole number. But even one sample left over needs a batch.",
            gives=lambda sample_count, batch_size: round(sample_count / batch_size),
        ),
        Mistake(
            "not-an-int",
            "A count is an int, and `/` always gives a float, even for 8 / 4. A short batch "
            "counts as a whole one.",
            when=lambda t: isinstance(t.got, float),
        ),
    ],
    hints=(
        "Share 8 samples into batches of 4, then 9, then 12. When does the count go up?",
        "Count the full batches. Then add one, but only if some samples are left over.",
        "`a // b` is how many whole times `b` goes into `a`, and `a % b` is what is left over.",
    ),
)


LESSON = Lesson(
    exercises=[COUNT_BATCHES],
    predictions={
        "ten-in-fours": Question(
            "We ask a `DataLoader` for 10 samples in batches of 4. What comes out?",
            {
                "Two batches of 4": "That would lose two samples. It happens only if you ask for "
                "it, with `drop_last=True`.",
                "Two batches of 4, and one of 2": "The last batch holds whatever is left, so "
                "`batch_size` is only the most that a batch can hold.",
                "Three batches of 4, with two repeats": "A loader does not top up a batch. Each "
                "sample comes out once.",
            },
            right="Two batches of 4, and one of 2",
        ),
    },
    quiz=[
        Question(
            "You mend your function and run the check again. The verdict is the same, word for "
            "word. What do you try first?",
            {
                "Run the function's own cell": "Editing a cell changes only its text. Python "
                "keeps the old function until you run the cell.",
                "Wait, and run the check once more": "A check tries the same cases every time, so "
                "the same function gets the same verdict.",
                "Take the next hint": "A hint cannot help if the check has not yet seen your new "
                "code.",
            },
            right="Run the function's own cell",
        ),
        Question(
            "Your answer gets the exercise's example right, but the check fails it. Why?",
            {
                "It is not written like the worked answer": "A check runs your code and looks at "
                "what it does. Any right way passes.",
                "You took too many hints": "Hints cost nothing, and a check does not know of them.",
                "It is wrong on another input": "A check tries awkward inputs on purpose. The "
                "verdict shows the first one that went wrong.",
            },
            right="It is wrong on another input",
        ),
        Question(
            "A batch has the right shape, and training on it raises no error. What does that tell "
            "you about its contents?",
            {
                "They are right": "The first batch of this lesson had the right shape too.",
                "Very little": "torch checks that shapes and types fit. It cannot know which label "
                "belongs to which sentence. Look at a batch yourself.",
                "At least the labels are right": "Any label is accepted if it is in range, even "
                "one that belongs to another sample.",
            },
            right="Very little",
        ),
    ],
)

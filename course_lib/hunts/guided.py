"""The guided hunts that lessons 07 and 08 lead on to. Each shows the method on one fault."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Guide:
    """`cells` stand between the symptom and the check, each as its type and its source."""

    topic: str
    pipeline: str
    fault: str
    cells: Sequence[tuple[str, str]]


def _text(source: str) -> tuple[str, str]:
    return "markdown", source


def _code(source: str) -> tuple[str, str]:
    return "code", source


_BY_HAND = [
    _text("""
## The method

You could read the pipeline until something looks wrong. But its author did that too. It is quicker
to make the fault show itself, in four steps that work on any pipeline.

### 1. Make it small

Training takes time and brings chance with it. Does the symptom need training? The complaint is that
a sentence gets one answer alone and another in a batch. An untrained model can show that, and so
can two sentences.
"""),
    _code("""
short = {"text": "It was raining.", "author": "Austen"}
long = {"text": "It was a dark and rather late hour before the ship came in.", "author": "Melville"}
(alone,) = make_loader([short], batch_size=2, training=False)
(together,) = make_loader([short, long], batch_size=2, training=False)

torch.manual_seed(0)
untrained = Classifier()
for name, batch in (("alone", alone), ("together", together)):
    print(f"{name:9}", untrained(batch["input_ids"], batch["attention_mask"])[0].detach())
"""),
    _text("""
One sentence has two sets of scores. That is the whole symptom, and it takes no time to run. Had it
vanished, you would grow the case until it came back: more rows, longer ones, a second batch.

### 2. Cut the pipeline in half

Either the batch is wrong, or the model misuses a right one. So look at the batch. Before you run
the cell, say what the first row's mask should be: with `[CLS]` and `[SEP]`, it has 7 tokens.
"""),
    _code("""
from course_lib import show_batch

show_batch(together)
print("tokens under the mask:", together["attention_mask"].sum(1).tolist())
"""),
    _text("""
If that is what you said, the batch is cleared, and you would go on to the model: print each of its
steps for this sentence, alone and in the batch, until the two differ. If not, the fault comes
before the model, and you need not read that at all.

### 3. Cut it in half again

A batch is made in two stages: the dataset gives samples, and the collator joins them. Look at what
passes between the two. A sample should be the same whichever other rows there are.
"""),
    _code("""
print("alone   ", Sentences([short])[0])
print("together", Sentences([short, long])[0])
"""),
    _text("""
Now you know the stage, and it has only a few lines. Find the one that lets one row affect another.

### 4. Repair the cause, and try the small case again

There is often a change further on that would cover the damage. Prefer the place where it begins.
Make your repair in the pipeline's cell and run that. Then run step 1 again, then the symptom, and
then the check.

Keep the habit: **make it small, say what you expect, look, and halve.**
"""),
]

_WITH_THE_DOCTOR = [
    _text("""
## The method

Lesson 08 goes through a pipeline in order: a sample, the collate function, the loader. Each step
clears some suspects, until one does not.

### 1. List the suspects

The symptom's cell has no model and no loss in it, so those are cleared already. Two frames that
should differ come out equal. Before you go on, think of two ways in which that could happen, and of
the stage that each would be in.

### 2. Feed it data that you can read

In real speech you cannot tell a right number from a wrong one. In a ramp you can: every frame is a
little louder than the one before. No tool knows what a window should hold, so that is up to you.
"""),
    _code("""
ramps = [{"loudness": [-30.0 + frame for frame in range(8)], "letters": [0] * 8} for _ in range(4)]
_, ramp_loader = make_loaders(ramps, batch_size=4)

past, future, extras = ramp_loader.dataset[2]
print("past:  ", past)
print("future:", future)
"""),
    _text("""
If the past ran into the future, a number would stand in both. If they make one rising line, with no
frame twice, the dataset is cleared.

### 3. Ask about the collate function

`explain` follows each value from the samples into the batch. It needs no knowledge of speech for
that. Give it a few samples of different lengths.
"""),
    _code("""
from course_lib import audit, explain

few = [ramp_loader.dataset[index] for index in range(4)]
explain(few, collate)
"""),
    _text("""
### 4. Confirm it with your own eyes

A sample is a tuple here, so the report numbers its fields: 0 is the past, and 1 the future. It says
what happened to them. It does not know the code, so the line is still yours to find. Call the
smallest piece that could have done it, on the smallest input.
"""),
    _code("""
pad([torch.tensor([0.4, 1.7]), torch.tensor([-0.9])])
"""),
    _text("""
### 5. Repair it, and look further

Make your repair in the pipeline's cell and run that. Then run steps 3 and 4 again, and the symptom.
A fault can hide another, so go on to the whole loader. We start no workers, so its notes about them
do not matter here.
"""),
    _code("""
audit(make_loaders(recordings, batch_size=64)[1], evaluation=True, progress=False)
"""),
    _text("""
### 6. When the report is clean

This time a tool found it. In most hunts none will: the report's "Not checked" lines are the
suspects that are left, and the model and the loss are always among them. So turn a promise into a
tiny test with an answer that you know. A forecast that is off by 1 everywhere has a squared error
of 1. And a window gets the same forecast alone as in a batch.
"""),
    _code("""
several, only_one = collate(few), collate(few[:1])
print("should be 1:", loss_fn(several["future"] + 1.0, several).item())

untrained = Forecaster()
gap = run_model(untrained, several)[0] - run_model(untrained, only_one)[0]
print("should be 0:", round(gap.abs().max().item(), 5))
"""),
    _text("""
Keep the habit: **use data that you can read, go stage by stage, and confirm what a tool says.**
"""),
]

GUIDES = [
    Guide("guided-07", "text", "padded-by-the-tokenizer", _BY_HAND),
    Guide("guided-08", "series", "padded-into-integers", _WITH_THE_DOCTOR),
]

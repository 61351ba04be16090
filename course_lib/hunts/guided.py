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
One sentence has two sets of scores. That is the whole symptom, and it takes no time to run.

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
If that is what you said, go on to the model. If not, the fault comes before it, and you need not
read the model at all.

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

GUIDES = [Guide("guided-07", "text", "padded-by-the-tokenizer", _BY_HAND)]

"""Word tags on subword tokens, with a bidirectional GRU."""

from collections import Counter
from copy import deepcopy
from functools import cache
from random import Random
from typing import Any

import torch

from course_lib import data
from course_lib.hunts.parts import Fault, Pipeline, Symptom, promise, require

STATEMENT = """
This pipeline finds the place, the time and the kind of weather in a question. A row is a dict with
a list of `words`, and a list of `tags` that has a name from `TAGS` for each word.

- `make_loader(rows, batch_size, training)` gives batches with `input_ids`, `attention_mask` and
  `labels`, all `[B, T]`. A label is a tag's index in `TAGS`.
- `Tagger()` takes `input_ids` and `attention_mask`, and gives each token a score for each tag.
- `evaluate(model, loader)` gives the accuracy.
- `tag(model, questions)` is what the service calls. It takes lists of words, and gives lists of
  tag names.
"""

SET_UP = """
from itertools import accumulate, chain

import torch
from torch import nn
from torch.nn.utils import rnn
from torch.utils.data import DataLoader

from course_lib import data

VOCABULARY = data.vocabulary()
PAD, UNK, CLS, SEP = map(VOCABULARY.index, ["[PAD]", "[UNK]", "[CLS]", "[SEP]"])
questions, tag_ids, TAGS = data.weather_queries()
all_rows = [{"words": w, "tags": [TAGS[i] for i in ids]} for w, ids in zip(questions, tag_ids)]
train_rows, valid_rows = all_rows[:160], all_rows[160:]


def train(model, loader, epochs):
    optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
    for _ in range(epochs):
        for batch in loader:
            scores = model(batch["input_ids"], batch["attention_mask"])
            optimizer.zero_grad()
            nn.functional.cross_entropy(scores.flatten(0, 1), batch["labels"].flatten()).backward()
            optimizer.step()
    return model.eval()
"""

CODE = """
MAX_WORDS = 12


def split_words(words):
    return [data.encode(word) or [UNK] for word in words]


def pad_inputs(split_questions):
    rows = [torch.tensor([CLS, *chain(*pieces), SEP]) for pieces in split_questions]
    input_ids = rnn.pad_sequence(rows, batch_first=True, padding_value=PAD)
    return {"input_ids": input_ids, "attention_mask": input_ids != PAD}


def make_example(row, training):
    pieces = split_words(row["words"])
    if training:
        pieces = pieces[:MAX_WORDS]
    labels = []
    for word, name in zip(pieces, row["tags"]):
        labels += [TAGS.index(name)] + [-100] * (len(word) - 1)
    return pieces, torch.tensor([-100, *labels, -100])


def collate(examples):
    pieces, labels = zip(*examples)
    labels = rnn.pad_sequence(labels, batch_first=True, padding_value=-100)
    return {**pad_inputs(pieces), "labels": labels}


def make_loader(rows, batch_size, training):
    examples = [make_example(row, training) for row in rows]
    return DataLoader(examples, batch_size, shuffle=training, collate_fn=collate)


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(len(VOCABULARY), 32)
        self.gru = nn.GRU(32, 32, batch_first=True, bidirectional=True)
        self.head = nn.Linear(64, len(TAGS))

    def forward(self, input_ids, attention_mask):
        x, lengths = self.embed(input_ids), attention_mask.sum(1)
        x = rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
        x, _ = self.gru(x)
        x, _ = rnn.pad_packed_sequence(x, batch_first=True, total_length=input_ids.size(1))
        return self.head(x)


@torch.no_grad()
def evaluate(model, loader):
    right = total = 0
    for batch in loader:
        guesses = model(batch["input_ids"], batch["attention_mask"]).argmax(-1)
        right += (guesses == batch["labels"]).sum().item()
        total += (batch["labels"] >= 0).sum().item()
    return right / total


@torch.no_grad()
def tag(model, questions):
    split_questions = [split_words(words) for words in questions]
    guesses = model(**pad_inputs(split_questions)).argmax(-1).tolist()
    tagged = []
    for pieces, row in zip(split_questions, guesses):
        *starts, _ = accumulate(map(len, pieces), initial=1)
        tagged.append([TAGS[row[start]] for start in starts])
    return tagged
"""

UNK, CLS, SEP, MAX_WORDS = 1, 2, 3, 12
Row = dict[str, list[str]]


@cache
def _queries() -> Any:
    return data.weather_queries()


@cache
def _pieces(word: str) -> list[int]:
    return data.encode(word) or [UNK]


def _rows(rng: Random, longest: int = 30) -> list[Row]:
    """21 rows. Among them are the lengths around the limit, odd words, and one row twice."""
    questions = [list(words) for words in rng.sample(_queries().words, 20)]
    words = [word for question in questions for word in question]
    questions[0] = ["11:46:38", "\u200b", *rng.choices(words, k=longest - 2)]
    questions[1] = ["chillier", "", "\u2603", " ", "Oslo", *questions[1]]
    questions[2] = ["11:46:38"] * MAX_WORDS
    questions[9:12] = [rng.choices(words, k=MAX_WORDS + 1), [], ["snow"]]
    rows = [
        {"words": words, "tags": rng.choices(_queries().classes, k=len(words))}
        for words in questions
    ]
    rows[12]["tags"] = ["O"] * len(rows[12]["words"])
    return [*rows, deepcopy(rows[18])]


def _tokens(row: Row, limit: int | None = None) -> tuple[list[int], list[int]]:
    """The row's ids and labels."""
    ids, labels = [CLS], [-100]
    for word, name in zip(row["words"][:limit], row["tags"]):
        pieces = _pieces(word)
        ids += pieces
        labels += [_queries().classes.index(name)] + [-100] * (len(pieces) - 1)
    return [*ids, SEP], [*labels, -100]


def _epoch(loader: Any) -> list[tuple[list[int], list[int]]]:
    """Each row's ids and labels, under its mask."""
    rows = []
    for batch in loader:
        shapes = [list(batch[key].shape) for key in ("input_ids", "attention_mask", "labels")]
        require(shapes.count(shapes[0]) == 3, f"a batch's fields had the shapes {shapes}.")
        for ids, mask, labels in zip(batch["input_ids"], batch["attention_mask"], batch["labels"]):
            rows.append((ids[mask.bool()].tolist(), labels[mask.bool()].tolist()))
    return rows


class _StandIn(torch.nn.Module):
    """Stands in for a trained model: its guess is known from the token and the row's length."""

    def __init__(self) -> None:
        super().__init__()
        self.sizes: list[int] = []

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        self.sizes.append(len(input_ids))
        return torch.eye(7)[(input_ids + attention_mask.bool().sum(1, keepdim=True)) % 7]


def _guesses(row: Row) -> list[str]:
    """What the stand-in says of each word."""
    ids, labels = _tokens(row)
    firsts = [token for token, label in zip(ids, labels) if label != -100]
    return [_queries().classes[(token + len(ids)) % 7] for token in firsts]


@promise("An epoch holds every row once, in batches of `batch_size`. Only the last may be shorter.")
def _every_row_once(parts: Any, rng: Random) -> None:
    rows = _rows(rng)
    for training, size, wanted in ((False, 10, [10, 10, 1]), (True, 5, [5, 5, 5, 5, 1])):
        sizes = [len(batch["input_ids"]) for batch in parts.make_loader(rows, size, training)]
        require(sizes == wanted, f"21 rows at batch size {size} came in batches of {sizes}.")


@promise(
    "Outside training, rows come whole and in order. `attention_mask` marks `[CLS]`, each word's "
    "tokens and `[SEP]`, where a word that has none is one `[UNK]`. `labels` has each word's tag "
    "at its first token, and -100 in every other position."
)
def _rows_arrive_whole(parts: Any, rng: Random) -> None:
    one_tag = [{"words": ["snow"], "tags": [name]} for name in _queries().classes[-1:] * 2]
    for rows in (_rows(rng, longest=600), one_tag):
        wanted, words = list(map(_tokens, rows)), sum(len(row["words"]) for row in rows)
        batches = list(parts.make_loader(rows, 8, False))
        got = _epoch(batches)
        require(len(got) == len(wanted), f"{len(wanted)} rows came as {len(got)}.")
        differing = sum(one != other for one, other in zip(got, wanted))
        require(not differing, f"{differing} of {len(wanted)} rows did not arrive like that.")
        labelled = sum(int((batch["labels"] != -100).sum()) for batch in batches)
        require(labelled == words, f"{words} words came with {labelled} labels.")


@promise(
    "In training, every epoch has a new order, and a batch has only the first 12 words of a row. "
    "The rest is as above, and the rows that were passed in stay as they were."
)
def _training_is_mixed_and_cut(parts: Any, rng: Random) -> None:
    rows = _rows(rng)
    passed_in = deepcopy(rows)
    loader = parts.make_loader(passed_in, 8, True)
    wanted = Counter(str(_tokens(row, MAX_WORDS)) for row in rows)
    words, orders = sum(len(row["words"][:MAX_WORDS]) for row in rows), set()
    for _ in range(3):
        batches = list(loader)
        order = tuple(map(str, _epoch(batches)))
        missing = (wanted - Counter(order)).total()
        require(not missing, f"{missing} of 21 rows did not arrive like that.")
        labelled = sum(int((batch["labels"] != -100).sum()) for batch in batches)
        require(labelled == words, f"{words} words came with {labelled} labels.")
        orders.add(order)
    require(len(orders) == 3, "two epochs had the same order.")
    require(passed_in == rows, "the rows that were passed in had changed afterwards.")


@promise(
    "The model takes a batch at once, not row by row, and adds no padding of its own. A token's "
    "scores depend on the tokens before and after it, and on nothing outside its own question: "
    "neither on the other rows, nor on the amount of padding."
)
def _scores_are_the_questions_own(parts: Any, rng: Random) -> None:
    rows, model = _rows(rng, longest=100), parts.Tagger().eval()
    widths: list[int] = []  # one for each call of a layer

    def note(layer: torch.nn.Module, inputs: Any) -> None:
        is_padded = isinstance(layer, torch.nn.RNNBase) and inputs and torch.is_tensor(inputs[0])
        widths.append(max(inputs[0].shape[:-1]) if is_padded else 0)

    for layer in model.modules():
        layer.register_forward_pre_hook(note)

    @torch.no_grad()
    def scores(ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """Of the real tokens, row after row. Columns of padding alone need no scores."""
        widths.clear()
        given = model(ids, mask)
        real = given[mask[:, : given.size(1)].bool()]
        require(len(real) == mask.bool().sum(), "some tokens got no scores.")
        return real

    (batch,) = parts.make_loader([rows[11], rows[0], rows[1]], 3, False)
    ids, mask = batch["input_ids"], batch["attention_mask"]
    bare = [(row[marks != 0][None], marks[marks != 0][None]) for row, marks in zip(ids, mask)]
    together, calls_for_three = scores(ids, mask), len(widths)
    alone, calls_for_one = [], 0
    for row, marks in bare:
        alone.append(scores(row, marks))
        calls_for_one = max(calls_for_one, len(widths))
        widest = max(widths, default=0)
        require(widest <= row.size(1), f"a layer read {widest} positions for {row.size(1)} tokens.")
    gap = float((together - torch.cat(alone)).abs().max())
    seen = f"a score moved by {gap:.2g} between a batch of 3 and a row alone, with no padding."
    require(gap < 1e-4, seen)
    require(calls_for_three <= calls_for_one, "3 rows took more calls of the layers than 1 row.")
    # Sorts disagree about ties, and only in larger batches.
    tied = torch.randint(4, 1000, (40, 5))
    tied_mask = (torch.arange(5) < torch.randint(4, 6, (40, 1))).to(mask.dtype)
    tied = tied * tied_mask
    in_twos = [scores(*pair) for pair in zip(tied.split(2), tied_mask.split(2))]
    gap = float((scores(tied, tied_mask) - torch.cat(in_twos)).abs().max())
    require(gap < 1e-4, f"a score moved by {gap:.2g} between a batch of 40 and a batch of 2.")
    row, marks = bare[2]
    for token, neighbour in ((1, 0), (-2, -3), (-2, -1)):
        changed = row.clone()
        changed[0, neighbour] = 11 if row[0, neighbour] == 10 else 10
        gap = float((scores(changed, marks)[token] - alone[2][token]).abs().max())
        require(gap > 1e-6, "a token's neighbour made no difference.")


@promise(
    "`evaluate` hands the model the loader's batches. It gives the share of all words that the "
    "model gets right, at any batch size."
)
def _accuracy_is_the_share(parts: Any, rng: Random) -> None:
    rows = _rows(rng)
    for row in rows[:5]:
        row["tags"] = _guesses(row)
    hits = [guess == name for row in rows for guess, name in zip(_guesses(row), row["tags"])]
    for size in (1, 8):
        model = _StandIn()
        got = float(parts.evaluate(model, parts.make_loader(rows, size, False)))
        seen = f"a model with {sum(hits)} of {len(hits)} words right was given {got:.3f}."
        require(abs(got - sum(hits) / len(hits)) < 1e-6, seen)
    require(8 in model.sizes, "batches of 8 did not reach the model whole.")


@promise(
    "`tag` takes its questions as one batch. It gives every word the name of the best-scoring tag "
    "at its first token, in order."
)
def _every_word_is_tagged(parts: Any, rng: Random) -> None:
    rows, model = _rows(rng, longest=600), _StandIn()
    got = [list(names) for names in parts.tag(model, [list(row["words"]) for row in rows])]
    require(len(got) == 21, f"21 questions got {len(got)} lists of tags.")
    differing = sum(names != _guesses(row) for names, row in zip(got, rows))
    require(not differing, f"{differing} of 21 questions got other tags than the model's guesses.")
    require(21 in model.sizes, "21 questions did not reach the model as one batch.")


FEW_RIGHT = Symptom(
    report="The training loss falls well. Yet the service makes mistakes even on the questions "
    "that it was trained on, which a model of this size should know nearly by heart.",
    cell="""
torch.manual_seed(0)
model = train(Tagger(), make_loader(train_rows, 32, training=True), epochs=6)
seen = [row for row in train_rows if len(row["words"]) <= 12]
served = tag(model, [row["words"] for row in seen])
share = sum(names == row["tags"] for row, names in zip(seen, served)) / len(seen)
print(f"{share:.0%} of {len(seen)} training questions are tagged without a mistake")
""",
    figure="share",
    healthy=1.0,
    words="Of the training questions, {faulty:.0%} came out right, against {healthy:.0%}.",
)
TWO_ACCURACIES = Symptom(
    report="A colleague sent the validation questions to the service, and counted the words that "
    "came back right. Their accuracy should be the one that we report, and it is far from it.",
    cell="""
torch.manual_seed(0)
model = train(Tagger(), make_loader(train_rows, 32, training=True), epochs=6)
reported = evaluate(model, make_loader(valid_rows, 32, training=False))
served = tag(model, [row["words"] for row in valid_rows])
pairs = [pair for row, names in zip(valid_rows, served) for pair in zip(row["tags"], names)]
counted = sum(true == guess for true, guess in pairs) / len(pairs)
print(f"we report {reported:.0%}, and they count {counted:.0%}")
gap = 100 * abs(reported - counted)
""",
    figure="gap",
    words="The two accuracies were {faulty} percentage points apart.",
)
HARDLY_LEARNS = Symptom(
    report="The tagger hardly learns. Even on the questions that it was trained on, it does "
    "no better than calling every word `O`.",
    cell="""
torch.manual_seed(0)
model = train(Tagger(), make_loader(train_rows, 32, training=True), epochs=6)
accuracy = evaluate(model, make_loader(train_rows, 32, training=False))
names = [name for row in train_rows for name in row["tags"]]
print(f"accuracy {accuracy:.0%}, and {names.count('O') / len(names):.0%} of the words are O")
""",
    figure="accuracy",
    healthy=0.99,
    words="The accuracy on the training questions was {faulty:.0%}, against {healthy:.0%}.",
)
BIGGER_IS_BETTER = Symptom(
    report="We moved validation to a machine with more memory, and the same weights got a better "
    "score there. Only the batch size differs.",
    cell="""
torch.manual_seed(0)
model = train(Tagger(), make_loader(train_rows, 32, training=True), epochs=3)
accuracy = {}
for size in (1, 4, 128):
    accuracy[size] = evaluate(model, make_loader(valid_rows, size, training=False))
    print(f"batch size {size:3}: accuracy {accuracy[size]:.1%}")
rise = 100 * (accuracy[128] - accuracy[1])
""",
    figure="rise",
    words="Batch size 128 added {faulty} percentage points to the accuracy.",
)
CONFIDENCE_MOVES = Symptom(
    report="We log how sure the model is of each word. The nightly job takes big batches, and the "
    "service takes one question. They use the same weights, yet their logs disagree.",
    cell="""
torch.manual_seed(0)
model = train(Tagger(), make_loader(train_rows, 32, training=True), epochs=4)
logs = {1: [], 128: []}
for size, log in logs.items():
    for batch in make_loader(valid_rows, size, training=False):
        sure = model(batch["input_ids"], batch["attention_mask"]).softmax(-1).amax(-1)
        log += sure[batch["labels"] != -100].tolist()
moved = sum(abs(one - other) > 0.001 for one, other in zip(logs[1], logs[128]))
print(f"the logs disagree on {moved} of {len(logs[1])} words")
""",
    figure="moved",
    words="The two logs disagreed on {faulty} words.",
)
MISSING_TIMES = Symptom(
    report="People who write at length are often asked for a place or a time that they have just "
    "given. The tagger finds these well enough in short questions.",
    cell="""
torch.manual_seed(0)
model = train(Tagger(), make_loader(train_rows, 32, training=True), epochs=6)
opening = "good morning , i am going out for a walk , so tell me".split()
found = {}
for style, before in {"short": [], "long": opening}.items():
    served = tag(model, [before + row["words"] for row in valid_rows])
    found[style] = sum("B-datetime" in names[len(before) :] for names in served)
    print(f"{style:5} questions: found a time in {found[style]} of {len(valid_rows)}")
lost = 1 - found["long"] / found["short"]
""",
    figure="lost",
    words="A long opening lost {faulty:.0%} of the times that were found without it.",
)
NEW_ROWS_FAIL = Symptom(
    report="Training ran for months. Since we added questions from the web form, it sometimes "
    "stops with an error about the batch size, which nobody has changed.",
    cell="""
typed = {
    "will it snow in oslo": "O O B-weather_condition O B-location",
    "is it foggy in lima  tonight": "O O B-weather_condition O B-location O B-datetime",
    "weather for noon": "O O B-datetime",
}
new_rows = [{"words": text.split(" "), "tags": tags.split(" ")} for text, tags in typed.items()]
model = train(Tagger(), make_loader(new_rows, 32, training=True), epochs=1)
print("one epoch done")
""",
)

FAULTS = [
    Fault(
        name="tags-by-position",
        kind="alignment",
        lesson="09",
        edit={
            "    labels = []\n"
            '    for word, name in zip(pieces, row["tags"]):\n'
            "        labels += [TAGS.index(name)] + [-100] * (len(word) - 1)\n": (
                '    labels = [TAGS.index(name) for name in row["tags"][: len(pieces)]]\n'
                "    labels += [-100] * (sum(map(len, pieces)) - len(labels))\n"
            )
        },
        symptom=FEW_RIGHT,
        shows=0.34,
        experiment="Find the questions on which the service is most often wrong. What do their "
        "words have in common?",
        stage="Print one example's tokens with its labels under them, for a question with a rare "
        "word near its start.",
        cause="The tags were laid out one a token, as if no word were ever split, and the rest of "
        "the row was filled with -100.",
        cost="After the first split word, every tag sits too early. Validation has the same "
        "labels, so it cannot tell.",
        source="https://github.com/lonePatient/BERT-NER-Pytorch/issues/65",
    ),
    Fault(
        name="read-one-token-early",
        kind="special-tokens",
        lesson="09",
        edit={"initial=1": "initial=0"},
        symptom=TWO_ACCURACIES,
        shows=29,
        experiment="Print a few training questions with their true tags and the service's tags, "
        "one above the other.",
        stage="Training is sound. Which token's guess does the service hand to the first word?",
        cause="The words' positions were counted from 0, though `[CLS]` stands there. Each word "
        "got the guess for the token before it.",
        cost="Spans begin a word late in use, while every score in training looks well.",
        source="https://github.com/ljynlp/W2NER/issues/81",
    ),
    Fault(
        name="rows-left-sorted",
        kind="order",
        lesson="06",
        edit={
            "        x, lengths = self.embed(input_ids), attention_mask.sum(1)\n"
            "        x = rnn.pack_padded_sequence(x, ": (
                "        lengths = attention_mask.sum(1)\n"
                "        x = rnn.pack_padded_sequence(input_ids, "
            ),
            "self.gru(x)": "self.gru(rnn.PackedSequence(self.embed(x.data), x.batch_sizes))",
        },
        symptom=HARDLY_LEARNS,
        shows=0.54,
        experiment="Score three questions of different lengths, alone and as one batch. Then try "
        "the batch in other orders. Is there one in which the scores agree?",
        stage="The batches are sound. Follow one row through the model. Where does it go in, and "
        "where does it come out?",
        cause="Packing sorts the rows by length, and notes how to put them back. The "
        "`PackedSequence` was rebuilt without that note, so the scores came out longest row first.",
        cost="Nearly every row was trained on another row's labels. The shapes all fit, and a "
        "batch of one row works.",
        source="https://github.com/flairNLP/flair/issues/865",
    ),
    Fault(
        name="labels-padded-with-zero",
        kind="pad-value",
        lesson="07",
        edit={"padding_value=-100": "padding_value=PAD"},
        symptom=BIGGER_IS_BETTER,
        shows=6.7,
        experiment="Count the guesses that `evaluate` scores at each batch size, and count the "
        "words.",
        stage="Each example is sound. Look at a short one after it has met a long one.",
        cause="The labels were padded with the pad token's id, 0, which is also the tag `O`.",
        cost="Padding is learnt and scored as words that are easy to get right, so the score is "
        "too good, and grows with the batch.",
        source="https://github.com/buppt/ChineseNER/issues/23",
    ),
    Fault(
        name="zeroed-but-not-packed",
        kind="mask",
        lesson="06",
        edit={
            "        x, lengths = self.embed(input_ids), attention_mask.sum(1)\n"
            "        x = rnn.pack_padded_sequence(x, lengths, batch_first=True, "
            "enforce_sorted=False)\n": (
                "        x = self.embed(input_ids) * attention_mask.unsqueeze(-1)\n"
            ),
            "        x, _ = rnn.pad_packed_sequence(x, batch_first=True, "
            "total_length=input_ids.size(1))\n": "",
        },
        symptom=CONFIDENCE_MOVES,
        shows=413,
        experiment="Score one short question alone, and then beside a long one. Which of its "
        "tokens move the most?",
        stage="The batches are sound. What has each half of the model read by the time that it "
        "reaches a question's last token?",
        cause="The padding was set to zero, but a GRU's state moves on zeros too. The backward "
        "direction ran through all the padding before it reached the question.",
        cost="Scores depend on the longest question in the batch, most of all near a row's end.",
        source="https://github.com/kermitt2/delft/pull/232",
    ),
    Fault(
        name="cut-in-use-too",
        kind="truncation",
        lesson="09",
        edit={
            "or [UNK] for word in words]": "or [UNK] for word in words[:MAX_WORDS]]",
            "def make_example(row, training):": "def make_example(row):",
            "    if training:\n        pieces = pieces[:MAX_WORDS]\n": "",
            "[make_example(row, training) for": "[make_example(row) for",
        },
        symptom=MISSING_TIMES,
        shows=1.0,
        experiment="Tag one long question, and print each word beside its tag, to the very end.",
        stage="The model is sound. How much of a long question does it get to see?",
        cause="The limit that keeps training quick was applied everywhere, so words after the "
        "twelfth got no tag.",
        cost="Nothing raises, because `zip` stops at the shorter list. Validation loses the same "
        "words, so its score does not fall.",
        source="https://github.com/ThilinaRajapakse/simpletransformers/issues/489",
    ),
    Fault(
        name="word-without-tokens",
        kind="lengths",
        lesson="09",
        edit={"data.encode(word) or [UNK] for": "data.encode(word) for"},
        symptom=NEW_ROWS_FAIL,
        shows="to match target batch_size",
        experiment="Make a batch of each new row alone, and compare the shapes of its fields.",
        stage="Follow the odd row word by word. How many ids and how many labels does each add?",
        cause="Two spaces made an empty word, which gave no tokens and still added a label.",
        cost="It raises only when that row is the longest in its batch. Otherwise the row's later "
        "tags sit one token late, in silence.",
        source="https://github.com/ThilinaRajapakse/simpletransformers/issues/130",
    ),
]

PIPELINE = Pipeline(
    title="Where, when and what weather?",
    lesson="09",
    statement=STATEMENT,
    set_up=SET_UP,
    code=CODE,
    parts=("make_loader", "Tagger", "evaluate", "tag"),
    promises=[
        _every_row_once,
        _rows_arrive_whole,
        _training_is_mixed_and_cut,
        _scores_are_the_questions_own,
        _accuracy_is_the_share,
        _every_word_is_tagged,
    ],
    faults=FAULTS,
    pairs=[
        ("zeroed-but-not-packed", "read-one-token-early"),
        ("word-without-tokens", "labels-padded-with-zero"),
    ],
)

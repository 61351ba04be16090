"""Word tags on subword tokens, with a bidirectional GRU."""

from collections import Counter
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
        starts = accumulate(map(len, pieces[:-1]), initial=1)
        tagged.append([TAGS[row[start]] for start in starts])
    return tagged
"""

UNK, CLS, SEP, MAX_WORDS = 1, 2, 3, 12
Row = dict[str, list[str]]


@cache
def _queries() -> Any:
    return data.weather_queries()


def _rows(rng: Random, count: int) -> list[Row]:
    """With a very long question, a very short one, and words of many tokens and of none."""
    questions = [list(words) for words in rng.sample(_queries().words, count)]
    questions[0] = ["11:46:38", "\u200b", *(word for words in questions[:5] for word in words)]
    questions[1] = ["chillier", "", *questions[1]]
    questions[-1] = ["snow"]
    return [
        {"words": words, "tags": rng.choices(_queries().classes, k=len(words))}
        for words in questions
    ]


def _tokens(row: Row, limit: int | None = None) -> tuple[list[int], list[int]]:
    """The row's ids and labels."""
    ids, labels = [CLS], [-100]
    for word, name in zip(row["words"][:limit], row["tags"]):
        pieces = data.encode(word) or [UNK]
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

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        return torch.eye(7)[(input_ids + attention_mask.bool().sum(1, keepdim=True)) % 7]


def _guesses(row: Row) -> list[str]:
    """What the stand-in says of each word."""
    ids, labels = _tokens(row)
    firsts = [token for token, label in zip(ids, labels) if label != -100]
    return [_queries().classes[(token + len(ids)) % 7] for token in firsts]


@promise("An epoch holds every row once, in batches of `batch_size`. Only the last may be shorter.")
def _every_row_once(parts: Any, rng: Random) -> None:
    for training in (False, True):
        loader = parts.make_loader(_rows(rng, 21), 8, training)
        sizes = [len(batch["input_ids"]) for batch in loader]
        require(sizes == [8, 8, 5], f"21 rows at batch size 8 came in batches of {sizes}.")


@promise(
    "Outside training, rows come whole and in order. `attention_mask` marks `[CLS]`, each word's "
    "tokens and `[SEP]`, where a word that has none is one `[UNK]`. `labels` has each word's tag "
    "at its first token, and -100 in every other cell."
)
def _rows_arrive_whole(parts: Any, rng: Random) -> None:
    rows = _rows(rng, 21)
    batches = list(parts.make_loader(rows, 8, False))
    differing = sum(got != _tokens(row) for got, row in zip(_epoch(batches), rows))
    require(not differing, f"{differing} of 21 rows did not arrive like that.")
    labelled = sum(int((batch["labels"] != -100).sum()) for batch in batches)
    words = sum(len(row["words"]) for row in rows)
    require(labelled == words, f"{words} words came with {labelled} labels.")


@promise(
    "In training, every epoch has a new order, and a row keeps only its first 12 words. The rest "
    "is as above."
)
def _training_is_mixed_and_cut(parts: Any, rng: Random) -> None:
    rows = _rows(rng, 21)
    loader = parts.make_loader(rows, 8, True)
    wanted = Counter(str(_tokens(row, MAX_WORDS)) for row in rows)
    batches = [list(loader), list(loader)]
    for epoch in batches:
        missing = (wanted - Counter(map(str, _epoch(epoch)))).total()
        require(not missing, f"{missing} of 21 rows did not arrive like that.")
        labelled = sum(int((batch["labels"] != -100).sum()) for batch in epoch)
        words = sum(len(row["words"][:MAX_WORDS]) for row in rows)
        require(labelled == words, f"{words} words came with {labelled} labels.")
    require(_epoch(batches[0]) != _epoch(batches[1]), "two epochs had the same order.")


@promise(
    "A token's scores depend on the tokens before and after it, and on nothing outside its own "
    "question."
)
def _scores_are_the_questions_own(parts: Any, rng: Random) -> None:
    rows, model = _rows(rng, 8), parts.Tagger().eval()

    @torch.no_grad()
    def scores(batch: Any) -> torch.Tensor:
        """Of the real tokens, row after row."""
        return model(batch["input_ids"], batch["attention_mask"])[batch["attention_mask"].bool()]

    (batch,) = parts.make_loader(rows, 8, False)
    together = scores(batch)
    alone = torch.cat([scores(one) for one in parts.make_loader(rows, 1, False)])
    gap = float((together - alone).abs().max())
    require(gap < 1e-4, f"a score moved by {gap:.2g} between a batch of 8 and a batch of 1.")
    columns = batch["attention_mask"][0].nonzero().flatten()
    for neighbour in (1, 3):
        batch["input_ids"][0, columns[neighbour]] += 1
        before, together = together, scores(batch)
        require(not torch.equal(before[2], together[2]), "a token's neighbour made no difference.")


@promise("`evaluate` gives the share of all words that the model gets right, at any batch size.")
def _accuracy_is_the_share(parts: Any, rng: Random) -> None:
    rows = _rows(rng, 21)
    for row in rows[:5]:
        row["tags"] = _guesses(row)
    hits = [guess == name for row in rows for guess, name in zip(_guesses(row), row["tags"])]
    for size in (1, 8, 64):
        got = float(parts.evaluate(_StandIn(), parts.make_loader(rows, size, False)))
        seen = f"a model with {sum(hits)} of {len(hits)} words right was given {got:.3f}."
        require(abs(got - sum(hits) / len(hits)) < 1e-6, seen)


@promise("`tag` gives every word the name of the best-scoring tag at its first token, in order.")
def _every_word_is_tagged(parts: Any, rng: Random) -> None:
    rows = _rows(rng, 21)
    got = [list(names) for names in parts.tag(_StandIn(), [list(row["words"]) for row in rows])]
    require(len(got) == 21, f"21 questions got {len(got)} lists of tags.")
    differing = sum(names != _guesses(row) for names, row in zip(got, rows))
    require(not differing, f"{differing} of 21 questions got other tags than the model's guesses.")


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
    words="About {faulty:.0%} of the training questions came out right, against {healthy:.0%}.",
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
gap = abs(reported - counted)
""",
    figure="gap",
    words="The two accuracies were about {faulty:.0%} of the words apart.",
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
rise = accuracy[128] - accuracy[1]
""",
    figure="rise",
    words="Batch size 128 added about {faulty:.0%} to the accuracy.",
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
    words="The two logs disagreed on about {faulty} words.",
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
        shows=0.33,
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
        shows=0.28,
        experiment="Print a few training questions with their true tags and the service's tags, "
        "one above the other.",
        stage="Training is sound. Which token's guess does the service hand to the first word?",
        cause="The words' positions were counted from 0, though `[CLS]` stands there. Each word "
        "got the guess for the token before it.",
        cost="Spans begin a word late in use, while every score in training looks well.",
        source="https://github.com/ljynlp/W2NER/issues/81",
    ),
    Fault(
        name="accuracy-over-tokens",
        kind="loss",
        lesson="09",
        edit={'(batch["labels"] >= 0).sum()': 'batch["attention_mask"].sum()'},
        symptom=TWO_ACCURACIES,
        shows=0.35,
        experiment="Take one question that the service gets wholly right. What does `evaluate` "
        "give for that row alone?",
        stage="The batches and the model are sound. What is the accuracy a share of?",
        cause="The accuracy was divided by the number of tokens. Special tokens and later pieces "
        "have no label, so each counted as a mistake.",
        cost="A perfect tagger would score about 60%, and another tokenizer would move that.",
        source="https://github.com/jsbaan/transformer-from-scratch/issues/7",
    ),
    Fault(
        name="labels-padded-with-zero",
        kind="pad-value",
        lesson="07",
        edit={"padding_value=-100": "padding_value=PAD"},
        symptom=BIGGER_IS_BETTER,
        shows=0.07,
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
        shows=380,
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
        ("read-one-token-early", "zeroed-but-not-packed"),
        ("labels-padded-with-zero", "word-without-tokens"),
    ],
)

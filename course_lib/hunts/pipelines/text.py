"""Text classification, with a Hugging Face tokenizer and collator."""

from collections import Counter
from functools import cache
from itertools import combinations, zip_longest
from random import Random
from statistics import fmean
from typing import Any

import torch
from torch.nn.functional import pad

from course_lib import data
from course_lib.hunts.parts import Fault, Pipeline, Symptom, promise, require

STATEMENT = """
This pipeline learns who wrote a sentence. A row is a dict with a `text` and an `author`.

- `make_loader(rows, batch_size, training)` gives batches with `input_ids`, `attention_mask` and
  `labels`. A label is the author's index in `AUTHORS`.
- `Classifier()` takes `input_ids` and `attention_mask`, and gives a score for each author.
- `evaluate(model, loader)` gives the accuracy, and `predict(model, rows, batch_size)` gives names.
"""

SET_UP = """
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset
from transformers import DataCollatorWithPadding

from course_lib import data

tokenizer = data.english_tokenizer()
texts, labels, AUTHORS = data.author_sentences()
all_rows = [{"text": text, "author": AUTHORS[label]} for text, label in zip(texts, labels)]
train_rows = sorted(all_rows[:900], key=lambda row: row["author"])  # one file after another
valid_rows = all_rows[-300:]


def train(model, loader, epochs):
    optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
    for _ in range(epochs):
        for batch in loader:
            scores = model(batch["input_ids"], batch["attention_mask"])
            optimizer.zero_grad()
            nn.functional.cross_entropy(scores, batch["labels"]).backward()
            optimizer.step()
    return model.eval()
"""

CODE = """
MAX_TOKENS = 48


class Sentences(Dataset):
    def __init__(self, rows, token_dropout=0.0):
        texts = [" ".join(row["text"].split()[:MAX_TOKENS]) for row in rows]  # some are whole pages
        encoded = tokenizer(texts, truncation=True, max_length=MAX_TOKENS)
        self.ids = [torch.tensor(ids) for ids in encoded["input_ids"]]
        self.labels = [AUTHORS.index(row["author"]) for row in rows]
        self.token_dropout = token_dropout

    def __len__(self):
        return len(self.ids)

    def __getitem__(self, index):
        ids = self.ids[index]
        dropped = torch.rand(len(ids)) < self.token_dropout
        ids = ids.masked_fill(dropped, tokenizer.unk_token_id)
        return {"input_ids": ids.tolist(), "label": self.labels[index]}


def make_loader(rows, batch_size, training):
    dataset = Sentences(rows, token_dropout=0.2 if training else 0.0)
    collator = DataCollatorWithPadding(tokenizer, pad_to_multiple_of=8)
    return DataLoader(dataset, batch_size, shuffle=training, collate_fn=collator)


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(len(tokenizer), 32)
        self.head = nn.Linear(32, len(AUTHORS))
        nn.init.normal_(self.embed.weight, std=0.1)

    def forward(self, input_ids, attention_mask):
        weights = attention_mask.unsqueeze(-1)
        pooled = (self.embed(input_ids) * weights).sum(1) / weights.sum(1)
        return self.head(pooled)


@torch.no_grad()
def evaluate(model, loader):
    right = 0
    for batch in loader:
        scores = model(batch["input_ids"], batch["attention_mask"])
        right += (scores.argmax(-1) == batch["labels"]).sum().item()
    return right / len(loader.dataset)


@torch.no_grad()
def predict(model, rows, batch_size):
    order = sorted(range(len(rows)), key=lambda i: len(rows[i]["text"]))  # for less padding
    loader = make_loader([rows[i] for i in order], batch_size, training=False)
    scores = torch.cat([model(batch["input_ids"], batch["attention_mask"]) for batch in loader])
    guesses = scores.argmax(-1)[torch.tensor(order).argsort()]
    return [AUTHORS[guess] for guess in guesses]
"""

CLS, SEP, UNK, MAX_TOKENS = 2, 3, 1, 48
Row = dict[str, str]


@cache
def _sentences() -> Any:
    return data.author_sentences()


def _rows(rng: Random, count: int) -> list[Row]:
    texts, labels, authors = _sentences()
    chosen = rng.sample(range(len(texts)), count)
    return [{"text": texts[i], "author": authors[labels[i]]} for i in chosen]


def _awkward_rows(rng: Random, count: int) -> list[Row]:
    """At least 12. They start with the last author, and with a text that is too long."""
    rows = _rows(rng, count)
    texts = [
        " ".join(row["text"] for row in rows[:9]) + " and so on" * 16,
        "Yes.",
        "",
        "It was \N{SNOWMAN} weather.",  # an unknown token
        "the " * (MAX_TOKENS - 2),  # just fits
        "no," * MAX_TOKENS,  # many tokens in one word
        f"{'o' * 120} " * (MAX_TOKENS - 3) + "recommendations follow",  # few in many characters
        rows[-1]["text"],
    ]
    for row, text in zip(rows, texts):
        row["text"] = text
    rows[0]["author"], rows[-2] = _sentences().classes[-1], dict(rows[-1])
    return rows


def _ids(row: Row) -> list[int]:
    return [CLS, *data.encode(row["text"])[: MAX_TOKENS - 2], SEP]


def _label(row: Row) -> int:
    return _sentences().classes.index(row["author"])


def _epoch(loader: Any) -> list[tuple[list[int], int]]:
    """Each row's ids under its mask, and its label."""
    return [
        (ids[mask.bool()].tolist(), int(label))
        for batch in loader
        for ids, mask, label in zip(batch["input_ids"], batch["attention_mask"], batch["labels"])
    ]


def _guess(row: Row) -> int:
    return sum(_ids(row)) % 3


class _StandIn(torch.nn.Module):
    """Stands in for a trained model: its guess is known from the row alone."""

    def __init__(self) -> None:
        super().__init__()
        self.sizes: list[int] = []

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        self.sizes.append(len(input_ids))
        return torch.eye(3)[(input_ids * attention_mask.bool()).sum(1) % 3]


@promise("An epoch holds every row once, in batches of `batch_size`. Only the last may be shorter.")
def _every_row_once(parts: Any, rng: Random) -> None:
    for training, count, wanted in ((False, 21, [8, 8, 5]), (True, 17, [8, 8, 1])):
        loader = parts.make_loader(_awkward_rows(rng, count), 8, training)
        sizes = [len(batch["input_ids"]) for batch in loader]
        require(sizes == wanted, f"{count} rows at batch size 8 came in batches of {sizes}.")


@promise(
    "Outside training, rows come in order, each with its own label. `attention_mask` marks the "
    "row's tokens and nothing else: `[CLS]`, the first 46 of its text, and `[SEP]`."
)
def _rows_arrive_whole(parts: Any, rng: Random) -> None:
    one_author = [{**row, "author": _sentences().classes[-1]} for row in _rows(rng, 3)]
    for rows, which in ((_awkward_rows(rng, 14), "rows"), (one_author, "rows by one author")):
        wanted = [(_ids(row), _label(row)) for row in rows]
        seen = _epoch(parts.make_loader(rows, 8, False))
        differing = sum(got != row for got, row in zip_longest(seen, wanted))
        require(not differing, f"{differing} of {len(rows)} {which} did not arrive like that.")


def _could_be(got: list[int], ids: list[int]) -> bool:
    return len(got) == len(ids) and all(a in (b, UNK) for a, b in zip(got, ids))


@promise(
    "In training, every epoch mixes all the rows in a new order, and each token has a fresh chance "
    "of one in five to become `[UNK]`. The rest is as above."
)
def _training_varies(parts: Any, rng: Random) -> None:
    rows = _rows(rng, 40)
    wanted = [(_ids(row), _label(row)) for row in rows]
    loader = parts.make_loader(rows, 8, True)
    epochs = [_epoch(loader) for _ in range(3)]
    outlines = [[(len(ids), label) for ids, label in epoch] for epoch in epochs]
    changed = "the labels, or the tokens under the mask, were not those of the rows."
    counts = Counter((len(ids), label) for ids, label in wanted)
    require(all(Counter(outline) == counts for outline in outlines), changed)
    furthest = 0
    for place, (got, label) in (pair for epoch in epochs for pair in enumerate(epoch)):
        origins = [i for i, row in enumerate(wanted) if row[1] == label and _could_be(got, row[0])]
        require(origins, changed)
        furthest = max(furthest, min(abs(place - origin) for origin in origins))
        require(len(got) < 20 or set(got[1:-1]) != {UNK}, "a whole long sentence became `[UNK]`.")
    batches = [[Counter(o[start : start + 8]) for start in range(0, 40, 8)] for o in outlines]
    for first, second in combinations(range(3), 2):
        is_mixed = any(batch not in batches[first] for batch in batches[second])
        require(is_mixed, "two epochs had the same batches.")
        require(sorted(epochs[first]) != sorted(epochs[second]), "two epochs had the same tokens.")
    require(furthest >= 24, f"none of 40 rows moved further than {furthest} places.")
    tokens = [[token for ids, _ in epoch for token in ids] for epoch in epochs]
    shares = [epoch.count(UNK) / len(epoch) for epoch in tokens]
    seen = "{:.0%}, {:.0%} and {:.0%} of three epochs' tokens were `[UNK]`.".format(*shares)
    require(0.15 < fmean(shares) < 0.24 and max(shares) < 0.28, seen)


@promise(
    "A sentence's scores depend on each of its tokens. They do not depend on the rest of its "
    "batch, nor on how much padding it is given."
)
def _scores_are_the_sentences_own(parts: Any, rng: Random) -> None:
    model = torch.no_grad()(parts.Classifier().eval().__call__)
    (batch,) = parts.make_loader(_awkward_rows(rng, 12), 12, False)
    ids, mask = batch["input_ids"], batch["attention_mask"]
    together = model(ids, mask)
    alone = [model(row[real.bool()][None], real[real.bool()][None]) for row, real in zip(ids, mask)]
    gap = float((together - torch.cat(alone)).abs().max())
    require(gap < 1e-5, f"a score moved by {gap:.2g} between a batch of 12 and an unpadded row.")
    sides = (0, 9) if mask[:, 0].all() else (9, 0)
    gap = float((together - model(pad(ids, sides), pad(mask, sides))).abs().max())
    require(gap < 1e-5, f"a score moved by {gap:.2g} when its batch got more padding.")

    # One word throughout, so that a maximum over tokens has to notice another as well.
    word, other = rng.sample(range(100, 1000), 2)
    plain = torch.tensor([CLS, *[word] * (MAX_TOKENS - 2), SEP]).repeat(MAX_TOKENS - 2, 1)
    edited, mask = plain.clone(), torch.ones_like(plain, dtype=mask.dtype)
    edited[:, 1:-1].fill_diagonal_(other)
    ignored = int((model(plain, mask) == model(edited, mask)).all(1).sum())
    require(not ignored, f"{ignored} of a sentence's 46 tokens could change, and change no score.")
    unknown = model(torch.tensor([[CLS, UNK, SEP]]), mask[:1, :3])
    gap = float((unknown - model(torch.tensor([[CLS, SEP]]), mask[:1, :2])).abs().max())
    require(gap > 1e-6, "adding an `[UNK]` to a sentence changed no score.")


@promise(
    "`evaluate` gives the share of rows that the model gets right, at any batch size. It gives "
    "the model whole batches."
)
def _accuracy_is_the_share(parts: Any, rng: Random) -> None:
    rows, authors = _awkward_rows(rng, 21), _sentences().classes
    for number, row in enumerate(rows):  # The stand-in is right on the last 7.
        row["author"] = authors[(_guess(row) + (number < 14)) % 3]
    for size, batches in ((10, 3), (64, 1)):
        model = _StandIn()
        got = float(parts.evaluate(model, parts.make_loader(rows, size, False)))
        require(abs(got - 7 / 21) < 1e-6, f"a model with 7 of 21 right was given {got:.3f}.")
        seen = f"at batch size {size}, 21 rows took {len(model.sizes)} calls of the model."
        require(len(model.sizes) <= batches, seen)


@promise(
    "`predict` gives the name of each row's best-scoring author, in the order of the rows, and "
    "leaves them as they were. The model gets `batch_size` rows at a time."
)
def _predictions_are_in_order(parts: Any, rng: Random) -> None:
    rows, authors, model = _awkward_rows(rng, 22), _sentences().classes, _StandIn()
    rows += [{**rows[1], "text": f"{letter} is next."} for letter in rng.sample("abcdefghij", 8)]
    given = [dict(row) for row in rows]
    got = list(parts.predict(model, given, 8))
    require(len(got) == 30, f"30 rows got {len(got)} names.")
    require(given == rows, "the list of rows was not the same afterwards.")
    differing = sum(name != authors[_guess(row)] for name, row in zip(got, rows))
    require(not differing, f"{differing} of 30 rows got another name than the model's guess.")
    seen = f"at batch size 8, the largest of the model's {len(model.sizes)} batches"
    largest = max(model.sizes, default=0)
    require(largest == 8 and len(model.sizes) <= 4, f"{seen} had size {largest}.")


LOW_ACCURACY = Symptom(
    report="A bag of words should get about 80% of the validation sentences right. Ours does not.",
    cell="""
torch.manual_seed(0)
model = train(Classifier(), make_loader(train_rows, 32, training=True), epochs=1)
accuracy = evaluate(model, make_loader(valid_rows, 128, training=False))
print(f"validation accuracy: {accuracy:.0%}")
""",
    figure="accuracy",
    healthy=0.8,
    words="Validation accuracy was {faulty:.0%}, against {healthy:.0%}.",
)
SERVED_DIFFERENTLY = Symptom(
    report="Our service takes one sentence at a time, and the nightly job takes them in batches. "
    "They use the same weights, yet they name different authors for some sentences.",
    cell="""
torch.manual_seed(0)
model = train(Classifier(), make_loader(train_rows, 32, training=True), epochs=2)
nightly = predict(model, valid_rows, batch_size=128)
served = [predict(model, [row], batch_size=1)[0] for row in valid_rows]
disagreements = sum(one != other for one, other in zip(nightly, served))
print(f"they disagree on {disagreements} of {len(valid_rows)} sentences")
""",
    figure="disagreements",
    words="The service and the nightly job disagreed on about {faulty} of 300 sentences.",
)
CONFIDENCE_MOVES = Symptom(
    report="We send a sentence to a person when the model is under 90% sure of it. Since we "
    "raised the batch size, that queue has filled up. The weights have not changed.",
    cell="""
torch.manual_seed(0)
model = train(Classifier(), make_loader(train_rows, 32, training=True), epochs=2)
unsure = {}
for size in (1, 8, 128):
    batches = make_loader(valid_rows, size, training=False)
    scores = torch.cat([model(batch["input_ids"], batch["attention_mask"]) for batch in batches])
    unsure[size] = (scores.softmax(-1).amax(-1) < 0.9).sum().item()
    print(f"batch size {size:3}: unsure of {unsure[size]} sentences")
growth = unsure[128] - unsure[1]
""",
    figure="growth",
    words="At batch size 128 the model was unsure of about {faulty} more of the 300 sentences.",
)
LOSS_RISES = Symptom(
    report="The training loss falls for a few epochs, and then climbs. A lower learning rate "
    "does not stop it.",
    cell="""
torch.manual_seed(0)
model, loader = Classifier(), make_loader(train_rows[::3], 32, training=True)
for epoch in range(2, 17, 2):
    train(model, loader, epochs=2)
    losses = [
        nn.functional.cross_entropy(model(b["input_ids"], b["attention_mask"]), b["labels"])
        for b in loader
    ]
    loss = torch.stack(losses).mean().item()
    print(f"after epoch {epoch:2}: training loss {loss:.2f}")
""",
    figure="loss",
    healthy=0.03,
    words="The training loss ended at about {faulty}, against {healthy}.",
)
NO_FIRST_BATCH = Symptom(
    report="Training stops at its first batch. The message asks for padding, which is on already.",
    cell="""
model = train(Classifier(), make_loader(train_rows, 32, training=True), epochs=1)
print("one epoch done")
""",
)

FAULTS = [
    Fault(
        name="padded-by-the-tokenizer",
        kind="mask",
        lesson="07",
        edit={"tokenizer(texts, truncation": "tokenizer(texts, padding=True, truncation"},
        symptom=SERVED_DIFFERENTLY,
        shows=19,
        experiment="Take one short sentence. Look at its row and its mask alone, and then beside "
        "a long sentence.",
        stage="The collator marks as real whatever it is given. What is in a sample by then?",
        cause="The tokenizer padded every text to the longest, and the dataset kept only the ids. "
        "The collator made a new mask, which called that padding real.",
        cost="The model averages over padding, and how much depends on the other rows.",
        source="https://github.com/huggingface/transformers/issues/9304",
    ),
    Fault(
        name="dropout-in-place",
        kind="shared-state",
        lesson="01",
        edit={
            "ids = ids.masked_fill(dropped, tokenizer.unk_token_id)": (
                "ids[dropped] = tokenizer.unk_token_id"
            )
        },
        symptom=LOSS_RISES,
        shows=1.03,
        experiment="Look at a training batch before training, and at one from the same loader "
        "afterwards.",
        stage="Read one sample of the dataset twenty times. Does reading leave it as it was?",
        cause="Token dropout wrote into the stored tensor, so each epoch's damage was added to "
        "the last one's.",
        cost="After eight epochs, five tokens in six are gone. Workers that restart each epoch "
        "hide it, so it appears when someone sets `num_workers=0`.",
        source="https://github.com/facebookresearch/pycls/pull/21",
    ),
    Fault(
        name="labels-by-first-sight",
        kind="alignment",
        lesson="01",
        edit={
            '        self.labels = [AUTHORS.index(row["author"]) for row in rows]\n': (
                '        classes = list(dict.fromkeys(row["author"] for row in rows))\n'
                '        self.labels = [classes.index(row["author"]) for row in rows]\n'
            )
        },
        symptom=LOW_ACCURACY,
        shows=0.27,
        experiment="Evaluate on the training rows too. Then count which label is guessed for "
        "which, on the validation rows.",
        stage="Compare the two datasets. Does label 0 mean the same in both?",
        cause="Each dataset numbered the authors in the order that it met them, so a label meant "
        "one author in training and another in validation.",
        cost="The model is sound and its score is nonsense. With luck the orders agree, until "
        "the data is shuffled.",
        source="https://github.com/uzh-rpg/rpg_event_representation_learning/issues/2",
    ),
    Fault(
        name="zero-taken-for-unset",
        kind="randomness",
        lesson="01",
        edit={
            "MAX_TOKENS = 48": "MAX_TOKENS, TOKEN_DROPOUT = 48, 0.2",
            "token_dropout=0.0):": "token_dropout=None):",
            "= token_dropout\n": "= token_dropout or TOKEN_DROPOUT\n",
            "Sentences(rows, token_dropout=0.2 if training else 0.0)": (
                "Sentences(rows) if training else Sentences(rows, token_dropout=0.0)"
            ),
        },
        symptom=SERVED_DIFFERENTLY,
        shows=27,
        experiment="Does it take two batch sizes? Run the nightly job twice, and compare its "
        "answers with each other.",
        stage="The model is sound. Decode a sample of a validation dataset a few times, and look "
        "at the settings that the dataset ended up with.",
        cause="`or` takes 0.0 for a missing value, so the default came back, and tokens were "
        "dropped outside training too.",
        cost="Every prediction is made on a randomly damaged sentence, so no two runs agree.",
        source="https://github.com/zoogzog/chexnet/issues/27",
    ),
    Fault(
        name="mean-over-the-width",
        kind="mask",
        lesson="06",
        edit={
            "(self.embed(input_ids) * weights).sum(1) / weights.sum(1)": (
                "(self.embed(input_ids) * weights).mean(1)"
            )
        },
        symptom=CONFIDENCE_MOVES,
        shows=74,
        experiment="Score one short sentence alone, and then in a batch with a long one.",
        stage="The batches are right. Follow that sentence through the model, step by step.",
        cause="The padding was set to zero, but the mean still divided by the batch's width.",
        cost="A short sentence's vector shrinks by a factor that its batch mates decide.",
        source="https://github.com/brightmart/text_classification/issues/39",
    ),
    Fault(
        name="sorted-twice",
        kind="order",
        lesson="11",
        edit={"[torch.tensor(order).argsort()]": "[torch.tensor(order)]"},
        symptom=SERVED_DIFFERENTLY,
        shows=194,
        experiment="Score both lists of names against the true authors. Which one is wrong? Then "
        "find the fewest rows that show it.",
        stage="The model's scores are right for each batch. Follow one row from there to the "
        "list of names.",
        cause="The rows were sorted by length, and the guesses were permuted by the same order "
        "again. Putting them back takes its inverse.",
        cost="Names land on other rows. Validation does not notice, nor does a test with two rows.",
        source="https://github.com/adisid001/Active-NLP/issues/5",
    ),
    Fault(
        name="cut-by-characters",
        kind="truncation",
        lesson="07",
        edit={".split()[:MAX_TOKENS])": ".split())[:MAX_TOKENS]"},
        symptom=LOW_ACCURACY,
        shows=0.66,
        experiment="Decode a few rows of a batch, and set them beside their texts.",
        stage="The collator and the model are sound. What reaches the tokenizer?",
        cause="The slice stood outside the `join`, so it kept 48 characters and not 48 words.",
        cost="The model reads about ten words of each sentence, the last one cut in half.",
        source="https://github.com/RedisAI/vecsim-demo/issues/16",
    ),
    Fault(
        name="batch-axis-in-each-sample",
        kind="types",
        lesson="07",
        edit={
            "encoded = tokenizer(texts, truncation=True, max_length=MAX_TOKENS)": (
                'options = {"truncation": True, "max_length": MAX_TOKENS, "return_tensors": "pt"}'
            ),
            '[torch.tensor(ids) for ids in encoded["input_ids"]]': (
                '[tokenizer(text, **options)["input_ids"] for text in texts]'
            ),
        },
        symptom=NO_FIRST_BATCH,
        shows="Unable to create tensor",
        experiment="Call the collator yourself on one sample. How long does it take the row to "
        "be? Once batches come, decode a few training rows.",
        stage="The collator is sound. Print the shape of what the dataset keeps for one row, and "
        "see which lines rely on it.",
        cause='With `return_tensors="pt"`, one text comes back as a batch of one. Every sample '
        "then had a length of 1, both for the collator and for token dropout.",
        cost="The message advises padding, which is no help. If the extra axis is removed only at "
        "the end, dropout silently takes whole sentences and not tokens.",
        source="https://github.com/huggingface/transformers/issues/12307",
    ),
]

PIPELINE = Pipeline(
    title="Who wrote this sentence?",
    lesson="07",
    statement=STATEMENT,
    set_up=SET_UP,
    code=CODE,
    parts=("make_loader", "Classifier", "evaluate", "predict"),
    promises=[
        _every_row_once,
        _rows_arrive_whole,
        _training_varies,
        _scores_are_the_sentences_own,
        _accuracy_is_the_share,
        _predictions_are_in_order,
    ],
    faults=FAULTS,
    pairs=[("labels-by-first-sight", "mean-over-the-width"), ("dropout-in-place", "sorted-twice")],
)

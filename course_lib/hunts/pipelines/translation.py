"""Translation, with a small Transformer encoder and decoder, and greedy decoding in batches."""

import math
from collections import Counter
from random import Random
from typing import Any

import torch
import torch.nn.functional as F

from course_lib.hunts.parts import Fault, Pipeline, Symptom, promise, require

STATEMENT = """
This pipeline translates English into Chinese. It is a first trial, so it only has to learn a few
dozen pairs by heart. A token is an English word or a Chinese character, and its id is its index in
`TOKENS`.

- `make_loader(english, chinese, batch_size, training)` takes two lists of sentences, where the
  same index makes a pair. It gives batches with `source`, `decoder_input` and `labels`, each padded
  with `PAD`.
- `Translator()` takes `source` and `decoder_input`. For each cell of `decoder_input`, it gives a
  score to every token, as the one that comes next.
- `perplexity(model, loader)` scores a model, and `translate(model, english)` gives a list of
  Chinese sentences.
"""

SET_UP = r"""
import math
import re

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

from course_lib import data

ENGLISH = [pair.english for pair in data.translation_pairs()[:40]]
CHINESE = [pair.chinese for pair in data.translation_pairs()[:40]]


def tokenize(sentence):
    return re.findall(r"[a-z']+|\S", sentence.lower())


PAD, BOS, EOS, UNK = range(4)
TOKENS = ["<pad>", "<s>", "</s>", "<unk>", *sorted(set(tokenize(" ".join(ENGLISH + CHINESE))))]
IDS = {token: index for index, token in enumerate(TOKENS)}
short = [(en, zh) for en, zh in zip(ENGLISH, CHINESE) if max(len(tokenize(en)), len(zh)) <= 12]


def train(model, loader, epochs):
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(epochs):
        for batch in loader:
            scores = model(batch["source"], batch["decoder_input"]).flatten(0, 1)
            loss = F.cross_entropy(scores, batch["labels"].flatten(), ignore_index=PAD)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    print(f"last training loss: {loss.item():.2f}")
    return model.eval()
"""

CODE = """
MAX_TOKENS, MAX_OUTPUT = 12, 20


def encode(sentences):
    return [[IDS.get(token, UNK) for token in tokenize(sentence)] for sentence in sentences]


def pad(rows):
    return pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=PAD)


def collate(examples):
    source = pad([ids for ids, _ in examples])
    target = pad([[BOS, *ids, EOS] for _, ids in examples])
    return {"source": source, "decoder_input": target[:, :-1], "labels": target[:, 1:]}


def make_loader(english, chinese, batch_size, training):
    sources, targets = encode(english), encode(chinese)
    examples = list(zip(sources, targets))
    if training:
        examples = [pair for pair in examples if all(0 < len(ids) <= MAX_TOKENS for ids in pair)]
    return DataLoader(examples, batch_size, shuffle=training, collate_fn=collate)


class Translator(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens = nn.Embedding(len(TOKENS), 32)
        self.positions = nn.Parameter(torch.randn(1, 128, 32))
        self.encoder = nn.TransformerEncoderLayer(32, 2, 64, dropout=0.0, batch_first=True)
        self.decoder = nn.TransformerDecoderLayer(32, 2, 64, dropout=0.0, batch_first=True)
        self.head = nn.Linear(32, len(TOKENS))

    def embed(self, ids):
        return self.tokens(ids) + self.positions[:, : ids.size(1)]

    def forward(self, source, decoder_input):
        padding = source == PAD
        memory = self.encoder(self.embed(source), src_key_padding_mask=padding)
        x = self.embed(decoder_input)
        future = nn.Transformer.generate_square_subsequent_mask(x.size(1))
        x = self.decoder(x, memory, tgt_mask=future, memory_key_padding_mask=padding)
        return self.head(x)


@torch.no_grad()
def perplexity(model, loader):
    total = count = 0
    for batch in loader:
        scores = model(batch["source"], batch["decoder_input"]).flatten(0, 1)
        labels = batch["labels"].flatten()
        total += F.cross_entropy(scores, labels, ignore_index=PAD, reduction="sum").item()
        count += (labels != PAD).sum().item()
    return math.exp(total / count)


@torch.no_grad()
def translate(model, english):
    source = pad(encode(english))
    output = torch.full((len(source), 1), BOS)
    finished = torch.zeros(len(source), dtype=torch.bool)
    while output.size(1) <= MAX_OUTPUT and not finished.all():
        chosen = model(source, output)[:, -1].argmax(-1)
        finished |= chosen == EOS
        output = torch.column_stack([output, chosen.masked_fill(finished, PAD)])
    return ["".join(TOKENS[i] for i in row if i > UNK) for row in output.tolist()]
"""

PAD, BOS, EOS, UNK = range(4)
MAX_TOKENS, MAX_OUTPUT = 12, 20
Pair = tuple[list[int], list[int]]


def _pairs(parts: Any, rng: Random) -> list[Pair]:
    """21 pairs of ids. Two are too long to train on, each on one side, and one only just fits."""
    words = [i for i, token in enumerate(parts.TOKENS) if token.isascii() and token.isalpha()]
    signs = [i for i, token in enumerate(parts.TOKENS) if not token.isascii()]
    lengths = [(25, 6), (1, 1), (12, 12), *((rng.randint(2, 9), 2 + n % 9) for n in range(17))]
    lengths.insert(15, (4, 13))
    return [(rng.sample(words, left), rng.sample(signs, right)) for left, right in lengths]


def _texts(parts: Any, pairs: list[Pair]) -> tuple[list[str], list[str]]:
    english = [" ".join(parts.TOKENS[i] for i in source) for source, _ in pairs]
    return english, ["".join(parts.TOKENS[i] for i in target) for _, target in pairs]


def _loader(parts: Any, pairs: list[Pair], batch_size: int, training: bool = False) -> Any:
    return parts.make_loader(*_texts(parts, pairs), batch_size, training)


def _wanted(pair: Pair) -> tuple[tuple[int, ...], ...]:
    return tuple(pair[0]), (BOS, *pair[1]), (*pair[1], EOS)


def _epoch(loader: Any) -> list[tuple[tuple[int, ...], ...]]:
    """Each row's source, and its decoder's inputs and labels wherever there is a label."""
    rows = []
    for batch in loader:
        for source, fed, labels in zip(batch["source"], batch["decoder_input"], batch["labels"]):
            fields = source[source != PAD], fed[labels != PAD], labels[labels != PAD]
            rows.append(tuple(tuple(field.tolist()) for field in fields))
    return rows


class _StandIn(torch.nn.Module):
    """Stands in for a trained model. It writes a token for each of the source's, and then EOS.

    Like a real one, it has something to say after that, too.
    """

    def __init__(self, tokens: int) -> None:
        super().__init__()
        self.tokens, self.most_rows = tokens, 0

    def forward(self, source: torch.Tensor, decoder_input: torch.Tensor) -> torch.Tensor:
        self.most_rows = max(self.most_rows, len(source))
        is_real = source != PAD
        best = 4 + (decoder_input + (source * is_real).sum(1, keepdim=True)) % (self.tokens - 4)
        best[torch.arange(best.size(1)) == is_real.sum(1, keepdim=True)] = EOS
        return 3.0 * F.one_hot(best, self.tokens)

    def write(self, source: list[int]) -> list[int]:
        written = [BOS]
        for _ in source:
            written.append(4 + (written[-1] + sum(source)) % (self.tokens - 4))
        return written[1:]


@promise(
    "Outside training, every pair comes once, whole and in order, in batches of `batch_size`. "
    "`source` is the English ids, and `labels` is the Chinese ids and `EOS`. Each label stands at "
    "the cell where `decoder_input` has the token before it, which for the first is `BOS`."
)
def _pairs_arrive_whole(parts: Any, rng: Random) -> None:
    pairs = _pairs(parts, rng)
    batches = list(_loader(parts, pairs, 8))
    sizes = [len(batch["source"]) for batch in batches]
    require(sizes == [8, 8, 5], f"21 pairs at batch size 8 came in batches of {sizes}.")
    differing = sum(got != _wanted(pair) for got, pair in zip(_epoch(batches), pairs))
    require(not differing, f"{differing} of 21 pairs did not arrive like that.")


@promise(
    "In training, every epoch has a new order, and holds just the pairs that have 1 to 12 tokens "
    "in each language. The rest is as above."
)
def _training_is_mixed_and_filtered(parts: Any, rng: Random) -> None:
    pairs = _pairs(parts, rng)
    fitting = Counter(_wanted(pair) for pair in pairs if max(map(len, pair)) <= MAX_TOKENS)
    pairs[3:3] = [([], pairs[1][1]), (pairs[1][0], [])]
    loader = _loader(parts, pairs, 8, training=True)
    batches = list(loader)
    sizes = [len(batch["source"]) for batch in batches]
    require(sizes == [8, 8, 3], f"19 such pairs at batch size 8 came in batches of {sizes}.")
    epochs = _epoch(batches), _epoch(loader)
    for epoch in epochs:
        missing = (fitting - Counter(epoch)).total()
        require(not missing, f"{missing} of 19 such pairs did not arrive like that.")
    require(epochs[0] != epochs[1], "two epochs had the same order.")


@torch.no_grad()
def _scores(model: Any, batch: Any) -> torch.Tensor:
    """Wherever there is a label, row after row."""
    return model(batch["source"], batch["decoder_input"])[batch["labels"] != PAD]


@promise("A pair gets the same scores in any batch.")
def _scores_are_the_pairs_own(parts: Any, rng: Random) -> None:
    pairs, model = _pairs(parts, rng)[:6], parts.Translator().eval()
    (batch,) = _loader(parts, pairs, 6)
    alone = torch.cat([_scores(model, one) for one in _loader(parts, pairs, 1)])
    gap = float((_scores(model, batch) - alone).abs().max())
    require(gap < 1e-4, f"a score moved by {gap:.2g} between a batch of 6 and a batch of 1.")


@promise(
    "The scores at a cell depend on the English words and their order, and on the Chinese up to "
    "that cell. They depend on nothing else."
)
def _scores_use_what_is_known(parts: Any, rng: Random) -> None:
    source, target = _pairs(parts, rng)[2]
    model = parts.Translator().eval()

    def scores(pair: Pair) -> torch.Tensor:
        (batch,) = _loader(parts, [pair], 1)
        return _scores(model, batch)

    def moves(pair: Pair, cells: slice) -> bool:
        return bool((scores(pair)[cells] - before[cells]).abs().max() > 2e-5)

    before, other = scores((source, target)), target[6:] + target[:6]
    last = (source[:-1] + source[:1], target)
    require(moves(last, slice(None)), "another last English word made no difference.")
    require(moves((source[::-1], target), slice(None)), "English read backwards scored the same.")
    begins = (source, other[:6] + target[6:])
    require(moves(begins, slice(7, None)), "a new start of the Chinese made no difference later.")
    ends = (source, target[:6] + other[6:])
    require(not moves(ends, slice(7)), "a new end of the Chinese moved the scores before it.")


@promise("`perplexity` is e to the power of the mean loss over all labels, at any batch size.")
def _perplexity_is_per_label(parts: Any, rng: Random) -> None:
    pairs, model = _pairs(parts, rng), _StandIn(len(parts.TOKENS))
    # The stand-in knows where these end, so that batches differ in their loss.
    pairs[3:8] = [(source[:1], target[:1]) for source, target in pairs[3:8]]
    losses = []
    for pair in pairs:
        source_ids, fed, labels = map(torch.tensor, _wanted(pair))
        scores = model(source_ids[None], fed[None])[0]
        losses += F.cross_entropy(scores, labels, reduction="none").tolist()
    wanted = math.exp(sum(losses) / len(losses))
    for size in (1, 8, 64):
        got = float(parts.perplexity(model, _loader(parts, pairs, size)))
        seen = f"a model with a perplexity of {wanted:.1f} was given {got:.1f}."
        require(math.isclose(got, wanted, rel_tol=1e-4), seen)


@promise(
    "`translate` takes its sentences as one batch. For each, in order, it gives the tokens that "
    "the model writes after `BOS`, joined up and without special tokens. The model takes its best "
    "token each time, until that is `EOS` or there are 20."
)
def _translations_are_greedy(parts: Any, rng: Random) -> None:
    model, pairs = _StandIn(len(parts.TOKENS)), _pairs(parts, rng)
    written = [(source, model.write(source)[:MAX_OUTPUT]) for source, _ in pairs]
    english, wanted = _texts(parts, written)
    got = list(parts.translate(model, english))
    require(len(got) == 21, f"21 sentences got {len(got)} translations.")
    require(model.most_rows == 21, f"21 sentences went to the model {model.most_rows} at a time.")
    differing = sum(one != other for one, other in zip(got, wanted))
    require(not differing, f"{differing} of 21 sentences got another translation than the model's.")


NOT_LEARNT = Symptom(
    report="The training loss falls almost to zero, so the model should know its pairs by heart. "
    "Yet it cannot translate the very sentences that it was trained on.",
    cell="""
torch.manual_seed(0)
model = train(Translator(), make_loader(ENGLISH, CHINESE, 64, training=True), epochs=50)
written = translate(model, [english for english, _ in short])
share = sum(got == chinese for got, (_, chinese) in zip(written, short)) / len(short)
print(f"{share:.0%} of {len(short)} training sentences are translated right")
""",
    figure="share",
    healthy=1.0,
    words="About {faulty:.0%} of the training sentences were right, against {healthy:.0%}.",
)
SERVED_DIFFERENTLY = Symptom(
    report="Our service takes one sentence at a time, and the nightly job takes a whole file. "
    "They use the same weights, yet they give different translations.",
    cell="""
torch.manual_seed(0)
model = train(Translator(), make_loader(ENGLISH, CHINESE, 64, training=True), epochs=25)
new = sorted((pair.english for pair in data.translation_pairs()[40:400]), key=len)
file = new[:29] + new[-1:]
nightly = translate(model, file)
served = [translate(model, [sentence])[0] for sentence in file]
disagreements = sum(one != other for one, other in zip(nightly, served))
print(f"they disagree on {disagreements} of {len(file)} sentences")
""",
    figure="disagreements",
    words="The service and the nightly job disagreed on about {faulty} of 30 sentences.",
)
BIGGER_IS_BETTER = Symptom(
    report="Two of us scored the same checkpoint on the same pairs. The one with the bigger "
    "machine got a far better perplexity.",
    cell="""
torch.manual_seed(0)
model = train(Translator(), make_loader(ENGLISH, CHINESE, 64, training=True), epochs=10)
scored = {}
for size in (1, 4, 64):
    scored[size] = perplexity(model, make_loader(ENGLISH, CHINESE, size, training=False))
    print(f"batch size {size:2}: perplexity {scored[size]:.1f}")
fall = 1 - scored[64] / scored[1]
""",
    figure="fall",
    words="At batch size 64 the perplexity was about {faulty:.0%} lower than at batch size 1.",
)

FAULTS = [
    Fault(
        name="decoder-reads-its-label",
        kind="leak",
        lesson="10",
        edit={'target[:, :-1], "labels": target[:, 1:]': 'target, "labels": target'},
        symptom=NOT_LEARNT,
        shows=0.0,
        experiment="Score the trained model on pairs whose English you have shuffled. Does the "
        "perplexity mind?",
        stage="The model is sound. Print one row of a batch, with its fields one above the other.",
        cause="The labels were the decoder's inputs, unshifted. A Hugging Face causal model shifts "
        "them itself, but nothing here does, so each cell only had to repeat its input.",
        cost="The loss looks perfect, and all that the model has learnt is to copy.",
        source="https://github.com/huggingface/transformers/issues/11977",
    ),
    Fault(
        name="decoder-sees-the-future",
        kind="leak",
        lesson="10",
        edit={
            "        future = nn.Transformer.generate_square_subsequent_mask(x.size(1))\n": "",
            "tgt_mask=future,": "tgt_key_padding_mask=decoder_input == PAD,",
            "x = self.decoder(x, memory, ": "x = self.decoder(\n            x, memory, ",
            "memory_key_padding_mask=padding)": "memory_key_padding_mask=padding\n        )",
        },
        symptom=NOT_LEARNT,
        shows=0.1,
        experiment="Give the trained model a whole Chinese sentence, and then only its first two "
        "tokens. Compare the scores at those two cells.",
        stage="The batches are sound. What can a cell read in training that is not there yet when "
        "the model translates?",
        cause="The decoder had a mask for padding, but no causal mask. Each cell could attend to "
        "the later ones, and the next of those is its label.",
        cost="Every score that is taken on whole sentences looks well, validation's too. Only "
        "generating shows it.",
        source="https://github.com/alex-matton/causal-transformer-decoder/issues/1",
    ),
    Fault(
        name="sides-filtered-apart",
        kind="alignment",
        lesson="01",
        edit={
            "    examples = list(zip(sources, targets))\n"
            "    if training:\n"
            "        examples = [pair for pair in examples "
            "if all(0 < len(ids) <= MAX_TOKENS for ids in pair)]\n": (
                "    if training:\n"
                "        sources = [ids for ids in sources if 0 < len(ids) <= MAX_TOKENS]\n"
                "        targets = [ids for ids in targets if 0 < len(ids) <= MAX_TOKENS]\n"
                "    examples = list(zip(sources, targets))\n"
            )
        },
        symptom=NOT_LEARNT,
        shows=0.29,
        experiment="Look for each wrong translation in `CHINESE`. Is it there, and at which index?",
        stage="The model has learnt what it was given. Turn the training examples back into text, "
        "and compare them with the two lists.",
        cause="Each language was filtered by itself. From the first sentence that was dropped on "
        "one side only, the English was paired with another sentence's Chinese.",
        cost="The first pairs are right, so a quick look finds nothing. `zip` hides that the lists "
        "differ in length.",
        source="https://github.com/stefan-it/nmt-en-vi/issues/6",
    ),
    Fault(
        name="decoder-attends-to-padding",
        kind="mask",
        lesson="06",
        edit={", memory_key_padding_mask=padding": ""},
        symptom=SERVED_DIFFERENTLY,
        shows=26,
        experiment="Take one sentence, and add `PAD` to its ids by hand. Do the scores move?",
        stage="Decoding is sound. Follow the source's padding through the model, to every layer "
        "that reads it.",
        cause="The encoder was told of the source's padding, but the decoder was not. The encoder "
        "still gives an output at each pad, and the decoder attended to those.",
        cost="A translation depends on the longest sentence in its batch, and a sentence that "
        "comes alone looks unlike those of training.",
        source="https://github.com/OpenNMT/OpenNMT-py/issues/272",
    ),
    Fault(
        name="positions-by-row",
        kind="types",
        lesson="06",
        edit={
            "torch.randn(1, 128, 32)": "torch.randn(128, 1, 32)",
            "[:, : ids.size(1)]": "[: ids.size(0)]",
        },
        symptom=SERVED_DIFFERENTLY,
        shows=25,
        experiment="Score a batch that holds the same pair three times. It needs no padding. Are "
        "the rows alike?",
        stage="The batches are sound. Write down the shape of every tensor in the model, and what "
        "each axis means.",
        cause="The positions were laid out for `[T, B]`, and the batch is `[B, T]`. Broadcasting "
        "added one position to a whole row, by the row's number.",
        cost="The encoder cannot see the order of words, and a sentence's scores depend on where "
        "in the batch it stands.",
        source="https://github.com/AkiRusProd/numpy-transformer/issues/1",
    ),
    Fault(
        name="kept-after-eos",
        kind="special-tokens",
        lesson="10",
        edit={"chosen.masked_fill(finished, PAD)": "chosen"},
        symptom=SERVED_DIFFERENTLY,
        shows=24,
        experiment="Print the two translations of a sentence one above the other. Where do they "
        "begin to differ?",
        stage="The model's scores are the same in any batch. What happens to a short row while a "
        "long one is still being written?",
        cause="A row that had reached `EOS` went on collecting tokens until the whole batch was "
        "done. Leaving out the special tokens hid the `EOS`, and kept what came after it.",
        cost="Short translations grow a tail, but only in a batch, so a test of one sentence "
        "passes.",
        source="https://github.com/mistralai/mistral-inference/pull/270",
    ),
    Fault(
        name="loss-divided-by-cells",
        kind="loss",
        lesson="06",
        edit={"(labels != PAD).sum().item()": "len(labels)"},
        symptom=BIGGER_IS_BETTER,
        shows=0.92,
        experiment="Score a short pair and a long pair apart, and then in one batch. The third "
        "figure should lie between the other two.",
        stage="The model's scores are the same in any batch. What is the mean taken over?",
        cause="The sum left out the padding, but the count took it in, as if each pad had been "
        "guessed with no loss.",
        cost="The perplexity is too good, by a margin that grows with the batch size.",
        source="https://github.com/IBM/pytorch-seq2seq/issues/125",
    ),
]

PIPELINE = Pipeline(
    title="From English to Chinese",
    lesson="10",
    statement=STATEMENT,
    set_up=SET_UP,
    code=CODE,
    parts=("TOKENS", "make_loader", "Translator", "perplexity", "translate"),
    promises=[
        _pairs_arrive_whole,
        _training_is_mixed_and_filtered,
        _scores_are_the_pairs_own,
        _scores_use_what_is_known,
        _perplexity_is_per_label,
        _translations_are_greedy,
    ],
    faults=FAULTS,
    pairs=[
        ("sides-filtered-apart", "decoder-attends-to-padding"),
        ("loss-divided-by-cells", "decoder-sees-the-future"),
    ],
)

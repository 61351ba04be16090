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
`TOKENS`, or `UNK` if it is not there. No sentence has more than 100 tokens.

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


def shift_right(ids):
    shifted = ids.clone()
    shifted[:, 1:] = ids[:, :-1].clone()
    shifted[:, 0] = BOS
    return shifted


def collate(examples):
    source = pad([ids for ids, _ in examples])
    labels = pad([[*ids, EOS] for _, ids in examples])
    return {"source": source, "decoder_input": shift_right(labels), "labels": labels}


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
    """21 pairs of ids. Three are too long to train on, two hold `UNK`, and one comes twice."""
    words = [i for i, token in enumerate(parts.TOKENS) if token.isascii() and token.isalpha()]
    signs = [i for i, token in enumerate(parts.TOKENS) if not token.isascii()]
    lengths = [(100, 100), (1, 1), (12, 12), *((rng.randint(2, 9), 2 + n % 9) for n in range(15))]
    lengths.insert(6, (13, 4))
    lengths.insert(15, (4, 13))
    pairs = [(rng.choices(words, k=left), rng.choices(signs, k=right)) for left, right in lengths]
    pairs[2] = rng.sample(words, 12), rng.sample(signs, 12)
    pairs[9][0][1] = pairs[9][1][1] = pairs[10][0][-1] = pairs[10][1][-1] = UNK
    return [*pairs, pairs[18]]


def _texts(parts: Any, pairs: list[Pair]) -> tuple[list[str], list[str]]:
    tokens = [*parts.TOKENS[:UNK], "\u2603", *parts.TOKENS[UNK + 1 :]]
    english = [" ".join(tokens[i] for i in source) for source, _ in pairs]
    return english, ["".join(tokens[i] for i in target) for _, target in pairs]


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

    Like a real one, it has something to say after that, too, and now and then it writes `UNK`.
    """

    def __init__(self, tokens: int) -> None:
        super().__init__()
        self.tokens = tokens
        self.sizes: list[int] = []

    def forward(self, source: torch.Tensor, decoder_input: torch.Tensor) -> torch.Tensor:
        self.sizes.append(len(source))
        is_real = source != PAD
        best = 4 + (decoder_input + (source * is_real).sum(1, keepdim=True)) % (self.tokens - 4)
        best[:, 4:5] = UNK
        best[torch.arange(best.size(1)) == is_real.sum(1, keepdim=True)] = EOS
        return torch.zeros(*best.shape, self.tokens).scatter_(2, best[..., None], 12.0)

    def write(self, source: list[int]) -> list[int]:
        written = [BOS]
        for step in range(min(len(source), MAX_OUTPUT)):
            written.append(
                UNK if step == 4 else 4 + (written[-1] + sum(source)) % (self.tokens - 4)
            )
        return [token for token in written if token > UNK]


@promise(
    "Outside training, every pair comes once, whole and in order, in batches of `batch_size`. "
    "`source` is the English ids, and `labels` is the Chinese ids and `EOS`. Each label stands at "
    "the cell where `decoder_input` has the token before it, which for the first is `BOS`."
)
def _pairs_arrive_whole(parts: Any, rng: Random) -> None:
    pairs = _pairs(parts, rng)
    pairs[4:6] = [([], pairs[4][1]), (pairs[5][0], [])]
    batches = list(_loader(parts, pairs, 10))
    sizes = [len(batch["source"]) for batch in batches]
    require(sizes == [10, 10, 1], f"21 pairs at batch size 10 came in batches of {sizes}.")
    differing = sum(got != _wanted(pair) for got, pair in zip(_epoch(batches), pairs))
    require(not differing, f"{differing} of 21 pairs did not arrive like that.")


@promise(
    "In training, every epoch has a new order, and holds just the pairs that have 1 to 12 tokens "
    "in each language. The rest is as above, and the two lists stay as they were."
)
def _training_is_mixed_and_filtered(parts: Any, rng: Random) -> None:
    pairs = _pairs(parts, rng)
    fitting = Counter(_wanted(pair) for pair in pairs if max(map(len, pair)) <= MAX_TOKENS)
    pairs[3:8] = [([], pairs[1][1]), *pairs[3:8], (pairs[1][0], [])]
    texts = _texts(parts, pairs)
    loader = parts.make_loader(*texts, 8, True)
    batches = list(loader)
    epochs = [tuple(_epoch(one)) for one in (batches, loader, loader)]
    for epoch in epochs:
        missing = (fitting - Counter(epoch)).total()
        require(not missing, f"{missing} of 18 such pairs did not arrive like that.")
        require(len(epoch) == 18, f"an epoch of 18 such pairs had {len(epoch)} rows.")
    sizes = [len(batch["source"]) for batch in batches]
    require(sizes == [8, 8, 2], f"18 such pairs at batch size 8 came in batches of {sizes}.")
    require(len(set(epochs)) == 3, "two epochs had the same order.")
    require(texts == _texts(parts, pairs), "the lists had changed afterwards.")


@torch.no_grad()
def _scores(model: Any, batch: Any) -> torch.Tensor:
    """Wherever there is a label, row after row."""
    return model(batch["source"], batch["decoder_input"])[batch["labels"] != PAD]


def _alone(pair: Pair) -> dict[str, torch.Tensor]:
    """A batch with no padding at all."""
    fields = zip(("source", "decoder_input", "labels"), _wanted(pair))
    return {key: torch.tensor([ids]) for key, ids in fields}


@promise(
    "The scores at a cell depend on the English words and their order, and on the Chinese up to "
    "and including that cell. They do not depend on the Chinese after it."
)
def _scores_use_what_is_known(parts: Any, rng: Random) -> None:
    source, target = _pairs(parts, rng)[2]
    model = parts.Translator().eval()
    before = _scores(model, _alone((source, target)))

    def moves(pair: Pair) -> list[bool]:
        return ((_scores(model, _alone(pair)) - before).abs().amax(1) > 2e-5).tolist()

    for changed in (source[-1:] + source[1:], source[:-1] + source[:1], [*source, UNK]):
        require(any(moves((changed, target))), "another English word made no difference.")
    require(any(moves((source[::-1], target))), "English read backwards scored the same.")
    for cell in (1, 12):
        moved = moves((source, [*target[: cell - 1], target[5], *target[cell:]]))
        require(not any(moved[:cell]), "a new Chinese token moved the scores before it.")
        require(moved[cell], "a new Chinese token made no difference at its own cell.")
        require(any(moved[-4:]), "a new start of the Chinese made no difference at the end.")


@promise(
    "The model takes a batch at once, not row by row, and adds no padding of its own. A pair gets "
    "the same scores in any batch, and with any amount of padding."
)
def _scores_are_the_pairs_own(parts: Any, rng: Random) -> None:
    pairs, model = _pairs(parts, rng), parts.Translator().eval()
    pairs = [pairs[i] for i in (1, 2, 9, 10)]
    widths: list[int] = []  # one for each call of a layer

    def note(layer: torch.nn.Module, inputs: Any) -> None:
        keys = inputs[1:2] if isinstance(layer, torch.nn.MultiheadAttention) else ()
        widths.append(max(keys[0].shape[:-1]) if keys else 0)

    for layer in model.modules():
        layer.register_forward_pre_hook(note)
    (batch,) = _loader(parts, pairs, 4)
    together, calls_for_four = _scores(model, batch), len(widths)
    alone, calls_for_one = [], 0
    for source, target in pairs:
        widths.clear()
        alone.append(_scores(model, _alone((source, target))))
        calls_for_one = max(calls_for_one, len(widths))
        widest, tokens = max(widths, default=0), max(len(source), len(target) + 1)
        require(widest <= tokens, f"a layer read {widest} cells for {tokens} tokens.")
    gap = float((together - torch.cat(alone)).abs().max())
    seen = f"a score moved by {gap:.2g} between a batch of 4 and a pair alone, with no padding."
    require(gap < 1e-4, seen)
    require(calls_for_four <= calls_for_one, "4 rows took more calls of the layers than 1 row.")


@promise(
    "`perplexity` hands the model the loader's batches. It gives e to the power of the mean loss "
    "over all labels, at any batch size."
)
def _perplexity_is_per_label(parts: Any, rng: Random) -> None:
    pairs, model = _pairs(parts, rng)[1:12], _StandIn(len(parts.TOKENS))
    # The stand-in knows where these end, so that batches differ in their loss.
    pairs[:4] = [(source[:1], target[:1]) for source, target in pairs[:4]]
    losses = []
    for pair in pairs:
        batch = _alone(pair)
        each = F.cross_entropy(_scores(model, batch), batch["labels"][0], reduction="none")
        losses += each.tolist()
    wanted = math.exp(sum(losses) / len(losses))
    for size in (1, 4):
        got = float(parts.perplexity(model, _loader(parts, pairs, size)))
        seen = f"a model with a perplexity of {wanted:.1f} was given {got:.1f}."
        require(math.isclose(got, wanted, rel_tol=1e-4), seen)
    require(4 in model.sizes, "batches of 4 did not reach the model whole.")


@promise(
    "`translate` takes its sentences as one batch. For each, in order, it gives the tokens that "
    "the model writes after `BOS`, joined up and without special tokens. The model takes its best "
    "token each time, until that is `EOS` or it has written 20."
)
def _translations_are_greedy(parts: Any, rng: Random) -> None:
    model, pairs = _StandIn(len(parts.TOKENS)), _pairs(parts, rng)
    english, wanted = _texts(parts, [(source, model.write(source)) for source, _ in pairs])
    got = list(parts.translate(model, english))
    require(len(got) == 21, f"21 sentences got {len(got)} translations.")
    differing = sum(one != other for one, other in zip(got, wanted))
    require(not differing, f"{differing} of 21 sentences got another translation than the model's.")
    require(21 in model.sizes, "21 sentences did not reach the model as one batch.")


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
    words="Of the training sentences, {faulty:.0%} came out right, against {healthy:.0%}.",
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
    words="The service and the nightly job disagreed on {faulty} of 30 sentences.",
)
RUNS_ON = Symptom(
    report="The training loss falls almost to zero, and the translations begin well. Yet many of "
    "them go on where the sentence should end.",
    cell="""
torch.manual_seed(0)
model = train(Translator(), make_loader(ENGLISH, CHINESE, 64, training=True), epochs=50)
written = translate(model, [english for english, _ in short])
print(*written[:3], sep="\\n")
too_long = sum(len(got) > len(chinese) for got, (_, chinese) in zip(written, short))
print(f"{too_long} of {len(short)} translations are too long")
""",
    figure="too_long",
    words="Of the 28 translations, {faulty} were too long.",
)

FAULTS = [
    Fault(
        name="decoder-reads-its-label",
        kind="shared-state",
        lesson="10",
        edit={"shifted = ids.clone()": "shifted = ids.detach()"},
        symptom=NOT_LEARNT,
        shows=0.0,
        experiment="Score the trained model on pairs whose English you have shuffled. Does the "
        "perplexity mind?",
        stage="The model is sound. Print one row's labels as soon as they are made, and again as "
        "they come out of the loader.",
        cause="`detach` makes no copy, so shifting the decoder's inputs shifted the labels too. "
        "The two were equal, and each cell only had to repeat its input.",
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
        shows=0.07,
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
        shows=28,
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
        shows=26,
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
        shows=22,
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
        name="eos-after-the-padding",
        kind="special-tokens",
        lesson="10",
        edit={
            "pad([[*ids, EOS] for _, ids in examples])": (
                "F.pad(pad([ids for _, ids in examples]), (0, 1), value=EOS)"
            )
        },
        symptom=RUNS_ON,
        shows=24,
        experiment="List the sentences whose translations end where they should. What do they "
        "have in common?",
        stage="Decoding is sound. In a batch, find the cell at which a short pair is taught to "
        "stop. What does the decoder read there?",
        cause="`EOS` was added to the padded batch as one last column. Only the longest rows had "
        "it right after their last token, and the others had it after their padding.",
        cost="A short sentence is never taught to stop after its last token. A test with one pair "
        "passes, since that has no padding.",
        source="https://github.com/facebookresearch/fairseq/issues/4242",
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
        _scores_use_what_is_known,
        _scores_are_the_pairs_own,
        _perplexity_is_per_label,
        _translations_are_greedy,
    ],
    faults=FAULTS,
    pairs=[
        ("sides-filtered-apart", "decoder-attends-to-padding"),
        ("decoder-sees-the-future", "kept-after-eos"),
    ],
)

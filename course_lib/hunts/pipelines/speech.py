"""Speech recognition, with a strided front end, the CTC loss and greedy decoding."""

from collections import Counter
from random import Random
from typing import Any

import torch
import torch.nn.functional as F

from course_lib.hunts.parts import Fault, Pipeline, Symptom, promise, require

STATEMENT = """
This pipeline learns to spell 28 spoken numbers by heart, which is the first test of any speech
recogniser. A clip is a dict with a waveform `audio` and its `text`. A letter's id is its index in
`ALPHABET`, and the blank's id is `BLANK`, which comes after them.

- `make_loader(clips, batch_size, training)` gives batches with `features` `[B, T, 32]`, `lengths`,
  `targets` `[B, S]` and `target_lengths`. Padding comes last in a row.
- `Recogniser()` takes `features` and `lengths`. It gives a score for each id in each output frame,
  `[B, frames, ids]`, and each row's number of real output frames. The others may hold anything.
- `compute_loss(model, batch)` gives the loss, and `transcribe(model, clips, batch_size)` gives
  texts.
"""

SET_UP = """
from itertools import groupby

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

from course_lib import data

waveforms, transcripts, _ = data.spoken_numbers()
all_clips = [{"audio": audio, "text": text} for audio, text in zip(waveforms, transcripts)]
ALPHABET = "efghilnorstuvwxyz"
BLANK = len(ALPHABET)


def train(model, loader, compute_loss, epochs):
    \"\"\"Gives the last batch's loss.\"\"\"
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005, betas=(0.9, 0.95))
    for _ in range(epochs):
        for batch in loader:
            loss = compute_loss(model, batch)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    return loss.item()
"""

CODE = """
N_FFT, HOP, BANDS, STRIDE = 256, 160, 32, 2


def log_spectrogram(audio):
    spectrum = torch.stft(audio, N_FFT, HOP, window=torch.hann_window(N_FFT), return_complex=True)
    return (F.adaptive_avg_pool1d(spectrum.abs().T, BANDS) + 0.01).log()


def standardise(features):
    return (features - features.mean()) / features.std()


def prepare(clip):
    ids = torch.tensor([ALPHABET.index(letter) for letter in clip["text"]])
    return standardise(log_spectrogram(clip["audio"])), ids


def collate(samples):
    features, targets = zip(*samples)
    return {
        "features": pad_sequence(features, batch_first=True),
        "lengths": torch.tensor([len(frames) for frames in features]),
        "targets": pad_sequence(targets, batch_first=True),
        "target_lengths": torch.tensor([len(ids) for ids in targets]),
    }


def make_loader(clips, batch_size, training):
    samples = [prepare(clip) for clip in clips]
    return DataLoader(samples, batch_size, shuffle=training, collate_fn=collate)


class Recogniser(nn.Module):
    def __init__(self):
        super().__init__()
        self.subsample = nn.Conv1d(BANDS, 96, kernel_size=15, stride=STRIDE, padding=7)
        self.head = nn.Sequential(nn.LayerNorm(96), nn.ReLU(), nn.Linear(96, len(ALPHABET) + 1))

    def forward(self, features, lengths):
        hidden = self.subsample(features.transpose(1, 2)).transpose(1, 2)
        return self.head(hidden), (lengths - 1) // STRIDE + 1


def compute_loss(model, batch):
    scores, lengths = model(batch["features"], batch["lengths"])
    criterion = nn.CTCLoss(blank=BLANK, zero_infinity=True)
    scores = scores.log_softmax(dim=-1).transpose(0, 1)
    return criterion(scores, batch["targets"], lengths, batch["target_lengths"])


def decode(ids):
    return "".join(ALPHABET[i] for i, _ in groupby(ids) if i != BLANK)


@torch.no_grad()
def transcribe(model, clips, batch_size):
    texts = []
    for batch in make_loader(clips, batch_size, training=False):
        scores, lengths = model(batch["features"], batch["lengths"])
        texts += [decode(ids[:n]) for ids, n in zip(scores.argmax(dim=-1).tolist(), lengths)]
    return texts
"""

ALPHABET, BLANK, HOP = "efghilnorstuvwxyz", 17, 160
Clip = dict[str, Any]


def _clips(rng: Random, count: int) -> list[Clip]:
    """Noise of mixed loudness. No two are equally long, and the first is the shortest.

    Every text has the letter with id 0, and a double letter.
    """
    noise = torch.Generator().manual_seed(rng.getrandbits(32))
    clips = []
    for frames in [17, *rng.sample(range(18, 70), count - 1)]:
        audio = torch.randn((frames - 1) * HOP + rng.randrange(HOP), generator=noise)
        letters = ["e", 2 * rng.choice(ALPHABET), *rng.sample(ALPHABET, rng.randint(0, 2))]
        text = "".join(rng.sample(letters, len(letters)))
        clips.append({"audio": audio * rng.uniform(0.02, 0.3), "text": text})
    return clips


def _frames(clip: Clip) -> int:
    return len(clip["audio"]) // HOP + 1


def _ids(clip: Clip) -> list[int]:
    return [ALPHABET.index(letter) for letter in clip["text"]]


def _rows(batch: Any) -> list[tuple[int, list[int]]]:
    """Each row's number of frames, by which its clip is known, and its ids."""
    fields = zip(batch["lengths"], batch["targets"], batch["target_lengths"])
    return [(int(length), ids[:count].tolist()) for length, ids, count in fields]


def _alone(parts: Any, clips: list[Clip]) -> dict[int, Any]:
    """Each clip's batch of one, by its number of frames."""
    return {int(batch["lengths"][0]): batch for batch in parts.make_loader(clips, 1, False)}


def _scores(model: Any, batch: Any) -> list[torch.Tensor]:
    scores, lengths = model(batch["features"], batch["lengths"])
    return [row[:length] for row, length in zip(scores, lengths)]


def _with_a_quiet_end(clip: Clip, rises: bool) -> Clip:
    audio = clip["audio"].clone()
    audio[slice(6 * HOP) if rises else slice(-6 * HOP, None)] *= 0.01
    return clip | {"audio": audio}


def _rises(values: torch.Tensor, span: int) -> bool:
    return bool(values[:span].mean() < values[-span:].mean())


class _StandIn(torch.nn.Module):
    """Stands in for a trained model. It spells each clip's text, and a letter in the padding.

    It knows a clip by its length and by which of its ends is quiet. It is very sure of itself, and
    its scores are log-probabilities, which serve as logits too.
    """

    def __init__(self, clips: list[Clip]) -> None:
        super().__init__()
        self.confidence = torch.nn.Parameter(torch.tensor(40.0), requires_grad=False)
        self.batch_sizes: list[int] = []
        self.picks = {}
        for clip in clips:
            picks: list[int] = []
            for place, letter in enumerate(_ids(clip)):
                picks += [BLANK, letter] if place % 2 or picks[-1:] == [letter] else [letter]
            # The first letter is drawn out, so that the last one falls on the last real frame.
            drawn_out = (picks[:1] or [BLANK]) * ((_frames(clip) + 1) // 2 - len(picks))
            self.picks[_frames(clip), _rises(clip["audio"].abs(), 3 * HOP)] = drawn_out + picks

    def forward(self, features: torch.Tensor, lengths: torch.Tensor) -> Any:
        self.batch_sizes.append(len(features))
        rows = [self.picks[n, _rises(row[:n], 3)] for row, n in zip(features, lengths.tolist())]
        width = (features.shape[1] + 1) // 2
        padded = [row + [(row[-1] + 1) % BLANK] * (width - len(row)) for row in rows]
        scores = self.confidence * F.one_hot(torch.tensor(padded), BLANK + 1)
        return scores.log_softmax(dim=-1), (lengths + 1) // 2


@promise(
    "An epoch holds every clip once, in batches of `batch_size`. Only the last may be shorter. In "
    "training, every epoch mixes the clips anew."
)
def _every_clip_once(parts: Any, rng: Random) -> None:
    clips = _clips(rng, 12)
    clips.append(clips[0])
    for training in (False, True):
        loader = parts.make_loader(clips, 5, training)
        sizes = [len(batch["features"]) for batch in loader]
        require(sizes == [5, 5, 3], f"13 clips at batch size 5 came in batches of {sizes}.")
    firsts = {frozenset(next(iter(loader))["lengths"].tolist()) for _ in range(4)}
    require(len(firsts) > 1, "four training epochs began with the same batch.")


@promise(
    "A row holds one whole clip, as `len(audio) // 160 + 1` frames, and the ids of its text. Taken "
    "together, the numbers in those frames have a mean of 0 and a standard deviation of 1."
)
def _clips_arrive_whole(parts: Any, rng: Random) -> None:
    clips = _clips(rng, 8)
    clips.append({"audio": clips[0]["audio"].repeat(25), "text": "seventeen" * 8})
    for training in (False, True):
        batches = list(parts.make_loader(clips, 5, training))
        rows = [row for batch in batches for row in _rows(batch)]
        missing = sum((_frames(clip), _ids(clip)) not in rows for clip in clips)
        require(not missing, f"{missing} of 9 clips had no row with their length and their ids.")
        for batch in batches:
            for features, length in zip(batch["features"], batch["lengths"]):
                std, mean = torch.std_mean(features[:length])
                seen = f"a clip had a mean of {mean:.2f} and a standard deviation of {std:.2f}."
                require(abs(mean) < 0.01 and abs(std - 1) < 0.01, seen)


@promise(
    "A clip gets half as many output frames as it has frames, rounded up. In training as in "
    "evaluation, its scores depend on its sound, and not on the rest of its batch or the amount of "
    "padding. The model takes a batch as a whole, not a row at a time, and adds no padding of "
    "its own beyond a convolution's few frames."
)
def _scores_are_the_clips_own(parts: Any, rng: Random) -> None:
    clips, model = _clips(rng, 4), parts.Recogniser().eval().requires_grad_(False)
    (batch,), alone = parts.make_loader(clips, 4, False), _alone(parts, clips)
    lengths = batch["lengths"].tolist()
    own = {length: _scores(model, alone[length])[0] for length in lengths}
    for training in (False, True):
        for length, scores in zip(lengths, _scores(model.train(training), batch)):
            for count in (len(scores), len(own[length])):
                require(count == (length + 1) // 2, f"{length} frames gave {count} output frames.")
            gap = float((scores - own[length]).abs().max())
            seen = f"a score moved by {gap:.2g} between a batch of 4 and a batch of 1"
            require(gap < 1e-3, f"{seen} in training mode." if training else f"{seen}.")
    model.eval()
    shortest = min(lengths)
    row = batch["features"][lengths.index(shortest)]
    own_scores = _scores(model, alone[shortest])[0]
    # More padding is more of the loader's own, whatever its value is.
    for frames in (row[:shortest], torch.cat([row, row[-1:].expand(400, -1)])):
        (scores,) = _scores(model, {"features": frames[None], "lengths": torch.tensor([shortest])})
        gap = float((scores - own_scores).abs().max())
        require(gap < 1e-3, f"a score moved by {gap:.2g} when only the amount of padding changed.")
    (count,) = map(len, _scores(model, {"features": frames[None], "lengths": torch.tensor([400])}))
    require(count == 200, f"400 frames gave {count} output frames.")
    (backwards,) = parts.make_loader([clips[0] | {"audio": clips[0]["audio"].flip(0)}], 1, False)
    is_same = torch.equal(_scores(model, backwards)[0], own_scores)
    require(not is_same, "a clip played backwards got the same scores.")
    calls: Counter[torch.nn.Module] = Counter()
    for layer in model.children():
        layer.register_forward_pre_hook(lambda layer, _: calls.update([layer]))
    widths: list[int] = []
    for layer in model.modules():
        if isinstance(layer, torch.nn.Conv1d):
            layer.register_forward_pre_hook(lambda _, inputs: widths.append(inputs[0].size(-1)))
    _scores(model, batch)
    widest, given = max(widths, default=0), batch["features"].size(1)
    require(widest <= given + 16, f"a layer read {widest} frames for a batch of {given}.")
    require(min(calls.values(), default=0) < 4, "every layer ran 4 times for one batch of 4.")


@promise(
    "A clip's loss is minus the log of the chance that its real output frames spell its text, by "
    "CTC's rules, divided by its number of letters. The chances are the softmax of the scores. A "
    "batch's loss is the mean over its clips, from one call of the model."
)
def _loss_is_ctc(parts: Any, rng: Random) -> None:
    clips = [_with_a_quiet_end(clip, True) for clip in _clips(rng, 5)]
    (batch,) = parts.make_loader(clips, 5, False)
    sure_and_wrong = _StandIn([clip | {"text": "two"} for clip in clips])
    for model in (parts.Recogniser().eval().requires_grad_(False), sure_and_wrong):
        ctc = torch.nn.CTCLoss(blank=BLANK)
        losses = [
            ctc(row.log_softmax(-1), torch.tensor(ids), (len(row),), (len(ids),))
            for row, (_, ids) in zip(_scores(model, batch), _rows(batch))
        ]
        sure_and_wrong.batch_sizes.clear()
        wanted, got = float(torch.stack(losses).mean()), float(parts.compute_loss(model, batch))
        require(abs(got - wanted) < 1e-4 * wanted, f"a loss of {wanted:.3f} came as {got:.3f}.")
    sizes = sure_and_wrong.batch_sizes
    require(sizes == [5], f"a batch of 5 reached the model in batches of {sizes}.")


@promise(
    "`transcribe` runs any model on batches of `batch_size`, and gives a text for each clip, in "
    "the order of the clips. It is what the best-scoring ids of the real output frames spell, by "
    "CTC's rules: a run of one id counts once, and then the blanks are dropped."
)
def _texts_are_in_order(parts: Any, rng: Random) -> None:
    clips = [_with_a_quiet_end(clip, True) for clip in _clips(rng, 6)]
    # Ties: equally many frames, once with the shorter waveform first and once with the longer.
    ties = [(0, 71, 5, "noon"), (1, 71, 90, "six"), (4, 72, 90, "eve"), (5, 72, 5, "")]
    for place, frames, extra, text in ties:
        audio = clips[-1]["audio"][6 * HOP :].repeat(8)[: (frames - 1) * HOP + extra]
        clips.insert(place, _with_a_quiet_end({"audio": audio, "text": text}, extra == 5))
    clips.append(clips[-1])
    model = _StandIn(clips)
    mislabelled = [clip | {"text": "one"} for clip in clips]  # so that only the model knows
    got = list(parts.transcribe(model, mislabelled, 4))
    require(len(got) == 11, f"11 clips got {len(got)} texts.")
    differing = sum(text != clip["text"] for text, clip in zip(got, clips))
    require(not differing, f"{differing} of 11 clips got another text than the model spelt.")
    sizes = model.batch_sizes
    require(sorted(sizes) == [3, 4, 4], f"11 clips at batch size 4 reached the model as {sizes}.")


MISSPELT = Symptom(
    report="Any recogniser should be able to learn 28 clips by heart, give or take one. Ours "
    "keeps getting some of them wrong.",
    cell="""
torch.manual_seed(0)
model = Recogniser()
train(model, make_loader(all_clips, 14, training=True), compute_loss, epochs=70)
texts = transcribe(model, all_clips, batch_size=1)
wrong = sum(text != clip["text"] for text, clip in zip(texts, all_clips))
print(f"{wrong} of {len(all_clips)} clips are transcribed wrongly")
""",
    figure="wrong",
    words="It transcribed {faulty} clips wrongly, out of 28.",
)
SERVED_DIFFERENTLY = Symptom(
    report="The phone line transcribes one clip at a time, and the archive job takes them all at "
    "once. They use the same weights, yet their transcripts differ.",
    cell="""
torch.manual_seed(0)
model = Recogniser()
train(model, make_loader(all_clips, 14, training=True), compute_loss, epochs=70)
live = transcribe(model, all_clips, batch_size=1)
archive = transcribe(model, all_clips, batch_size=28)
disagreements = sum(one != other for one, other in zip(live, archive))
print(f"they disagree on {disagreements} of {len(all_clips)} clips")
""",
    figure="disagreements",
    words="The phone line and the archive job disagreed on {faulty} clips, out of 28.",
)
RELEASE_TEST_FAILS = Symptom(
    report="Before each release, a quick test with untrained weights makes sure that batching "
    "changes no transcript. It fails. A trained model often gets through it.",
    cell="""
torch.manual_seed(0)
changed = 0
for model in [Recogniser() for _ in range(5)]:
    pairs = zip(transcribe(model, all_clips, 1), transcribe(model, all_clips, 28))
    changed += sum(alone != batched for alone, batched in pairs)
print(f"batching changed {changed} of {5 * len(all_clips)} transcripts")
""",
    figure="changed",
    words="Batching changed {faulty} of the 140 transcripts.",
)
LOSS_TOO_GOOD = Symptom(
    report="A model like ours should start with a loss of about 10. Before any training, ours is "
    "already lower than a trained model's. We would like to believe it.",
    cell="""
torch.manual_seed(0)
(batch,) = make_loader(all_clips, 28, training=False)
loss = torch.stack([compute_loss(Recogniser(), batch) for _ in range(10)]).mean().item()
print(f"mean loss of ten untrained models: {loss:.1f}")
""",
    figure="loss",
    healthy=10.1,
    words="An untrained model's loss was {faulty}, against {healthy}.",
)

FAULTS = [
    Fault(
        name="normalised-over-time",
        kind="mask",
        lesson="12",
        edit={
            "        self.head = nn.Sequential(nn.LayerNorm(96), ": (
                "        self.norm = nn.GroupNorm(32, 96)\n        self.head = nn.Sequential("
            ),
            "self.subsample(features.transpose(1, 2))": (
                "self.norm(self.subsample(features.transpose(1, 2)))"
            ),
        },
        symptom=RELEASE_TEST_FAILS,
        shows=101,
        experiment="Score one short clip alone. Then add frames of padding to it by hand, and "
        "leave its length as it is.",
        stage="A clip's features are the same both ways. Compare its real frames after each layer.",
        cause="`GroupNorm` never mixes the rows of a batch, but it takes its mean and variance "
        "over all of a row's frames, the padded ones too.",
        cost="Every real frame is shifted and scaled by how much padding its row has. Padding to "
        "a fixed width only makes that the same each time.",
        source="https://github.com/pytorch/pytorch/issues/81985",
    ),
    Fault(
        name="padding-decoded",
        kind="mask",
        lesson="13",
        edit={
            '        scores, lengths = model(batch["features"], batch["lengths"])\n'
            "        texts += [decode(ids[:n]) for ids, n in zip(scores.argmax(dim=-1).tolist(), "
            "lengths)]\n": (
                '        scores = model(batch["features"], batch["lengths"])[0]\n'
                "        texts += [decode(ids) for ids in scores.argmax(dim=-1).tolist()]\n"
            )
        },
        symptom=RELEASE_TEST_FAILS,
        shows=86,
        experiment="Print both transcripts of each clip. Where in a word do they differ, and "
        "which clips are spared?",
        stage="A clip's scores are the same both ways. Follow them from there to its text.",
        cause="Every output frame of a row was decoded, the padded ones too.",
        cost="The loss never looks at those frames, so the model has no reason to put blanks "
        "there. With one seed it does so by luck, and with the next, most words gain letters.",
        source="https://github.com/parlance/ctcdecode/issues/54",
    ),
    Fault(
        name="standardised-as-a-batch",
        kind="pad-value",
        lesson="12",
        edit={
            'standardise(log_spectrogram(clip["audio"])), ids': (
                'log_spectrogram(clip["audio"]), ids'
            ),
            "pad_sequence(features, batch_first=True)": (
                "standardise(pad_sequence(features, batch_first=True))"
            ),
        },
        symptom=SERVED_DIFFERENTLY,
        shows=23,
        experiment="Take one short clip, alone and then beside a long one. Compare its scores, "
        "and then its features.",
        stage="The features differ before the model sees them. Which step sees more than one clip?",
        cause="The mean and the standard deviation were taken over the padded batch, so the "
        "padding and the other clips went into them.",
        cost="The model learns on features that a clip never has when it comes alone.",
        source="https://github.com/facebookresearch/fairseq/issues/5609",
    ),
    Fault(
        name="lengths-reduced-twice",
        kind="lengths",
        lesson="13",
        edit={'batch["targets"], lengths,': 'batch["targets"], lengths // STRIDE,'},
        symptom=MISSPELT,
        shows=28,
        experiment="Print the best id in each frame of a few clips. In which frames has the "
        "model learnt to spell?",
        stage="The batches are right. Print every argument that the loss is given, with its shape.",
        cause="The model had already turned the lengths into output frames, and the loss divided "
        "them by the stride again.",
        cost="The loss sees only the first half of each clip. The model squeezes the word into "
        "that, and writes what it likes in the rest.",
        source="https://github.com/openspeech-team/openspeech/issues/76",
    ),
    Fault(
        name="logits-for-log-probabilities",
        kind="loss",
        lesson="13",
        edit={"scores.log_softmax(dim=-1).transpose(0, 1)": "scores.transpose(0, 1)"},
        symptom=LOSS_TOO_GOOD,
        shows=-3.6,
        experiment="Add 5 to every score. That changes no chance, so it should not change the "
        "loss. Does it?",
        stage="Read what `nn.CTCLoss` expects of each argument, and compare what it is given.",
        cause="The CTC loss takes log-probabilities and was given logits. Unlike "
        "`cross_entropy`, it does not normalise them itself.",
        cost="The loss can be negative, so it does not say how good the model is, and runs cannot "
        "be compared by it.",
        source="https://github.com/gwx314/STARS/issues/9",
    ),
    Fault(
        name="default-blank",
        kind="special-tokens",
        lesson="13",
        edit={"nn.CTCLoss(blank=BLANK, zero_infinity": "nn.CTCLoss(zero_infinity"},
        symptom=MISSPELT,
        shows=26,
        experiment="Print a few transcripts. Then count how often each id is the best in a frame.",
        stage="The targets and the decoder agree on what each id means. Who else has to?",
        cause='The loss took id 0 for the blank, as it does by default. Here id 0 is "e".',
        cost='The model learns to fill its pauses with "e", and never writes the real blank.',
        source="https://github.com/SeanNaren/deepspeech.pytorch/pull/603",
    ),
    Fault(
        name="sorted-in-the-collator",
        kind="order",
        lesson="11",
        edit={"zip(*samples)": "zip(*sorted(samples, key=lambda sample: -len(sample[0])))"},
        symptom=SERVED_DIFFERENTLY,
        shows=28,
        experiment="Print both lists of transcripts beside the true texts. Are the wrong ones "
        "misspelt?",
        stage="The model and the decoder are sound. Follow one clip from the list to its row.",
        cause="The collator sorted each batch by length, as code for packed RNNs often does, and "
        "nothing put the texts back in order.",
        cost="Training is unharmed, because the targets move with their clips. Transcripts are "
        "filed under other clips.",
        source="",
    ),
]

PIPELINE = Pipeline(
    title="Which number was said?",
    lesson="13",
    statement=STATEMENT,
    set_up=SET_UP,
    code=CODE,
    parts=("make_loader", "Recogniser", "compute_loss", "transcribe"),
    promises=[
        _every_clip_once,
        _clips_arrive_whole,
        _scores_are_the_clips_own,
        _loss_is_ctc,
        _texts_are_in_order,
    ],
    faults=FAULTS,
    pairs=[
        ("lengths-reduced-twice", "padding-decoded"),
        ("normalised-over-time", "default-blank"),
    ],
)

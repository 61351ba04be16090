"""Forecasting series of unequal length, in plain torch."""

from copy import deepcopy
from math import dist, isclose, sqrt
from random import Random
from statistics import fmean
from textwrap import shorten
from typing import Any, NamedTuple

import torch
from torch.nn.functional import pad

from course_lib.hunts.parts import Fault, Pipeline, Symptom, promise, require

STATEMENT = """
This pipeline hears the start of a spoken number, and forecasts how loud the rest will be. The
series are derived from the bundled recordings. A recording is a dict of two lists: `loudness`, in
decibels for each frame of 10 ms, and `letters`, how often the word has each of eight letters.

A **window** is a recording cut after `now` frames, with at least one frame on each side. Its `past`
is the last 12 frames before the cut, and its `future` is the first 24 after it. Near an end of the
recording there are fewer. Its `extras` are nine numbers: `now / 25`, and then the `letters`.

- `make_loaders(recordings, batch_size)` gives a training loader and a validation loader. A batch
  has a row for each window in `past`, `future` and `extras`. The first two are padded at the end,
  and `past_mask` and `future_mask` are True on their real frames.
- `Forecaster()` takes `past`, `past_mask` and `extras`, and gives 24 frames for each window.
- `loss_fn(forecast, batch)` is the training loss, and `evaluate(model, loader)` gives the error.
"""

SET_UP = """
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset, default_collate

from course_lib import data

recordings = []
for waveform, word in zip(*data.spoken_numbers()[:2]):
    power = waveform.unfold(0, 80, 80).square().mean(1)
    decibels = 10 * torch.log10(power + 1e-6)
    letters = [word.count(letter) for letter in "efinostv"]
    recordings.append({"loudness": decibels.tolist(), "letters": letters})


def run_model(model, batch):
    return model(batch["past"], batch["past_mask"], batch["extras"])


def train(model, loader, loss_fn, epochs):
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(epochs):
        for batch in loader:
            optimizer.zero_grad()
            loss_fn(run_model(model, batch), batch).backward()
            optimizer.step()
    return model.eval()
"""

CODE = """
CONTEXT, HORIZON = 12, 24


class WindowSet(Dataset):
    def __init__(self, recordings, mean, std):
        self.curves = [torch.tensor(recording["loudness"]) for recording in recordings]
        self.letters = [recording["letters"] for recording in recordings]
        self.cuts = [(i, now) for i, row in enumerate(self.curves) for now in range(1, len(row))]
        self.mean, self.std = mean, std

    def __len__(self):
        return len(self.cuts)

    def __getitem__(self, index):
        i, now = self.cuts[index]
        curve = (self.curves[i] - self.mean) / self.std
        past, future = curve[max(now - CONTEXT, 0) : now], curve[now : now + HORIZON]
        return past, future, [now / 25, *self.letters[i]]


def pad(rows):
    lengths = torch.tensor([len(row) for row in rows])
    mask = torch.arange(lengths.max()) < lengths[:, None]
    padded = torch.full(mask.shape, 0.0)
    for number, row in enumerate(rows):
        padded[number, : len(row)] = row
    return padded, mask


def collate(samples):
    pasts, futures, extras = zip(*samples)
    batch = {"extras": torch.stack(default_collate(extras), dim=1).float()}
    batch["past"], batch["past_mask"] = pad(pasts)
    batch["future"], batch["future_mask"] = pad(futures)
    return batch


def mean_and_std(recordings):
    frames = torch.tensor([frame for recording in recordings for frame in recording["loudness"]])
    return frames.mean(), frames.std()


def make_loaders(recordings, batch_size):
    split = len(recordings) * 3 // 4
    train_set = WindowSet(recordings[:split], *mean_and_std(recordings[:split]))
    valid_set = WindowSet(recordings[split:], *mean_and_std(recordings[:split]))
    train_loader = DataLoader(train_set, batch_size, shuffle=True, collate_fn=collate)
    return train_loader, DataLoader(valid_set, batch_size, collate_fn=collate)


class Forecaster(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn = nn.RNN(2, 16, batch_first=True)
        self.head = nn.Sequential(nn.Linear(16 + 9, 64), nn.Tanh(), nn.Linear(64, HORIZON))

    def forward(self, past, past_mask, extras):
        states, _ = self.rnn(torch.stack([past, past_mask], dim=-1).float())
        latest = states[torch.arange(len(states)), past_mask.sum(1) - 1]
        return self.head(torch.cat([latest, extras], dim=1))


def loss_fn(forecast, batch):
    future, mask = batch["future"], batch["future_mask"]
    errors = (forecast[:, : future.shape[1]] - future) ** 2
    return (errors * mask).sum() / mask.sum()


@torch.no_grad()
def evaluate(model, loader):
    total = count = 0
    for batch in loader:
        frames = batch["future_mask"].sum().item()
        total += loss_fn(run_model(model, batch), batch).item() * frames
        count += frames
    return total / count
"""

CONTEXT, HORIZON, LETTERS = 12, 24, 8
VALIDATION_WINDOWS, MEAN = 37, -25.0
Recording = dict[str, list[Any]]


class _Window(NamedTuple):
    extras: list[float]
    past: list[float]
    future: list[float]


def _recordings(rng: Random) -> list[Recording]:
    """Eight, of which the last two are quieter. Some are too short to fill a past or a future."""
    lengths = [*rng.sample([2, 3, 9, 13, 21, 27], 6), *rng.sample([7, 32], 2)]
    curves = [
        [round(8 * rng.gauss(MEAN if number < 6 else -40, 9)) / 8 for _ in range(length)]
        for number, length in enumerate(lengths)
    ]
    # Eighths add up exactly, so a frame at the training mean is standardised to a real 0.
    for curve in curves:
        curve[1] = MEAN
    curves[0][0] -= sum(frame - MEAN for curve in curves[:6] for frame in curve)
    curves[6][3], curves[7][3] = 0.0, -120.0
    return [
        {"loudness": curve, "letters": [number, *rng.choices(range(3), k=LETTERS - 1)]}
        for number, curve in enumerate(curves)
    ]


def _windows(recordings: list[Recording], training: list[Recording], ddof: int) -> list[_Window]:
    frames = [frame for recording in training for frame in recording["loudness"]]
    std = dist(frames, [MEAN] * len(frames)) / sqrt(len(frames) - ddof)
    windows = []
    for recording in recordings:
        curve = [(frame - MEAN) / std for frame in recording["loudness"]]
        for now in range(1, len(curve)):
            extras = [now / 25, *recording["letters"]]
            windows.append(_Window(extras, curve[:now][-CONTEXT:], curve[now:][:HORIZON]))
    return windows


def _real_frames(batch: Any, field: str) -> list[list[float]]:
    masks = batch[f"{field}_mask"].bool().tolist()
    is_padded_last = all(mask == sorted(mask, reverse=True) for mask in masks)
    require(is_padded_last, f"a row of `{field}_mask` had a False before a True.")
    return [row[: sum(mask)] for row, mask in zip(batch[field].tolist(), masks)]


def _at_width(batch: Any, field: str, width: int) -> dict[str, Any]:
    """The batch with `field` cut to `width`, or padded to it with the batch's own pad value."""
    frames, mask = batch[field], batch[f"{field}_mask"]
    more, value = (0, width - mask.shape[1]), frames[~mask.bool()][0].item()
    return {**batch, field: pad(frames, more, value=value), f"{field}_mask": pad(mask, more)}


def _inputs(batch: Any, rows: list[int], width: int) -> dict[str, torch.Tensor]:
    """What the model takes for those rows. They are copies."""
    return {
        "past": batch["past"][rows, :width],
        "past_mask": batch["past_mask"][rows, :width],
        "extras": batch["extras"][rows],
    }


def _epoch(loader: Any) -> list[_Window]:
    return [
        _Window(*fields)
        for batch in loader
        for fields in zip(
            batch["extras"].tolist(), _real_frames(batch, "past"), _real_frames(batch, "future")
        )
    ]


def _is_close(got: list[float], wanted: list[float]) -> bool:
    """Loose enough for float32, and too tight for float16."""
    return len(got) == len(wanted) and dist(got, wanted) < 1e-4


def _count_differing(
    seen: list[_Window], wanted: list[Recording], training: list[Recording]
) -> int:
    """The deviation may divide by N - 1 or by N."""
    counts = []
    for ddof in (1, 0):
        windows = _windows(wanted, training, ddof)
        same = sum(all(map(_is_close, got, window)) for got, window in zip(seen, windows))
        counts.append(max(len(seen), len(windows)) - same)
    return min(counts)


def _forecast(model: Any, batch: Any) -> torch.Tensor:
    with torch.no_grad():
        return model(batch["past"], batch["past_mask"], batch["extras"])


def _mean_squared_error(forecasts: torch.Tensor, futures: list[list[float]]) -> float:
    rows = zip(forecasts.tolist(), futures)
    return fmean((guess - frame) ** 2 for row, future in rows for guess, frame in zip(row, future))


class _StandIn(torch.nn.Module):
    """Stands in for a trained model. It is further off at each step, so weights matter."""

    calls = 0

    def forward(self, past: torch.Tensor, past_mask: Any, extras: Any) -> torch.Tensor:
        self.calls += 1
        return torch.arange(float(HORIZON)).repeat(len(past), 1)


@promise(
    "The first three quarters of the recordings are for training, and the rest for validation. An "
    "epoch holds each of their windows once, in batches of `batch_size`. Only the last may be "
    "shorter."
)
def _every_window_once(parts: Any, rng: Random) -> None:
    # Two are alike, one has no window, and one is long.
    recordings: list[Recording] = [
        {"loudness": [MEAN + frame % 7 for frame in range(length)], "letters": [1] * LETTERS}
        for length in (1, 34, 34, rng.randrange(130, 140))
    ]
    for loader, some in zip(parts.make_loaders(recordings, 64), (recordings[:3], recordings[3:])):
        count = sum(len(recording["loudness"]) - 1 for recording in some)
        sizes = [len(batch["past"]) for batch in loader]
        seen = f"{count} windows at batch size 64 came in batches of {shorten(str(sizes), 40)}."
        require(sizes == [min(64, count - start) for start in range(0, count, 64)], seen)


@promise(
    "Validation windows come in order, by recording and then by `now`, with the `past`, `future` "
    "and `extras` described above. Loudness is standardised by the mean and the standard deviation "
    "of all the training frames. The recordings themselves stay as they were."
)
def _windows_arrive_whole(parts: Any, rng: Random) -> None:
    recordings = _recordings(rng)
    given = deepcopy(recordings)
    _, loader = parts.make_loaders(given, 18)
    for _ in range(2):
        differing = _count_differing(_epoch(loader), recordings[6:], recordings[:6])
        require(not differing, f"{differing} of 37 windows did not arrive like that.")
    require(given == recordings, "the recordings were not the same afterwards.")


@promise(
    "Training windows are made in the same way, and every epoch mixes them all in a new order."
)
def _training_is_shuffled(parts: Any, rng: Random) -> None:
    recordings = _recordings(rng)
    loader, _ = parts.make_loaders(recordings, 32)
    epochs, furthest = [_epoch(loader) for _ in range(2)], 0
    for epoch in epochs:
        places = sorted(range(len(epoch)), key=lambda place: epoch[place].extras[1::-1])
        in_order = [epoch[place] for place in places]
        differing = _count_differing(in_order, recordings[:6], recordings[:6])
        require(not differing, f"{differing} of 69 windows did not arrive like that.")
        furthest = max(furthest, *(abs(place - origin) for origin, place in enumerate(places)))
    batches = [[sorted(epoch[start : start + 32]) for start in (0, 32)] for epoch in epochs]
    require(all(batch not in batches[0] for batch in batches[1]), "two epochs shared a batch.")
    require(furthest >= 40, f"none of 69 windows moved further than {furthest} places.")


@promise(
    "A window's forecast depends on each of its `extras` and on all of its `past`. It does not "
    "depend on the rest of its batch, nor on how much padding it is given."
)
def _forecasts_are_the_windows_own(parts: Any, rng: Random) -> None:
    model = parts.Forecaster().eval()
    (batch,) = parts.make_loaders(_recordings(rng), VALIDATION_WINDOWS)[1]
    together, lengths = _forecast(model, batch), batch["past_mask"].bool().sum(1)
    shape = list(together.shape)
    require(shape == [VALIDATION_WINDOWS, HORIZON], f"37 windows got a forecast of shape {shape}.")
    for row in (0, 1, 5, 10, 18, 36):
        alone = _forecast(model, _inputs(batch, [row], int(lengths[row])))
        gap = float((together[row] - alone).abs().max())
        seen = f"a forecast moved by {gap:.2g} between a batch of 37 and an unpadded batch of 1."
        require(gap < 1e-4, seen)
    wider = _at_width(batch, "past", batch["past"].shape[1] + 5)
    gap = float((together - _forecast(model, wider)).abs().max())
    require(gap < 1e-4, f"a forecast moved by {gap:.2g} when its batch got more padding.")
    nudged = batch["past"] + 1e-6 * batch["past_mask"]
    gap = float((together - _forecast(model, {**batch, "past": nudged})).abs().max())
    require(gap < 1e-4, f"a forecast moved by {gap:.2g} when real frames moved by a millionth.")

    changes: list[tuple[str, int | slice, str]] = []
    changes += [("extras", number, f"`extras[{number}]`") for number in range(1 + LETTERS)]
    changes += [("past", -1, "its newest frame"), ("past", slice(6), "its six oldest frames")]
    full = [int(lengths.argmax())] * len(changes)
    plain, changed = (_inputs(batch, full, CONTEXT) for _ in range(2))
    for row, (field, where, _) in enumerate(changes):
        changed[field][row, where] += 1
    moved = (_forecast(model, plain) != _forecast(model, changed)).any(1)
    for has_moved, (_, _, words) in zip(moved, changes):
        require(has_moved, f"a forecast stayed the same when {words} changed.")


@promise(
    "`loss_fn` gives the mean squared error over all the real frames of the batch's futures, "
    "however much padding they have."
)
def _loss_is_the_mean(parts: Any, rng: Random) -> None:
    recordings = _recordings(rng)
    shorter = [{**recording, "loudness": recording["loudness"][:7]} for recording in recordings]
    (whole,), (short,) = (parts.make_loaders(some, 64)[1] for some in (recordings, shorter))
    for batch in (whole, _at_width(short, "future", 6), _at_width(short, "future", HORIZON)):
        forecast = 3 * torch.randn(len(batch["future"]), HORIZON)
        wanted = _mean_squared_error(forecast, _real_frames(batch, "future"))
        got = float(parts.loss_fn(forecast, batch))
        seen = f"an error of {wanted:.3f} was given as {got:.3f}."
        require(isclose(got, wanted, rel_tol=1e-4), seen)


@promise(
    "`evaluate` gives that mean over all the real frames of a loader, at any batch size. It gives "
    "the model whole batches."
)
def _error_is_the_mean(parts: Any, rng: Random) -> None:
    recordings = _recordings(rng)
    futures = [window.future for window in _epoch(parts.make_loaders(recordings, 64)[1])]
    wanted = _mean_squared_error(torch.arange(HORIZON).repeat(len(futures), 1), futures)
    for size, batches in ((12, 4), (64, 1)):
        model = _StandIn()
        got = float(parts.evaluate(model, parts.make_loaders(recordings, size)[1]))
        seen = f"an error of {wanted:.2f} was given as {got:.2f}."
        require(isclose(got, wanted, rel_tol=1e-4), seen)
        seen = f"at batch size {size}, 37 windows took {model.calls} calls of the model."
        require(model.calls <= batches, seen)


TOO_GOOD = Symptom(
    report="Others get a validation error of 0.4 to 0.5 on these recordings. Ours is far lower "
    "after two epochs, yet the model is of no use on a live microphone.",
    cell="""
torch.manual_seed(0)
train_loader, valid_loader = make_loaders(recordings, 64)
model = train(Forecaster(), train_loader, loss_fn, epochs=2)
error = evaluate(model, valid_loader)
print(f"validation error: {error:.3f}")
""",
    figure="error",
    healthy=0.49,
    words="The validation error was {faulty}, against an honest {healthy}.",
)
BASELINE_WINS = Symptom(
    report="For a baseline, we guess that the next frame will be as loud as the last one heard. "
    "Speech never holds still, so that should be close and hardly ever exact. Yet it is exactly "
    "right most of the time.",
    cell="""
_, valid_loader = make_loaders(recordings, 64)
hits = []
for batch in valid_loader:
    for past, mask, future in zip(batch["past"], batch["past_mask"], batch["future"]):
        hits.append(past[mask.bool()][-1] == future[0])
exact = torch.stack(hits).float().mean().item()
print(f"the baseline is exactly right on {exact:.0%} of the validation windows")
""",
    figure="exact",
    healthy=0.01,
    words="The baseline was exactly right on {faulty:.0%} of the windows, against {healthy:.0%}.",
)
NOTHING_HURTS = Symptom(
    report="To see what a distant microphone would cost, we turned the validation recordings down "
    "by 30 dB. The model has heard nothing like them, so its error should jump. It does not move.",
    cell="""
torch.manual_seed(0)
train_loader, valid_loader = make_loaders(recordings, 64)
model = train(Forecaster(), train_loader, loss_fn, epochs=2)
distant = [{**r, "loudness": [frame - 30 for frame in r["loudness"]]} for r in recordings[21:]]
_, distant_loader = make_loaders(recordings[:21] + distant, 64)
near, far = evaluate(model, valid_loader), evaluate(model, distant_loader)
print(f"validation error: {near:.3f} as recorded, {far:.3f} turned down")
rise = far - near
""",
    figure="rise",
    healthy=1.29,
    words="Turning the recordings down should have raised the error by about {healthy}, and left "
    "it where it was.",
)
LIVE_DIFFERS = Symptom(
    report="Live, the model gets one window at a time. The backtest takes the same windows in "
    "batches, with the same weights, and does not give the same forecasts.",
    cell="""
torch.manual_seed(0)
train_loader, valid_loader = make_loaders(recordings, 64)
model = train(Forecaster(), train_loader, loss_fn, epochs=1)
with torch.no_grad():
    backtest = torch.cat([run_model(model, batch) for batch in valid_loader])
    live = torch.cat([run_model(model, batch) for batch in make_loaders(recordings, 1)[1]])
differing = ((backtest - live).abs().amax(1) > 0.001).sum().item()
print(f"{differing} of {len(live)} forecasts differ")
""",
    figure="differing",
    words="{faulty} of 690 forecasts differed between the backtest and the live run.",
)
ERROR_MOVES = Symptom(
    report="Three of us scored the same weights on the same validation recordings, each with the "
    "batch size that suited our machine. We got three different errors.",
    cell="""
torch.manual_seed(0)
model = train(Forecaster(), make_loaders(recordings, 64)[0], loss_fn, epochs=2)
errors = []
for size in (2, 64, 680):
    errors.append(evaluate(model, make_loaders(recordings, size)[1]))
    print(f"batch size {size:3}: validation error {errors[-1]:.3f}")
spread = 1 - min(errors) / max(errors)
""",
    figure="spread",
    words="The lowest of the three errors was about {faulty:.0%} below the highest.",
)
MICROPHONE_DIFFERS = Symptom(
    report="The backtest cuts its windows from whole recordings. On a live microphone we have only "
    "the frames so far, and add a silent one to make a window. The weights are the same, yet some "
    "forecasts are not.",
    cell="""
def forecasts_at(now, new_recordings):
    (batch,) = make_loaders(recordings[:21] + new_recordings, 1000)[1]
    return run_model(model, batch)[(batch["extras"][:, 0] * 25).round() == now]


torch.manual_seed(0)
model = train(Forecaster(), make_loaders(recordings, 64)[0], loss_fn, epochs=1)
differing = 0
for now in (10, 20, 30):
    heard = [{**r, "loudness": r["loudness"][:now] + [-60.0]} for r in recordings[21:]]
    gaps = forecasts_at(now, recordings[21:]) - forecasts_at(now, heard)
    differing += (gaps.abs().amax(1) > 0.001).sum().item()
print(f"{differing} of 21 forecasts differ")
""",
    figure="differing",
    words="{faulty} of 21 forecasts differed between the backtest and the microphone.",
)

FAULTS = [
    Fault(
        name="past-reaches-the-future",
        kind="leak",
        lesson="01",
        edit={
            "past, future = curve[max(now - CONTEXT, 0) : now]": (
                "start = max(now - CONTEXT, 0)\n"
                "        past, future = curve[start : start + CONTEXT]"
            )
        },
        symptom=MICROPHONE_DIFFERS,
        shows=7,
        experiment="Find out which forecasts differ. Then make up recordings whose loudness counts "
        "0, 1, 2, 3, and work out by hand what those windows should hold.",
        stage="The batches hold what the samples hold. Look at a few samples, straight from a "
        "loader's `dataset`.",
        cause="Early in a recording the start of the past was moved up to frame 0, and its end "
        "moved with it, beyond the cut.",
        cost="The first 11 windows of every recording are handed part of their answer. Live, "
        "those frames have not been heard yet.",
        source="https://github.com/sktime/sktime/issues/628",
    ),
    Fault(
        name="standardised-in-place",
        kind="shared-state",
        lesson="01",
        edit={
            "        curve = (self.curves[i] - self.mean) / self.std\n": (
                "        curve = self.curves[i]\n"
                "        curve -= self.mean\n"
                "        curve /= self.std\n"
            )
        },
        symptom=TOO_GOOD,
        shows=0.002,
        experiment="Print a few rows of a batch. Do they look like speech? Try again with new "
        "loaders.",
        stage="Make new loaders, and read one sample of a dataset three times.",
        cause="`-=` and `/=` wrote into the stored curve, so it was standardised again for every "
        "window that was read.",
        cost="After a few reads every curve is the same flat line, which is easy to forecast.",
        source="https://github.com/weecology/DeepForest/pull/1293",
    ),
    Fault(
        name="each-split-by-itself",
        kind="leak",
        lesson="01",
        edit={"[:split]))\n    train_loader": "[split:]))\n    train_loader"},
        symptom=NOTHING_HURTS,
        shows=0,
        experiment="Put the first batch of `valid_loader` beside that of `distant_loader`. How "
        "should they differ?",
        stage="The recordings differ, and the samples do not. Follow one frame from its "
        "recording to its sample.",
        cause="The validation recordings were standardised by their own mean and deviation, and "
        "not by those of training.",
        cost="The score hides any shift in level or scale. It also rests on frames that a live "
        "model would not have heard yet.",
        source="https://github.com/AIStream-Peelout/flow-forecast/issues/482",
    ),
    Fault(
        name="mean-of-batch-means",
        kind="coverage",
        lesson="02",
        edit={
            '        frames = batch["future_mask"].sum().item()\n': "",
            ".item() * frames\n        count += frames": ".item()\n        count += 1",
        },
        symptom=ERROR_MOVES,
        shows=0.425,
        experiment="At batch size 680, print each batch's number of rows and its loss. Then "
        "evaluate with all the windows in one batch.",
        stage="Each batch's loss is right. How do they become one number?",
        cause="The error was a mean of the batches' means, though batches hold different numbers "
        "of real frames.",
        cost="At batch size 680, the last 10 windows count as much as the other 680.",
        source="https://github.com/ganslate-team/ganslate/issues/74",
    ),
    Fault(
        name="batch-read-as-time",
        kind="types",
        lesson="06",
        edit={"nn.RNN(2, 16, batch_first=True)": "nn.RNN(input_size=2, hidden_size=16)"},
        symptom=LIVE_DIFFERS,
        shows=679,
        experiment="List the windows whose forecasts agree. Then take two windows with full "
        "pasts, change one, and see whose forecast moves. Swap them, and try again.",
        stage="The batches are right. Follow those two windows through the model: at which step "
        "does one reach the other?",
        cause="Without `batch_first=True`, an RNN takes the first axis for time. It ran down the "
        "rows of the batch, and its output still had the shape that was expected.",
        cost="A forecast draws on the windows above it, and on only one frame of its own past.",
        source="https://github.com/AndersonJo/dqn-pytorch/issues/1",
    ),
    Fault(
        name="list-field-reshaped",
        kind="types",
        lesson="04",
        edit={"default_collate(extras), dim=1)": "default_collate(extras)).view(len(samples), -1)"},
        symptom=LIVE_DIFFERS,
        shows=690,
        experiment="Print every field of the first window, from a batch of 1 and from a batch of "
        "3.",
        stage="The samples are right. Run `collate` on three of them, one step at a time.",
        cause="`default_collate` transposes lists: it gave nine tensors, each with one number for "
        "every window. `view` made the shape right, but left the numbers in that order.",
        cost="A window gets other windows' numbers, so the model cannot learn from its `extras`. "
        "A test with a batch of 1 passes.",
        source="https://github.com/pytorch/pytorch/issues/50272",
    ),
    Fault(
        name="padded-into-integers",
        kind="types",
        lesson="05",
        edit={"torch.full(mask.shape, 0.0)": "torch.full(mask.shape, 0)"},
        symptom=BASELINE_WINS,
        shows=0.92,
        experiment="Print one window from `valid_loader.dataset`, and the same window as a row of "
        "a batch.",
        stage="The samples are right. What happens to their values on the way into a batch?",
        cause="`torch.full` takes its dtype from the fill value. With `0` it made an int64 tensor, "
        "and each frame that was copied in lost its fraction.",
        cost="Every frame within one standard deviation of the mean becomes 0, in the inputs and "
        "in the targets.",
        source="",
    ),
    Fault(
        name="state-after-the-padding",
        kind="lengths",
        lesson="06",
        edit={"states[torch.arange(len(states)), past_mask.sum(1) - 1]": "states[:, -1]"},
        symptom=LIVE_DIFFERS,
        shows=77,
        experiment="List the windows whose forecasts differ. What do they have in common?",
        stage="The batches are right. Follow one of those windows through the model.",
        cause="The model took its state from the last column, which for a short past comes after "
        "the padding. Giving the mask to an RNN as an input does not make it skip those steps.",
        cost="Forecasts at the start of a recording are trained on padding that they never get "
        "live.",
        source="https://github.com/ray-project/ray/issues/21392",
    ),
    Fault(
        name="padding-in-the-count",
        kind="loss",
        lesson="06",
        edit={"(errors * mask).sum() / mask.sum()": "(errors * mask).mean()"},
        symptom=ERROR_MOVES,
        shows=0.105,
        experiment="Take a validation batch, and make up a forecast that is off by exactly 1 at "
        "every frame. What should its error be?",
        stage="The batches and the forecasts are right. Work out one batch's loss by hand.",
        cause="The errors on padding were set to zero, but the mean still counted them.",
        cost="The more padding a batch has, the better it scores, and the less it teaches.",
        source="https://github.com/tensorflow/tensorflow/issues/39146",
    ),
]

PIPELINE = Pipeline(
    title="How loud will it be next?",
    lesson="06",
    statement=STATEMENT,
    set_up=SET_UP,
    code=CODE,
    parts=("make_loaders", "Forecaster", "loss_fn", "evaluate"),
    promises=[
        _every_window_once,
        _windows_arrive_whole,
        _training_is_shuffled,
        _forecasts_are_the_windows_own,
        _loss_is_the_mean,
        _error_is_the_mean,
    ],
    faults=FAULTS,
    pairs=[
        ("list-field-reshaped", "padding-in-the-count"),
        ("past-reaches-the-future", "state-after-the-padding"),
    ],
)

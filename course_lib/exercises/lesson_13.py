"""Lesson 13: audio, graphs and mixed inputs."""

from collections.abc import Callable, Iterator
from functools import partial
from random import Random
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from course_lib.checking.cases import crowded_rows, floats, ints, padded, random_floats, random_rows
from course_lib.checking.exercise import Exercise, Inputs, Lesson, Mistake, Question, Trial

Graph = tuple[Tensor, Tensor, int]


def _mask_hides_a_token(trial: Trial) -> bool:
    got, expected = trial.got["attention_mask"], trial.expected["attention_mask"]
    by_value = (trial.expected["input_ids"] != trial.inputs["pad_id"]).long()
    return got.equal(by_value) and not got.equal(expected)


_MASK_FROM_VALUES = Mistake(
    "mask-from-values",
    "A real token happens to equal pad_id, and your mask hides it. Make the mask from the lengths.",
    when=_mask_hides_a_token,
)


# frame-lengths


def _frame_cases(rng: Random) -> Iterator[Inputs]:
    yield {"lengths": ints([11, 4, 9, 10]), "window": 4, "hop": 3}
    yield {"lengths": ints([5, 1, 0, 8]), "window": 6, "hop": 2}
    yield {"lengths": ints([7]), "window": 1, "hop": 1}
    yield {"lengths": ints([1, 2, 6, 7]), "window": 2, "hop": 5}
    yield {"lengths": ints([2, 3, 6, 6]), "window": 3, "hop": 3}
    yield {"lengths": ints(rng.sample(range(300, 9000), 5)), "window": 400, "hop": 160}


def _whole_frames(lengths: Tensor, window: int, hop: int) -> Tensor:
    return ints([sum(at + window <= n for at in range(0, n, hop)) for n in lengths.tolist()])


FRAME_LENGTHS = Exercise(
    id="frame-lengths",
    cases=_frame_cases,
    expected=_whole_frames,
    on_device=("lengths",),
    mistakes=[
        Mistake(
            "window-ignored",
            "You count hops. A frame also needs room for its whole window after it starts.",
            gives=lambda lengths, window, hop: lengths // hop,
        ),
        Mistake(
            "first-frame-lost",
            "You count the hops after the first frame, but not that frame itself. A recording of "
            "exactly one window has one.",
            when=lambda t: (t.got + 1).equal(t.expected),
        ),
        Mistake(
            "negative",
            "A very short recording comes out with fewer than no frames. Stop at 0.",
            when=lambda t: (t.got < 0).any() and t.got.clamp(min=0).equal(t.expected),
        ),
        Mistake(
            "part-frame-counted",
            "You count a frame that runs past the end of the recording. In a batch it would be "
            "partly padding, and alone it would not exist.",
            when=lambda t: t.got.dtype == torch.int64 and (t.got - t.expected).aminmax() == (0, 1),
        ),
    ],
    hints=(
        "Once the first frame is in place, how many audio samples are left, and how many does "
        "each further frame need?",
        "The first frame takes `window` audio samples, and each further one takes `hop`. Round "
        "down, and then see what your formula says of a very short recording.",
        "`//` rounds down and keeps int64. `.clamp(min=0)` removes negative counts.",
    ),
)


# ctc-collate


def _speech_cases(rng: Random) -> Iterator[Inputs]:
    def case(alphabet: str, *pairs: tuple[int, str]) -> Inputs:
        samples = [(random_floats(rng, n, scale=1), text) for n, text in pairs]
        return {"samples": samples, "alphabet": alphabet}

    yield case("ab", (1, "ba"), (3, "b"))
    yield case("tne", (2, "ten"))  # an alphabet that is not sorted
    yield case("ehrt", (2, "three"), (4, "tree"), (3, "he"))
    yield case("a B", (2, " a B"), (2, ""), (1, "B"))
    yield case("a_", (2, "_a"))
    yield case("ab", (1, ""), (2, ""))
    yield case("aAé- 0", (1, "Aa "), (2, "é-0"), (1, " "))
    yield {"samples": [(floats([0.5, 0, 0]), "a"), (floats([0, 1]), "a")], "alphabet": "a"}
    yield {"samples": [(floats([-1]), "a"), (floats([1, -100, 2]), "a")], "alphabet": "a"}
    yield case("abcd", *[(n, "".join(rng.choices("abcd", k=7 - n))) for n in (4, 6, 2, 5)])


def _speech_batch(
    samples: list[tuple[Tensor, str]], alphabet: str, first_id: int = 1
) -> tuple[Tensor, ...]:
    waves, texts = [wave.tolist() for wave, _ in samples], [text for _, text in samples]
    ids = {character: number for number, character in enumerate(alphabet, first_id)}
    return (
        floats(padded(waves, 0)),
        ints([len(wave) for wave in waves]),
        ints([ids[character] for text in texts for character in text]),
        ints([len(text) for text in texts]),
    )


CTC_COLLATE = Exercise(
    id="ctc-collate",
    cases=_speech_cases,
    expected=_speech_batch,
    parts=("waveforms", "lengths", "targets", "target_lengths"),
    mistakes=[
        Mistake(
            "letter-is-blank",
            "Your ids start at 0, so the first letter is the blank, and could never be read out. "
            "Start at 1.",
            gives=partial(_speech_batch, first_id=0),
        ),
        Mistake(
            "alphabet-sorted",
            "You number the letters in alphabetical order. Use the alphabet as it is given.",
            gives=lambda samples, alphabet: _speech_batch(samples, "".join(sorted(alphabet))),
        ),
        Mistake(
            "targets-padded",
            "You made a row for each transcript. torch takes that too, but here they are joined "
            "into one row, with no padding.",
            when=lambda t: t.got[2].shape == (len(t.expected[3]), t.expected[3].max()),
        ),
        Mistake(
            "silence-dropped",
            "A value of 0 is silence, and part of the recording. Measure each waveform before "
            "you pad, and not by its values.",
            when=lambda t: (
                any(0 in wave for wave, _ in t.inputs["samples"])
                and (t.got[1] < t.expected[1]).any()
            ),
        ),
        Mistake(
            "empty-targets-float",
            "With no values to guess from, torch.tensor([]) is float32. Say which dtype you want.",
            when=lambda t: not len(t.expected[2]) and t.got[2].is_floating_point(),
        ),
    ],
    hints=(
        "Two things are ragged here. Which is padded, which is joined, and what must you note "
        "about each?",
        "Measure the waveforms and the transcripts first. Pad the waveforms. Join the transcripts "
        "into one string, and look up each of its characters.",
        "`alphabet.index(character) + 1` is an id. Give `torch.tensor` a `dtype=`, in case there "
        "are none.",
    ),
)


# speech-loss


def _loss_cases(rng: Random) -> Iterator[Inputs]:
    def case(width: int, counts: list[int], words: list[list[int]]) -> Inputs:
        return {
            "logits": random_floats(rng, len(counts), width, 4, scale=2),
            "frame_counts": ints(counts),
            "targets": ints([letter for word in words for letter in word]),
            "target_lengths": ints([len(word) for word in words]),
        }

    logits = floats([[[0, 2, 1], [1, 0, 3], [0, 1, 4]], [[1, 3, 0], [2, 0, 1], [0, 1, 2]]])
    yield {**case(3, [1, 3], [[1], [1, 2]]), "logits": logits}
    yield case(4, [3], [[2, 2]])
    yield case(4, [4, 2, 3, 4], [[1, 3], [2], [3, 1, 2], []])
    yield case(7, [5, 6, 2], [rng.sample([1, 2, 3], n) for n in (3, 1, 2)])
    yield {**case(1, [1], [[1]]), "logits": floats([[[200, -200]]])}


def _each_alone(
    logits: Tensor,
    frame_counts: Tensor,
    targets: Tensor,
    target_lengths: Tensor,
    prepare: Callable[[Tensor], Tensor] = lambda row: row.log_softmax(1),
    reduction: str = "mean",
) -> Tensor:
    """The library's loss for each recording by itself, with no padding to ignore."""
    words = targets.split(target_lengths.tolist())
    losses = [
        F.ctc_loss(prepare(row[:n])[:, None], word, ints([n]), ints([len(word)]), 0, reduction)
        for row, n, word in zip(logits, frame_counts.tolist(), words)
    ]
    return torch.stack(losses).mean()


SPEECH_LOSS = Exercise(
    id="speech-loss",
    cases=_loss_cases,
    expected=_each_alone,
    gradients=("logits",),
    mistakes=[
        Mistake(
            "padding-counted",
            "You tell the loss that every row has T frames, so the model may put letters in the "
            "padding. Pass each row's own count.",
            gives=lambda logits, frame_counts, **text: _each_alone(
                logits, torch.full_like(frame_counts, logits.shape[1]), **text
            ),
        ),
        Mistake(
            "raw-logits",
            "You passed the logits as they are. Unlike cross_entropy, ctc_loss does not turn them "
            "into log-probabilities for you.",
            gives=partial(_each_alone, prepare=lambda row: row),
        ),
        Mistake(
            "no-log",
            "You passed probabilities. ctc_loss wants their logs.",
            gives=partial(_each_alone, prepare=lambda row: row.softmax(1)),
        ),
        Mistake(
            "log-of-softmax",
            "With scores this far apart, softmax rounds a tiny probability to 0, and its log is "
            "infinite. log_softmax does both steps at once, and keeps it.",
            when=lambda t: (t.inputs["logits"].softmax(2) == 0).any() and t.got in (0, torch.inf),
        ),
        Mistake(
            "not-per-letter",
            "You average whole recordings. The default reduction first divides each one's loss by "
            "the length of its transcript.",
            gives=partial(_each_alone, reduction="sum"),
        ),
        Mistake(
            "batch-first",
            "ctc_loss takes its first argument as [T, B, C], and its third as one frame count for "
            "each of those B rows. Yours disagree: print both shapes.",
            raises="input_lengths must be of size batch_size",
        ),
    ],
    hints=(
        "In which two ways do the logits differ from what the demonstration gave `F.ctc_loss`?",
        "Turn the scores into log-probabilities over the symbols, and put time first. The loss "
        "skips the padding by itself, once it has the counts.",
        "`log_softmax(dim=2)` and `transpose(0, 1)`, then "
        "`F.ctc_loss(log_probs, targets, input_lengths, target_lengths)`.",
    ),
)


# graph-collate


def _graph_cases(rng: Random) -> Iterator[Inputs]:
    def case(*graphs: tuple[int, list[tuple[int, int]]]) -> Inputs:
        nodes = random_rows(rng, [size for size, _ in graphs])
        labels = rng.sample(range(len(graphs) + 1), len(graphs))
        edges = [ints(pairs).reshape(-1, 2).T.contiguous() for _, pairs in graphs]
        return {"samples": list(zip(map(ints, nodes), edges, labels))}

    yield case((2, [(0, 1)]), (3, [(0, 2), (2, 1)]))
    yield case((2, [(1, 0)]))
    yield case((2, [(0, 1)]), (3, [(2, 0)]), (2, [(1, 0), (1, 1), (1, 0)]))
    yield case((3, [(0, 1)]), (2, [(0, 1)]))  # the last node of the first graph has no edge
    yield case((1, []), (2, [(0, 1)]), (2, []))
    yield case((1, []), (1, []))
    yield {"samples": [(ints([0, 0]), ints([[0], [1]]), 1)] * 2}
    yield {"samples": [(ints([1, 0, 1]), ints([[2, 0, 0], [0, 1, 0]]), 0)] * 3}
    sizes = rng.sample(range(2, 8), 4)
    yield case(*[(n, [(rng.randrange(n), rng.randrange(n)) for _ in range(3)]) for n in sizes])


def _count_nodes(graphs: list[Graph]) -> int:
    return sum(len(nodes) for nodes, _, _ in graphs)


def _joined(
    samples: list[Graph],
    offset: Callable[[list[Graph]], int] = _count_nodes,
) -> tuple[Tensor, ...]:
    nodes, starts, ends, graph_ids = [], [], [], []
    for number, (own_nodes, own_edges, _) in enumerate(samples):
        nodes += own_nodes.tolist()
        graph_ids += [number] * len(own_nodes)
        for start, end in own_edges.T.tolist():
            starts.append(start + offset(samples[:number]))
            ends.append(end + offset(samples[:number]))
    return ints(nodes), ints([starts, ends]), ints(graph_ids), ints([s[2] for s in samples])


GRAPH_COLLATE = Exercise(
    id="graph-collate",
    cases=_graph_cases,
    expected=_joined,
    parts=("nodes", "edges", "graph_ids", "labels"),
    mistakes=[
        Mistake(
            "no-offset",
            "Every graph's edges still count from 0, so they link the first nodes of the batch.",
            gives=partial(_joined, offset=lambda before: 0),
        ),
        Mistake(
            "offset-not-summed",
            "You shift by the size of the previous graph only. The third graph comes after the "
            "nodes of both the first and the second.",
            gives=partial(_joined, offset=lambda before: len(before[-1][0]) if before else 0),
        ),
        Mistake(
            "offset-by-edges",
            "You shift by the number of edges so far. An edge holds the numbers of nodes, so "
            "count those.",
            gives=partial(_joined, offset=lambda before: sum(g[1].shape[1] for g in before)),
        ),
        Mistake(
            "offset-from-highest",
            "You take a graph's size from the highest node in its edges, but its last node may "
            "have no edge. Count the nodes themselves.",
            gives=partial(_joined, offset=lambda before: sum(int(g[1].max()) + 1 for g in before)),
        ),
        Mistake(
            "own-nodes-counted",
            "Even the first graph is shifted. A graph's offset counts the nodes before it, and "
            "not its own.",
            when=lambda t: (
                t.got[1].shape == t.expected[1].shape
                and ((t.got[1] - t.expected[1])[:, 0] == len(t.inputs["samples"][0][0])).all()
            ),
        ),
    ],
    hints=(
        "Where in the joined nodes is node 0 of the third graph?",
        "Keep a running total of the nodes so far, and add it to each graph's edges before you "
        "join them. Each sample's number is repeated once for each of its nodes.",
        "`torch.cat(..., dim=1)` joins edges. Write `edges + offset`, never `+=`. "
        "`torch.arange(B).repeat_interleave(sizes)` gives the graph ids.",
    ),
)


# graph-mean


def _pooling_cases(rng: Random) -> Iterator[Inputs]:
    yield {"x": floats([[5, 1], [10, 2], [20, 6]]), "graph_ids": ints([0, 1, 1]), "num_graphs": 2}
    yield {"x": floats([[1], [0], [8]]), "graph_ids": ints([1, 0, 1]), "num_graphs": 2}
    shuffled = rng.sample([0, 0, 1, 2, 2, 2, 3], 7)
    for ids, width in [([0, 0, 0], 2), ([0], 1), ([0, 1, 2], 3), (shuffled, 3)]:
        x = random_floats(rng, len(ids), width)
        yield {"x": x, "graph_ids": ints(ids), "num_graphs": max(ids) + 1}


def _pooled(
    x: Tensor,
    graph_ids: Tensor,
    num_graphs: int,
    pool: Callable[[list[Tensor]], Any] = lambda rows: sum(rows) / len(rows),
) -> Tensor:
    nodes = list(zip(x, graph_ids.tolist()))
    return torch.stack([pool([row for row, own in nodes if own == g]) for g in range(num_graphs)])


GRAPH_MEAN = Exercise(
    id="graph-mean",
    cases=_pooling_cases,
    expected=_pooled,
    gradients=("x",),
    on_device=("x", "graph_ids"),
    mistakes=[
        Mistake(
            "not-divided",
            "That is each graph's sum. Divide it by that graph's number of nodes.",
            gives=partial(_pooled, pool=sum),
        ),
        Mistake(
            "divided-by-all-nodes",
            "You divide by the nodes of the whole batch, so a graph's vector shrinks as the batch "
            "grows. Count each graph's own.",
            gives=lambda x, **groups: _pooled(x, **groups, pool=sum) / len(x),
        ),
        Mistake(
            "last-node-wins",
            "Only one node of each graph got in. `sums[graph_ids] += x` writes to a repeated "
            "index once. index_add adds every row.",
            gives=partial(_pooled, pool=lambda rows: rows[-1] / len(rows)),
        ),
        Mistake(
            "zero-counted",
            "You divide by one too many. The reduction has counted the zero that it started from: "
            "pass include_self=False.",
            gives=partial(_pooled, pool=lambda rows: sum(rows) / (len(rows) + 1)),
        ),
        Mistake(
            "counts-across",
            "Your counts line up with the D axis, and divide columns, not rows. Make them a "
            "column, [num_graphs, 1].",
            gives=lambda x, graph_ids, num_graphs: (
                _pooled(x, graph_ids, num_graphs, sum) / graph_ids.bincount()
            ),
        ),
        Mistake(
            "order-assumed",
            "You cut the nodes into runs, but here a graph's nodes are not side by side. Go by "
            "each node's own id.",
            gives=lambda x, graph_ids, num_graphs: _pooled(x, graph_ids.sort()[0], num_graphs),
        ),
    ],
    hints=(
        "A mean is a sum divided by a count. What shape is each, for the whole batch?",
        "Start from zeros, with a row for each graph, and add every node into its graph's row. "
        "Then count how often each id occurs.",
        "`x.new_zeros(num_graphs, D).index_add(0, graph_ids, x)` sums, and `graph_ids.bincount()` "
        "counts.",
    ),
)


# caption-collate

_WORDS = {"a": 2, "dark": 5, "pale": 6, "bag": 7, "coat": 8, "boot": 9, "the": 0}
_UNKNOWN = 1


def encode(text: str) -> list[int]:
    return [_WORDS.get(word, _UNKNOWN) for word in text.lower().split()]


def _caption_cases(rng: Random) -> Iterator[Inputs]:
    def case(pad_id: int, *captions: str, shape: tuple[int, ...] = (1, 1, 2)) -> Inputs:
        samples = [(random_floats(rng, *shape, scale=1), caption) for caption in captions]
        return {"samples": samples, "encode": encode, "pad_id": pad_id}

    yield case(0, "bag", "dark bag", "bag")
    yield case(0, "pale coat")
    yield case(1, "dark coat", "dark bag", "bag dark", "dark")
    yield case(0, "bag", "Bag")
    yield case(0, "dark bag", "dark  bag")
    yield case(2, "a bag", "coat")
    yield case(1, "the bag", "coat")
    yield case(7, "dark", "dark bag")  # alike once padded
    yield case(3, "dark hat", "dark cap", "hat")  # two unknown words, with one id
    yield case(3, "bag", "bag the", "bag hat", "bag bag")
    yield case(0, "bag", "coat", shape=(3, 2, 2))
    yield case(3, *(" ".join(rng.sample(list(_WORDS), n)) for n in (2, 4, 1, 3, 1)))


def _captioned(
    samples: list[tuple[Tensor, str]], encode: Callable[[str], list[int]], pad_id: int
) -> dict[str, Tensor]:
    rows = [encode(caption) for _, caption in samples]
    return {
        "pixel_values": floats([image.tolist() for image, _ in samples]),
        "input_ids": ints(padded(rows, pad_id)),
        "attention_mask": ints(padded([[1] * len(row) for row in rows], 0)),
        "matches": _alike(rows),
    }


def _alike(items: list[Any]) -> Tensor:
    return torch.tensor([[first == second for second in items] for first in items])


def _matches_by(keys: Callable[[Trial], list[Any]]) -> Callable[[Trial], bool]:
    """Recognises wrong `matches` that come of comparing these keys instead of the ids."""

    def applies(trial: Trial) -> bool:
        got = trial.got["matches"]
        return got.equal(_alike(keys(trial))) and not got.equal(trial.expected["matches"])

    return applies


_BY_TEXT = _matches_by(lambda t: [caption for _, caption in t.inputs["samples"]])
_BY_LOWER_CASE = _matches_by(lambda t: [caption.lower() for _, caption in t.inputs["samples"]])

CAPTION_COLLATE = Exercise(
    id="caption-collate",
    cases=_caption_cases,
    expected=_captioned,
    mistakes=[
        _MASK_FROM_VALUES,
        Mistake(
            "strings-compared",
            "You compare the strings. These two differ, but they have the same ids, and the ids "
            "are all that the model sees.",
            when=lambda t: _BY_TEXT(t) or _BY_LOWER_CASE(t),
        ),
        Mistake(
            "diagonal-only",
            "Each caption matches only itself, but two of these are the same.",
            when=_matches_by(lambda t: list(range(len(t.inputs["samples"])))),
        ),
        Mistake(
            "padding-compared",
            "You compare the padded rows. One caption ends in a real token that equals pad_id, so "
            "the two look alike. Compare the ids before you pad.",
            when=_matches_by(lambda t: t.expected["input_ids"].tolist()),
        ),
    ],
    hints=(
        "Which of the four results need the captions' ids as they were before padding?",
        "Split the pairs, and encode each caption once. Stack the images and pad the ids. Two "
        "Python lists can be compared with `==`.",
        "`course_lib.pad(rows, pad_id)` gives `.values` and a bool `.mask`. A list comprehension "
        "inside another gives `matches`.",
    ),
)


# choice-collate


def _choice_cases(rng: Random) -> Iterator[Inputs]:
    def case(pad_id: int, *lengths: list[int]) -> Inputs:
        groups = [random_rows(rng, row) for row in lengths]
        samples = [{"input_ids": group, "label": rng.randrange(len(group))} for group in groups]
        return {"samples": samples, "pad_id": pad_id}

    yield case(0, [1, 2, 1], [2, 1, 2])
    yield case(0, [1, 2], [1])
    yield case(0, [2], [1, 3, 2])  # the first sample has the fewest choices
    yield case(1, [1, 2])
    yield case(3, [1])
    yield {"samples": [{"input_ids": [[4], [0, 5]], "label": 0}], "pad_id": 3}
    twice = {"input_ids": [[1, 0], [1, 0]], "label": 0}
    yield {"samples": [{"input_ids": [[1], [0], [5]], "label": 2}, twice], "pad_id": 3}
    yield {"samples": [{"label": 1, "input_ids": [[4], [5, 4]]}] * 2, "pad_id": 4}
    for rows in crowded_rows():
        samples = [{"input_ids": group, "label": 0} for group in (rows[:3], rows[3:])]
        yield from ({"samples": samples, "pad_id": pad_id} for pad_id in (0, 9))
    yield case(2, *(rng.sample(range(1, 7), count) for count in (3, 2, 4)))


def _choices(samples: list[Inputs], pad_id: int) -> dict[str, Tensor]:
    groups = padded([sample["input_ids"] for sample in samples], [])
    width = max(len(row) for group in groups for row in group)
    ones = [[[1] * len(row) for row in group] for group in groups]
    return {
        "input_ids": ints([padded(group, pad_id, width) for group in groups]),
        "attention_mask": ints([padded(group, 0, width) for group in ones]),
        "choice_mask": torch.tensor([[bool(row) for row in group] for group in groups]),
        "labels": ints([sample["label"] for sample in samples]),
    }


def _choice_by_choice(samples: list[Inputs], pad_id: int) -> dict[str, Tensor]:
    ids = _choices(samples, pad_id)["input_ids"]
    return {"input_ids": ids.transpose(0, 1).reshape(ids.shape)}


CHOICE_COLLATE = Exercise(
    id="choice-collate",
    cases=_choice_cases,
    expected=_choices,
    mistakes=[
        _MASK_FROM_VALUES,
        Mistake(
            "questions-mixed",
            "Choices have ended up under the wrong question. You listed every first choice, then "
            "every second one, but the reshape expects one whole question after another.",
            gives=_choice_by_choice,
        ),
        Mistake(
            "first-sample-decides",
            "You take the number of choices from the first sample, so a later one loses some, "
            "and perhaps its right answer.",
            when=lambda t: (
                t.got["input_ids"].shape[1]
                == len(t.inputs["samples"][0]["input_ids"])
                < t.expected["input_ids"].shape[1]
            ),
        ),
        Mistake(
            "choice-mask-from-values",
            "A real choice is hidden, because its tokens happen to equal pad_id. Go by each "
            "choice's length, and not by its values.",
            when=lambda t: (
                t.got["choice_mask"].equal((t.expected["input_ids"] != t.inputs["pad_id"]).any(2))
                and not t.got["choice_mask"].equal(t.expected["choice_mask"])
            ),
        ),
        Mistake(
            "filler-counts",
            "A dummy choice is marked as real, so the model could pick it.",
            when=lambda t: (
                t.got["choice_mask"].shape == t.expected["choice_mask"].shape
                and t.got["choice_mask"].all()
                and not t.expected["choice_mask"].all()
            ),
        ),
    ],
    hints=(
        "If every question had the same number of choices, how could one call to `pad` do them "
        "all?",
        "Give each question empty choices until it has `K`. List all the choices, question by "
        "question, pad them together, and reshape the first axis into `[B, K]`.",
        "`choices + [[]] * missing` makes a new list. `course_lib.pad` takes empty rows, and "
        "`.unflatten(0, (B, K))` reshapes. A real choice has a length above 0.",
    ),
)


LESSON = Lesson(
    exercises=[
        FRAME_LENGTHS,
        CTC_COLLATE,
        SPEECH_LOSS,
        GRAPH_COLLATE,
        GRAPH_MEAN,
        CAPTION_COLLATE,
        CHOICE_COLLATE,
    ],
    predictions={
        "ctc-too-short": Question(
            'What is the CTC loss for the five letters of "three", given five frames?',
            {
                "An ordinary number": 'It would be for "seven". But one letter in each frame '
                'gives t, h, r, e, e, which reads as "thre".',
                "Infinite": "The two e's need a blank between them, which makes six frames. The "
                "word has probability 0.",
                "It raises an error": "torch checks the lengths against the tensors, but not "
                "against each other.",
            },
            right="Infinite",
        ),
        "joined-edges": Question(
            "We join two graphs' nodes with `torch.cat`, and their edges likewise. What have we "
            "got?",
            {
                "Both graphs, side by side": "The nodes are. But an edge names its nodes by "
                "position, and the second graph's positions have changed.",
                "An index that is out of range": "Every edge names a position that exists, which "
                "is why nothing will raise.",
                "Edges between the wrong nodes": "The second graph's edges count from 0, and "
                "position 0 now belongs to the first graph.",
            },
            right="Edges between the wrong nodes",
        ),
    },
    quiz=[
        Question(
            "You add a convolution with stride 2 to a speech model, and change nothing else. What "
            "is now wrong?",
            {
                "The frame counts": "There are about half as many frames. Each step that changes "
                "the time axis has to change the counts too.",
                "The target lengths": "They count letters, which the model does not touch. Do "
                "check that each word still fits in its frames.",
                "The padding value": "Zeros are as good as they were. What has changed is "
                "where the real frames end.",
            },
            right="The frame counts",
        ),
        Question(
            "Three graphs have 4, 2 and 5 nodes, and 6, 1 and 8 edges. What is added to the third "
            "graph's edges?",
            {
                "2": "That is the second graph's size alone. The first comes before it too.",
                "7": "That is the number of edges before it, but an edge holds node numbers.",
                "6": "Its node 0 comes after 4 + 2 nodes.",
                "11": "That counts its own nodes too, and points past the end of the batch.",
            },
            right="6",
        ),
        Question(
            "A graph collator says `edges += offset`. The first epoch is fine. Why does the "
            "second go wrong?",
            {
                "The offset is never set back to 0": "It is a local variable, and starts afresh "
                "in each call.",
                "The data set's edges have changed": "`+=` works in place, on tensors that the "
                "data set hands out again. They are shifted once more in every epoch.",
                "The graphs come in another order": "Offsets are worked out for each batch, so "
                "any order is fine.",
            },
            right="The data set's edges have changed",
        ),
        Question(
            "A contrastive model picks the right caption 90% of the time in batches of 8, and 60% "
            "in batches of 128. What does that show?",
            {
                "Padding is leaking into the text": "It might be, but a model with no leak would "
                "fall too. To find a leak, compare one caption's vector alone and in a batch.",
                "The pictures were stacked wrongly": "Then it would be no better than chance at "
                "either size.",
                "The larger batch is a harder test": "The batch supplies the wrong answers: 127 "
                "instead of 7, with more duplicates among them. Compare at one batch size.",
            },
            right="The larger batch is a harder test",
        ),
    ],
)

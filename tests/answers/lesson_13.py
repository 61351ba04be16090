from itertools import accumulate, zip_longest

import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence

import course_lib
from tests.answers import equivalent, right, wrong

# frame-lengths

right("frame-lengths")(lambda n, w, h: ((n - w + 1) / h).ceil().relu().long())
right("frame-lengths")(
    lambda n, w, h: n.new_tensor([len(range(w, length + 1, h)) for length in n.tolist()])
)
wrong("frame-lengths", "window-ignored", "whole window")(lambda n, w, h: n // h)
wrong("frame-lengths", "first-frame-lost", "that frame")(lambda n, w, h: ((n - w) // h).relu())
wrong("frame-lengths", "negative", "Stop at 0")(lambda n, w, h: (n - w) // h + 1)
wrong("frame-lengths", "part-frame-counted", "past the end")(
    lambda n, w, h: ((n - w) / h + 1).ceil().long().relu()
)
wrong("frame-lengths", "part-frame-counted", "past the end")(
    lambda n, w, h: (n - w).relu() // h + 1
)
wrong("frame-lengths", "dtype", "int64")(lambda n, w, h: ((n - w) / h + 1).floor().relu())


# ctc-collate


@right("ctc-collate")
def with_the_library(samples, alphabet):
    audio = course_lib.pad(wave for wave, _ in samples)
    text = course_lib.pad([[("\0" + alphabet).find(c) for c in text] for _, text in samples])
    return [audio.values, audio.lengths, text.values[text.mask].long(), text.lengths]


@wrong("ctc-collate", "values", "targets")
def looks_up_behind_a_blank(samples, alphabet):
    waves, lengths, _, counts = with_the_library(samples, alphabet)
    ids = [("_" + alphabet).index(character) for _, text in samples for character in text]
    return waves, lengths, torch.tensor(ids, dtype=torch.int64), counts


def speech_with(first_id=1, join=torch.cat, measure=len):
    def ctc_collate(samples, alphabet):
        waves, texts = zip(*samples)
        rows = [torch.LongTensor([alphabet.index(c) + first_id for c in text]) for text in texts]
        lengths = torch.tensor(list(map(measure, waves)))
        return pad_sequence(waves).T, lengths, join(rows), torch.tensor(list(map(len, rows)))

    return ctc_collate


right("ctc-collate")(speech_with())
wrong("ctc-collate", "letter-is-blank", "Start at 1")(speech_with(first_id=0))
wrong("ctc-collate", "targets-padded", "one row")(speech_with(join=lambda r: pad_sequence(r, True)))
wrong("ctc-collate", "silence-dropped", "silence")(speech_with(measure=torch.count_nonzero))
wrong("ctc-collate", "empty-targets-float", "dtype")(
    speech_with(join=lambda rows: torch.tensor(torch.cat(rows).tolist()))
)
wrong("ctc-collate", "alphabet-sorted", "as it is given")(lambda s, a: speech_with()(s, sorted(a)))
wrong("ctc-collate", "shape", "targets")(
    lambda s, a: speech_with()([(wave, text.rstrip()) for wave, text in s], a)
)


@wrong("ctc-collate", "values", "waveforms")
def pads_with_a_marker_first(samples, alphabet):
    marked = pad_sequence([wave for wave, _ in samples], True, -100)
    return marked.masked_fill(marked == -100, 0), *speech_with()(samples, alphabet)[1:]


# speech-loss


def time_first(logits):
    return F.log_softmax(logits.permute(1, 0, 2), -1)


@right("speech-loss")
def with_padded_targets(logits, counts, targets, lengths):
    words = pad_sequence(targets.split(lengths.tolist()), batch_first=True)
    losses = torch.nn.CTCLoss(reduction="none")(time_first(logits), words, counts, lengths)
    return (losses / lengths.clamp(min=1)).mean()


right("speech-loss")(
    lambda x, n, y, m: F.ctc_loss(time_first(x), y, n.tolist(), m.tolist(), zero_infinity=True)
)
equivalent("speech-loss", "log_probs = logits.log_softmax(dim=2).transpose(1, 0)")
wrong("speech-loss", "padding-counted", "own count")(
    lambda x, n, y, m: F.ctc_loss(time_first(x), y, torch.full_like(n, x.shape[1]), m)
)
wrong("speech-loss", "raw-logits", "as they are")(
    lambda x, n, y, m: F.ctc_loss(x.transpose(0, 1), y, n, m)
)
wrong("speech-loss", "no-log", "their logs")(
    lambda x, n, y, m: F.ctc_loss(time_first(x).exp(), y, n, m)
)
wrong("speech-loss", "log-of-softmax", "both steps at once")(
    lambda x, n, y, m: F.ctc_loss(x.transpose(0, 1).softmax(2).log(), y, n, m)
)
wrong("speech-loss", "not-per-letter", "default reduction")(
    lambda x, n, y, m: F.ctc_loss(time_first(x), y, n, m, reduction="none").mean()
)
wrong("speech-loss", "batch-first", "[T, B, C]")(
    lambda x, n, y, m: F.ctc_loss(x.log_softmax(-1), y, n, m)
)


# graph-collate


def graphs_with(offsets):
    def graph_collate(samples):
        nodes, edges, labels = zip(*samples)
        shifted = [own + offset for own, offset in zip(edges, offsets(nodes, edges))]
        ids = [torch.full_like(own, number) for number, own in enumerate(nodes)]
        return torch.cat(nodes), torch.hstack(shifted), torch.cat(ids), torch.tensor(labels)

    return graph_collate


@right("graph-collate")
def looks_up_new_positions(samples):
    ids = torch.tensor([number for number, sample in enumerate(samples) for _ in sample[0]])
    edges = [torch.where(ids == number)[0][sample[1]] for number, sample in enumerate(samples)]
    labels = torch.tensor([sample[2] for sample in samples])
    return [torch.cat([sample[0] for sample in samples]), torch.cat(edges, -1), ids, labels]


right("graph-collate")(graphs_with(lambda n, e: accumulate(map(len, n), initial=0)))
equivalent(
    "graph-collate",
    "edges = torch.cat([edges + offset for edges, offset in zip(offsets, all_edges)], dim=1)",
    "graph_ids = torch.repeat_interleave(sizes)",
    "offsets = sizes.cumsum(dim=-1) - sizes",
)
wrong("graph-collate", "no-offset", "count from 0")(graphs_with(lambda n, e: [0] * len(n)))
wrong("graph-collate", "offset-not-summed", "previous graph only")(
    graphs_with(lambda n, e: [0, *map(len, n)])
)
wrong("graph-collate", "offset-by-edges", "number of edges")(
    graphs_with(lambda n, e: accumulate((own.shape[1] for own in e), initial=0))
)
wrong("graph-collate", "offset-from-highest", "no edge")(
    graphs_with(lambda n, e: accumulate((own.max() + 1 for own in e), initial=0))
)
wrong("graph-collate", "own-nodes-counted", "not its own")(
    graphs_with(lambda n, e: accumulate(map(len, n)))
)


@wrong("graph-collate", "input-changed", "next epoch")
def shifts_in_place(samples):
    offset = 0
    for nodes, edges, _ in samples:
        edges += offset
        offset += len(nodes)
    return graphs_with(lambda n, e: [0] * len(n))(samples)


# graph-mean


def sums(x, ids, count):
    return F.one_hot(ids, count).T.float() @ x


def reduced(x, ids, count, include_self):
    start, index = x.new_zeros(count, x.shape[1]), ids[:, None].expand_as(x)
    return start.scatter_reduce(0, index, x, "mean", include_self=include_self)


right("graph-mean")(lambda x, ids, n: torch.stack([x[ids == g].mean(0) for g in range(n)]))
right("graph-mean")(lambda x, ids, n: sums(x, ids, n) / sums(torch.ones_like(x), ids, n))
right("graph-mean")(lambda x, ids, n: reduced(x, ids, n, include_self=False))
wrong("graph-mean", "zero-counted", "include_self")(lambda x, ids, n: reduced(x, ids, n, True))
wrong("graph-mean", "not-divided", "sum")(sums)
wrong("graph-mean", "divided-by-all-nodes", "whole batch")(lambda x, i, n: sums(x, i, n) / len(x))
wrong("graph-mean", "counts-across", "column")(lambda x, i, n: sums(x, i, n) / i.bincount())
wrong("graph-mean", "order-assumed", "side by side")(
    lambda x, ids, n: torch.stack([run.mean(0) for run in x.split(ids.bincount().tolist())])
)
wrong("graph-mean", "device", "device=")(
    lambda x, ids, n: torch.zeros(n, x.shape[1]).index_add(0, ids, x) / ids.bincount()[:, None]
)


@wrong("graph-mean", "last-node-wins", "index_add")
def adds_by_indexing(x, graph_ids, num_graphs):
    totals = x.new_zeros(num_graphs, x.shape[1])
    totals[graph_ids] += x
    return totals / graph_ids.bincount()[:, None]


# caption-collate


def equal_rows(rows):
    return (rows[:, None] == rows).all(-1)


def captions_with(**changes):
    def caption_collate(samples, encode, pad_id):
        images, texts = zip(*samples)
        rows = [torch.tensor(encode(text)) for text in texts]
        marked = pad_sequence(rows, True, -1)
        ids = marked.masked_fill(marked < 0, pad_id)
        batch = dict(matches=equal_rows(marked), input_ids=ids, attention_mask=(marked >= 0).long())
        batch["pixel_values"] = torch.stack(images)
        return batch | {key: change(texts, ids, pad_id) for key, change in changes.items()}

    return caption_collate


@right("caption-collate")
def with_a_pad_collator(samples, encode, pad_id):
    rows = [encode(text) for _, text in samples]
    batch = course_lib.PadCollator({"input_ids": pad_id}, mask=True)(
        [{"pixel_values": image, "input_ids": row} for (image, _), row in zip(samples, rows)]
    )
    batch["attention_mask"] = batch.pop("mask").long()
    return {**batch, "matches": equal_rows(torch.tensor([[rows.index(row)] for row in rows]))}


right("caption-collate")(captions_with())
wrong("caption-collate", "mask-from-values", "equal pad_id")(
    captions_with(attention_mask=lambda texts, ids, pad_id: (ids != pad_id).long())
)
wrong("caption-collate", "diagonal-only", "only itself")(
    captions_with(matches=lambda texts, ids, pad_id: torch.eye(len(ids)).bool())
)
wrong("caption-collate", "strings-compared", "same ids")(
    captions_with(matches=lambda texts, *_: torch.tensor([[a == b for a in texts] for b in texts]))
)
wrong("caption-collate", "padding-compared", "before you pad")(
    captions_with(matches=lambda texts, ids, pad_id: equal_rows(ids))
)


wrong("caption-collate", "strings-compared", "same ids")(
    captions_with(
        matches=lambda texts, *_: torch.tensor(
            [[a.lower() == b.lower() for a in texts] for b in texts]
        )
    )
)
wrong("caption-collate", "values", "Where 0 is expected, yours has 1")(
    captions_with(input_ids=lambda texts, ids, pad_id: ids.masked_fill(ids == 0, pad_id))
)
wrong("caption-collate", "strings-compared", "same ids")(
    captions_with(
        matches=lambda texts, *_: torch.tensor(
            [[a.lower().split() == b.lower().split() for a in texts] for b in texts]
        )
    )
)
wrong("caption-collate", "values", "input_ids")(
    captions_with(input_ids=lambda texts, ids, pad_id: ids.masked_fill(ids == 1, pad_id))
)


def matching_by(compare):
    def caption_collate(samples, encode, pad_id):
        matches = compare([encode(text) for _, text in samples])
        return {**captions_with()(samples, encode, pad_id), "matches": matches}

    return caption_collate


wrong("caption-collate", "values", "matches")(
    matching_by(lambda rows: equal_rows(course_lib.pad(rows, 0).values))
)


@wrong("caption-collate", "shape", "pixel_values")
def takes_every_image_for_grey(samples, encode, pad_id):
    images = torch.cat([image for image, _ in samples])[:, None]
    return {**captions_with()(samples, encode, pad_id), "pixel_values": images}


# choice-collate


@right("choice-collate")
def fills_a_block(samples, pad_id):
    groups = [sample["input_ids"] for sample in samples]
    shape = len(groups), max(map(len, groups)), max(len(row) for group in groups for row in group)
    ids, mask = torch.full(shape, pad_id), torch.zeros(shape, dtype=torch.long)
    for b, group in enumerate(groups):
        for k, row in enumerate(group):
            ids[b, k, : len(row)], mask[b, k, : len(row)] = torch.tensor(row), 1
    labels = torch.tensor([sample["label"] for sample in samples])
    return dict(labels=labels, input_ids=ids, attention_mask=mask, choice_mask=mask.bool().any(2))


def by_choice(fold):
    def choice_collate(samples, pad_id):
        columns = zip_longest(*(sample["input_ids"] for sample in samples), fillvalue=[])
        ids, _, mask = course_lib.pad([row for column in columns for row in column], pad_id)
        ids, mask = fold(ids, len(samples)), fold(mask, len(samples))
        labels = torch.tensor([sample["label"] for sample in samples])
        batch = {"input_ids": ids, "attention_mask": mask.long()}
        return {**batch, "choice_mask": mask[:, :, 0], "labels": labels}

    return choice_collate


right("choice-collate")(by_choice(lambda x, size: x.unflatten(0, (-1, size)).transpose(0, 1)))
wrong("choice-collate", "questions-mixed", "wrong question")(
    by_choice(lambda x, size: x.unflatten(0, (size, -1)))
)


@wrong("choice-collate", "first-sample-decides", "first sample")
def counts_the_first(samples, pad_id):
    count = len(samples[0]["input_ids"])
    return fills_a_block([{**s, "input_ids": s["input_ids"][:count]} for s in samples], pad_id)


@wrong("choice-collate", "mask-from-values", "equal pad_id")
def masks_by_value(samples, pad_id):
    batch = fills_a_block(samples, pad_id)
    return {**batch, "attention_mask": (batch["input_ids"] != pad_id).long()}


@wrong("choice-collate", "choice-mask-from-values", "choice's length")
def finds_choices_by_value(samples, pad_id):
    batch = fills_a_block(samples, pad_id)
    return {**batch, "choice_mask": (batch["input_ids"] != pad_id).any(2)}


@wrong("choice-collate", "filler-counts", "could pick it")
def every_choice_is_real(samples, pad_id):
    batch = fills_a_block(samples, pad_id)
    return {**batch, "choice_mask": torch.ones_like(batch["choice_mask"])}


@wrong("choice-collate", "input-changed", "`samples`")
def extends_the_samples(samples, pad_id):
    most = max(len(sample["input_ids"]) for sample in samples)
    for sample in samples:
        sample["input_ids"] += [[]] * (most - len(sample["input_ids"]))
    return fills_a_block(samples, pad_id)


@wrong("choice-collate", "values", "input_ids")
def pads_with_one_first(samples, pad_id):
    batch = fills_a_block(samples, 1)
    return {**batch, "input_ids": batch["input_ids"].masked_fill(batch["input_ids"] == 1, pad_id)}


@wrong("choice-collate", "values", "choice_mask")
def finds_choices_by_their_sum(samples, pad_id):
    batch = fills_a_block(samples, pad_id)
    return {**batch, "choice_mask": (batch["input_ids"] * batch["attention_mask"]).sum(2) > 0}

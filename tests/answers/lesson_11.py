from fractions import Fraction
from itertools import chain

import numpy as np
import torch
from torch.utils.data import BatchSampler

from tests.answers import equivalent, right, wrong


def cut(items, size, drop_last=False):
    return list(BatchSampler(items, size, drop_last))


def flat(lists):
    return list(chain(*lists))


def as_lengths(plan, lengths):
    return [[lengths[index] for index in batch] for batch in plan]


# padding-share


@right("padding-share")
def counts_in_masks(lengths, batches):
    sizes = [np.array(lengths)[batch] for batch in batches]
    return np.concatenate([(np.arange(n.max()) >= n[:, None]).ravel() for n in sizes]).mean()


def cells(lengths, batches):
    return sum(len(sizes) * max(sizes) for sizes in as_lengths(batches, lengths))


def real(lengths, batches):
    return sum(flat(as_lengths(batches, lengths)))


right("padding-share")(lambda n, b: float(1 - Fraction(real(n, b), cells(n, b))))
wrong("padding-share", "real-share", "the rest")(lambda n, b: real(n, b) / cells(n, b))
wrong("padding-share", "mean-of-shares", "divide once")(
    lambda n, b: np.mean([counts_in_masks(n, [batch]) for batch in b])
)
wrong("padding-share", "one-width", "its own")(lambda n, b: 1 - real(n, b) / len(flat(b)) / max(n))
wrong("padding-share", "divided-by-real", "all tokens")(lambda n, b: cells(n, b) / real(n, b) - 1)
wrong("padding-share", "unused-samples", "exactly once")(lambda n, b: 1 - sum(n) / cells(n, b))
wrong("padding-share", "values", "should be")(
    lambda n, b: counts_in_masks(n, list(map(list, set(map(tuple, b)))))
)


# pooled-batches


def longest_first(indices, lengths):
    return sorted(indices, key=lengths.__getitem__, reverse=True)


def by_argsort(indices, lengths):
    ranks = torch.tensor(lengths)[list(indices)].argsort(descending=True, stable=True)
    return [indices[rank] for rank in ranks]


def stable_when_short(indices, lengths):
    """Stands in for an unstable argsort, whose order of ties depends on the processor."""
    return longest_first(indices if len(indices) <= 16 else indices[::-1], lengths)


def pooling(sort=longest_first, drop_last=False):
    return lambda order, lengths, batch_size, pool_size: flat(
        cut(sort(pool, lengths), batch_size, drop_last) for pool in cut(order, pool_size)
    )


pools = right("pooled-batches")(pooling())


@right("pooled-batches")
def sorts_once(order, lengths, batch_size, pool_size):
    order = np.array(order)
    ranked = order[np.lexsort((-np.array(lengths)[order], np.arange(len(order)) // pool_size))]
    starts = [place for place in range(1, len(order)) if place % pool_size % batch_size == 0]
    return [tuple(batch) for batch in np.split(ranked, starts)]


wrong("pooled-batches", "one-pool", "undoes the shuffle")(
    lambda o, n, b, p: cut(longest_first(o, n), b)
)
wrong("pooled-batches", "shortest-first", "longest come first")(
    pooling(lambda pool, n: sorted(pool, key=n.__getitem__))
)
wrong("pooled-batches", "lengths-returned", "holds indices")(
    lambda o, n, b, p: as_lengths(pools(o, n, b, p), n)
)
wrong("pooled-batches", "batch-spans-pools", "by itself")(
    lambda o, n, b, p: cut(flat(pools(o, n, b, p)), b)
)
wrong("pooled-batches", "ties-reordered", "equal length")(
    pooling(lambda pool, n: sorted(pool, key=n.__getitem__)[::-1])
)
wrong("pooled-batches", "ties-reordered", "equal length")(
    pooling(lambda pool, n: longest_first(sorted(pool), n))
)
wrong("pooled-batches", "samples-lost", "in no batch")(pooling(drop_last=True))
wrong("pooled-batches", "ties-reordered", "only if you ask")(pooling(stable_when_short))
right("pooled-batches")(pooling(by_argsort))


# restore-order


@right("restore-order")
def writes_each_batch_home(outputs, batches):
    result = torch.empty_like(torch.cat(outputs))
    for output, batch in zip(outputs, batches):
        result[batch] = output
    return result


@right("restore-order")
def sorts_pairs(outputs, batches):
    return torch.stack([row for _, row in sorted(zip(flat(batches), flat(outputs)))])


equivalent("restore-order", "order = torch.Tensor([index for batch in batches for index in batch])")
wrong("restore-order", "not-restored", "still in the order")(lambda out, b: torch.cat(out))
wrong("restore-order", "permuted-again", "inverse")(lambda out, b: torch.cat(out)[flat(b)])
wrong("restore-order", "stacked", "with cat")(lambda out, b: torch.stack(out))
wrong("restore-order", "dtype", "int64")(lambda out, b: sorts_pairs(out, b).float())
wrong("restore-order", "device", "on the CPU")(
    lambda out, b: torch.tensor(sorts_pairs(out, b).tolist(), dtype=out[0].dtype)
)
wrong("restore-order", "dtype", "float64")(
    lambda out, b: torch.tensor(sorts_pairs(out, b).tolist(), device=out[0].device)
)
wrong("restore-order", "values", "should be")(
    lambda out, b: sorts_pairs(out, b).float().to(out[0].dtype)
)
wrong("restore-order", "order-changed", "another order")(
    lambda out, b: sorts_pairs(out, b) if len(out) > 1 else out[0]
)


# token-batches


def budgeting(cost=lambda sizes: len(sizes) * max(sizes), keeps_empty=False):
    def token_batches(order, lengths, max_tokens):
        batches, batch = [], []
        for index in order:
            if (batch or keeps_empty) and cost([lengths[i] for i in [*batch, index]]) > max_tokens:
                batches.append(batch)
                batch = []
            batch.append(index)
        return [*batches, batch]

    return token_batches


budgets = right("token-batches")(budgeting())


@right("token-batches")
def takes_the_longest_prefix(order, lengths, max_tokens):
    if not order:
        return []
    costs = np.maximum.accumulate(np.array(lengths)[order]) * np.arange(1, len(order) + 1)
    rows = max(1, (costs <= max_tokens).sum())
    return [order[:rows], *takes_the_longest_prefix(order[rows:], lengths, max_tokens)]


wrong("token-batches", "empty-batch", "is empty")(budgeting(keeps_empty=True))
wrong("token-batches", "samples-lost", "last batch")(lambda *given: budgets(*given)[:-1])
wrong("token-batches", "padding-not-counted", "padding too")(budgeting(sum))
wrong("token-batches", "newest-as-longest", "sorted order")(budgeting(lambda n: len(n) * n[-1]))
wrong("token-batches", "newcomer-not-measured", "widens")(budgeting(lambda n: len(n) * max(n[:-1])))
wrong("token-batches", "exact-fit-refused", "exactly")(lambda o, n, most: budgets(o, n, most - 1))


@wrong("token-batches", "closed-early", "linger")
def never_resets_the_width(order, lengths, max_tokens):
    batches, longest = [], 0
    for index in order:
        longest = max(longest, lengths[index])
        if not batches or (len(batches[-1]) + 1) * longest > max_tokens:
            batches.append([])
        batches[-1].append(index)
    return batches


@wrong("token-batches", "over-budget", "opens a new batch")
def forgets_the_opener(order, lengths, max_tokens):
    batches, longest = [[]], 0
    for index in order:
        longest = max(longest, lengths[index])
        if batches[-1] and (len(batches[-1]) + 1) * longest > max_tokens:
            batches.append([])
            longest = 0
        batches[-1].append(index)
    return batches


@wrong("token-batches", "empty-batch", "is empty")
def sets_long_samples_apart(order, lengths, max_tokens):
    batches, batch = [], []
    for index in order:
        if batch and cells(lengths, [[*batch, index]]) > max_tokens:
            batches.append(batch)
            batch = []
        if lengths[index] > max_tokens:
            batches.append([index])
        else:
            batch.append(index)
    return [*batches, batch]


# first-fit


@right("first-fit")
def fills_one_row_at_a_time(lengths, width, sort=longest_first, looks_back=True):
    waiting, rows = sort(range(len(lengths)), lengths), []
    while waiting:
        row, room = [], width
        for index in waiting:
            if lengths[index] <= room or not row:
                row.append(index)
                room -= lengths[index]
            elif not looks_back:
                break
        rows.append(row)
        waiting = [index for index in waiting if index not in row]
    return rows


@right("first-fit")
def opens_every_row_first(lengths, width, choose=lambda room, n: np.argmax(room >= n)):
    rows, room = [[] for _ in lengths], np.full(len(lengths), width)
    for index in np.argsort(-np.array(lengths), kind="stable"):
        row = choose(room, lengths[index])
        rows[row].append(index)
        room[row] -= lengths[index]
    return [row for row in rows if row]


wrong("first-fit", "not-sorted", "as they come")(
    lambda n, w: fills_one_row_at_a_time(n, w, lambda indices, n: list(indices))
)
wrong("first-fit", "shortest-first", "start with the shortest")(
    lambda n, w: fills_one_row_at_a_time(n, w, lambda i, n: sorted(i, key=n.__getitem__))
)
wrong("first-fit", "last-row-only", "earlier one")(
    lambda n, w: fills_one_row_at_a_time(n, w, looks_back=False)
)
wrong("first-fit", "exact-fit-refused", "exactly")(lambda n, w: fills_one_row_at_a_time(n, w - 1))
wrong("first-fit", "lengths-returned", "the indices")(
    lambda n, w: as_lengths(fills_one_row_at_a_time(n, w), n)
)
wrong("first-fit", "length", "should have")(
    lambda n, w: opens_every_row_first(n, w, lambda room, n: np.where(room < n, 99, room).argmin())
)


@wrong("first-fit", "placed-twice", "more than once")
def forgets_to_break(lengths, width):
    rows = []
    for index in longest_first(range(len(lengths)), lengths):
        roomy = [row for row in rows if sum(lengths[i] for i in [*row, index]) <= width]
        for row in roomy:
            row.append(index)
        if not roomy:
            rows.append([index])
    return rows


wrong("first-fit", "values", "should be")(
    lambda n, w: fills_one_row_at_a_time(n, w, stable_when_short)
)


# packed-row


def packing(labelled=lambda ids: [-100, *ids[1:]]):
    return lambda samples: {
        "labels": torch.tensor([flat(map(labelled, samples))]),
        "input_ids": torch.tensor([flat(samples)]),
        "position_ids": torch.cat([torch.arange(len(ids)) for ids in samples])[None],
    }


packs = right("packed-row")(packing())


@right("packed-row")
def pads_and_unpads(samples):
    rows = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, samples)), True, -1)
    positions = (rows >= 0).nonzero().T[1:]
    ids = rows[rows >= 0][None]
    return dict(input_ids=ids, position_ids=positions, labels=ids.where(positions > 0, -100))


wrong("packed-row", "no-batch-axis", "[1, T]")(lambda s: {k: v[0] for k, v in packs(s).items()})
wrong("packed-row", "positions-run-on", "start again")(lambda s: packs([flat(s)]))
wrong("packed-row", "border-labelled", "first token")(packing(list))
wrong("packed-row", "last-token-unlabelled", "EOS")(packing(lambda ids: [*ids[:-1], -100]))
wrong("packed-row", "shifted", "shifts them again")(packing(lambda ids: [*ids[1:], -100]))


@wrong("packed-row", "input-changed", "changed its input `samples`")
def overwrites_first_tokens(samples):
    batch = packs(samples)
    for sample in samples:
        sample[0] = -100
    return batch


@wrong("packed-row", "values", "should be")
def marks_the_borders_with_one(samples):
    batch = packing(lambda ids: [1, *ids[1:]])(samples)
    return {**batch, "labels": batch["labels"].masked_fill(batch["labels"] == 1, -100)}


# block-mask


@right("block-mask")
def looks_back_as_far_as_its_position(position_ids):
    steps = torch.arange(position_ids.shape[1], device=position_ids.device)
    distance = steps[:, None] - steps
    return (distance >= 0) & (distance <= position_ids[..., None])


@right("block-mask")
def joins_triangles(position_ids):
    masks = []
    for row in position_ids.tolist():
        sizes = [position + 1 for position, after in zip(row, [*row[1:], 0]) if after == 0]
        masks.append(torch.block_diag(*[torch.ones(n, n).tril() for n in sizes]))
    return torch.stack(masks).bool().to(position_ids.device)


def together(positions):
    sample = (positions == 0).cumsum(1)
    return sample[:, :, None] == sample[:, None]


wrong("block-mask", "only-causal", "plain causal")(lambda p: torch.ones_like(together(p)).tril())
wrong("block-mask", "sees-the-future", "right for BERT")(together)
wrong("block-mask", "looks-forward", "changed places")(lambda p: together(p).triu())
wrong("block-mask", "blind-to-itself", "at itself")(lambda p: together(p).tril(-1))
wrong("block-mask", "positions-compared", "which sample")(lambda p: p[:, :, None] >= p[:, None])
wrong("block-mask", "inverted", "opposite")(lambda p: ~together(p).tril())
wrong("block-mask", "device", "on the CPU")(lambda p: together(p.cpu()).tril())


@wrong("block-mask", "first-row-for-all", "boundaries of its own")
def from_the_first_row(position_ids):
    sample = (position_ids[0] == 0).cumsum(0)
    return (sample[:, None] == sample).tril().expand(len(position_ids), -1, -1)

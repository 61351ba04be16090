import numpy as np
import torch
import torch.nn.functional as F
from torch.nn.utils import rnn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

import course_lib
from tests.answers import equivalent, right, wrong

# pad-collate


@right("pad-collate")
def fills_a_rectangle(samples, pad_id):
    lengths = torch.tensor([len(ids) for ids, _ in samples])
    padded = torch.full((len(samples), lengths.max()), pad_id)
    for row, (ids, _) in enumerate(samples):
        padded[row, : len(ids)] = ids
    return [padded, lengths, torch.LongTensor([label for _, label in samples])]


@right("pad-collate")
def transposes_and_prints(batch, filler=0):
    print("collating", len(batch))
    rows, labels = zip(*batch)
    padded = pad_sequence([torch.tensor(row) for row in rows], padding_value=filler).T
    return padded, torch.as_tensor(list(map(len, rows))), torch.tensor(labels)


def collate_with(pad, measure=lambda rows, padded, pad_id: [len(row) for row in rows]):
    def pad_collate(samples, pad_id):
        rows, labels = zip(*samples)
        padded = pad(rows, pad_id)
        return padded, torch.as_tensor(measure(rows, padded, pad_id)), torch.tensor(labels)

    return pad_collate


def pad_rightly(rows, pad_id):
    return pad_sequence(rows, True, pad_id)


wrong("pad-collate", "time-first", "[T, B]")(collate_with(lambda r, p: pad_sequence(r, False, p)))
wrong("pad-collate", "pad-id-ignored", "with 0")(collate_with(lambda r, p: pad_sequence(r, True)))
wrong("pad-collate", "padded-left", "left")(
    collate_with(lambda rows, pad_id: pad_sequence(rows, True, pad_id, "left"))
)
wrong("pad-collate", "values", "16777217")(
    collate_with(lambda rows, pad_id: pad_rightly([r.float() for r in rows], pad_id).long())
)
wrong("pad-collate", "shape", "[2, 600]")(
    collate_with(lambda rows, pad_id: pad_rightly(rows, pad_id)[:, :512])
)
wrong("pad-collate", "lengths-after-padding", "after padding")(
    collate_with(pad_rightly, lambda rows, padded, pad_id: [len(row) for row in padded])
)
wrong("pad-collate", "lengths-from-values", "happens to equal pad_id")(
    collate_with(pad_rightly, lambda rows, padded, pad_id: (padded != pad_id).sum(1))
)
wrong("pad-collate", "lengths-from-values", "happens to equal pad_id")(
    collate_with(pad_rightly, lambda rows, padded, p: [(r != p).nonzero().max() + 1 for r in rows])
)
wrong("pad-collate", "borrowed", "calls pad")(
    collate_with(lambda r, p: course_lib.pad(r, p).values)
)


@wrong("pad-collate", "sorted", "Keep their order")
def sorts(samples, pad_id):
    return fills_a_rectangle(sorted(samples, key=lambda s: len(s[0]), reverse=True), pad_id)


@wrong("pad-collate", "parts-swapped", "holds the labels")
def labels_second(samples, pad_id):
    padded, lengths, labels = fills_a_rectangle(samples, pad_id)
    return padded, labels, lengths


@wrong("pad-collate", "type", "become one tensor")
def lengths_as_a_list(samples, pad_id):
    padded, lengths, labels = fills_a_rectangle(samples, pad_id)
    return padded, lengths.tolist(), labels


def through(sentinel):
    def pad(rows, pad_id):
        batch = pad_rightly(rows, sentinel)
        return batch.masked_fill(batch == sentinel, pad_id)

    return collate_with(pad)


def fills_the_trailing_zeros(rows, pad_id):
    batch = pad_rightly(rows, 0)
    return batch.masked_fill(batch.flip(1).abs().cumsum(1).flip(1) == 0, pad_id)


wrong("pad-collate", "values", "should be 0")(collate_with(fills_the_trailing_zeros))

for sentinel in (0, 1, -1, -100):
    wrong("pad-collate", "values", f"Where {sentinel} is expected, yours has 9")(through(sentinel))


# length-mask


@right("length-mask")
def row_by_row(lengths, max_len):
    mask = lengths.new_zeros(len(lengths), max_len, dtype=torch.bool)
    for row, length in enumerate(lengths):
        mask[row, :length] = True
    return mask


@right("length-mask")
def in_a_device_block(lengths, max_len):
    with torch.device(lengths.device):
        return torch.arange(1, max_len + 1) <= lengths.view(-1, 1)


@right("length-mask")
def by_device_type(lengths, max_len):
    return lengths.unsqueeze(1).gt(torch.arange(max_len, device=lengths.device.type))


@right("length-mask")
def through_numpy(lengths, max_len):
    mask = np.arange(max_len) < lengths.cpu().numpy()[:, None]
    return torch.from_numpy(mask).to(lengths.device)


def positions(lengths, width):
    return torch.arange(width, device=lengths.device)


wrong("length-mask", "inverted", "True at the padding")(lambda n, t: positions(n, t) >= n[:, None])
wrong("length-mask", "one-too-many", "count from 0")(lambda n, t: positions(n, t) <= n[:, None])
wrong("length-mask", "one-too-few", "hides its last")(lambda n, t: positions(n, t) + 1 < n[:, None])
wrong("length-mask", "max-len-ignored", "max_len")(lambda n, t: positions(n, n.max()) < n[:, None])
wrong("length-mask", "not-bool", "gives bool")(lambda n, t: (positions(n, t) < n[:, None]).long())
wrong("length-mask", "device", "device=")(lambda n, t: torch.arange(t) < n[:, None])
wrong("length-mask", "device", "on the CPU")(lambda n, t: torch.arange(t) < n.cpu()[:, None])
wrong("length-mask", "broadcast", "do not broadcast")(lambda n, t: positions(n, t) < n)
wrong("length-mask", "transposed", "transposed")(lambda n, t: positions(n, t)[:, None] < n)
wrong("length-mask", "lost-axis", "size 1")(lambda n, t: (positions(n, t) < n[:, None]).squeeze())
wrong("length-mask", "borrowed", "calls length_mask")(course_lib.length_mask)
wrong("length-mask", "values", "256")(lambda n, t: positions(n, t).byte() < n[:, None])


# masked-mean


@right("masked-mean")
def mean_by_rows(x, mask):
    return torch.stack([row[real].mean(0) for row, real in zip(x, mask)])


@right("masked-mean")
def mean_with_epsilon(x, mask):
    return torch.einsum("btd,bt->bd", x, mask.float()) / (mask.sum(1, keepdim=True) + 1e-6)


@right("masked-mean")
def mean_of_what_is_not_nan(x, mask):
    return torch.where(mask[..., None], x, torch.tensor(torch.nan)).nanmean(1)


def real_sum(x, mask):
    return (x * mask[..., None]).sum(1)


def counts(mask):
    return mask.sum(1, keepdim=True)


wrong("masked-mean", "mask-ignored", "plain mean")(lambda x, m: x.mean(1))
wrong("masked-mean", "divided-by-width", "divide by T")(lambda x, m: (x * m[..., None]).mean(1))
wrong("masked-mean", "padding-in-sum", "still in your sum")(lambda x, m: x.sum(1) / counts(m))
wrong("masked-mean", "divided-by-batch-count", "whole batch")(lambda x, m: real_sum(x, m) / m.sum())
wrong("masked-mean", "inverted", "add up the padding")(lambda x, m: real_sum(x, ~m) / counts(m))
wrong("masked-mean", "not-divided", "has to divide")(real_sum)
wrong("masked-mean", "counts-across", "keepdim")(lambda x, m: real_sum(x, m) / m.sum(1))
wrong("masked-mean", "right-padding-assumed", "padding comes first")(
    lambda x, m: torch.stack([row[:n].mean(0) for row, n in zip(x, m.sum(1))])
)
wrong("masked-mean", "values", "should be 1.5")(
    lambda x, m: real_sum(x, m) / ((x * m[..., None]) != 0).sum(1)
)


@wrong("masked-mean", "input-changed", "changed its input `x`")
def zeroes_in_place(x, mask):
    x[~mask] = 0
    return x.sum(1) / counts(mask)


@wrong("masked-mean", "device", "on the CPU")
def fills_a_cpu_tensor(x, mask):
    means = torch.zeros(len(x), x.shape[2])
    for row in range(len(x)):
        means[row] = x[row][mask[row]].mean(0)
    return means


@wrong("masked-mean", "values", "-100")
def marks_the_padding(x, mask):
    marked = x.masked_fill(~mask[..., None], -100)
    return marked.masked_fill(marked == -100, torch.nan).nanmean(1)


# masked-loss


def each_loss(logits, targets):
    return F.cross_entropy(logits.transpose(1, 2), targets, reduction="none")


right("masked-loss")(lambda x, y, m: (each_loss(x, y) * m).sum() / m.sum())
right("masked-loss")(lambda x, y, m: F.cross_entropy(x.permute(0, 2, 1), y.masked_fill(~m, -100)))
right("masked-loss")(lambda x, y, m: -x.log_softmax(-1).gather(2, y[..., None])[m].mean())

wrong("masked-loss", "mask-ignored", "every position")(lambda x, y, m: each_loss(x, y).mean())
wrong("masked-loss", "divided-by-cells", "B * T")(lambda x, y, m: (each_loss(x, y) * m).mean())
wrong("masked-loss", "mean-of-means", "short row")(
    lambda x, y, m: ((each_loss(x, y) * m).sum(1) / m.sum(1)).mean()
)
wrong("masked-loss", "not-averaged", "total")(lambda x, y, m: each_loss(x, y)[m].sum())
wrong("masked-loss", "inverted", "padding alone")(lambda x, y, m: each_loss(x, y)[~m].mean())
wrong("masked-loss", "class-zero-ignored", "0 is a real class")(
    lambda x, y, m: F.cross_entropy(x.transpose(1, 2), y, ignore_index=0)
)
wrong("masked-loss", "class-zero-ignored", "0 is a real class")(
    lambda x, y, m: F.cross_entropy(x.transpose(1, 2), y * m, ignore_index=0)
)
wrong("masked-loss", "softmax-twice", "wants logits")(
    lambda x, y, m: F.cross_entropy(x[m].softmax(-1), y[m])
)
wrong("masked-loss", "plain-number", "no gradient")(
    lambda x, y, m: each_loss(x, y)[m].mean().item()
)
wrong("masked-loss", "no-gradient", "nothing would train")(
    lambda x, y, m: torch.tensor(each_loss(x, y)[m].tolist()).mean()
)
wrong("masked-loss", "wrong-gradient", "gradient")(
    lambda x, y, m: (x.logsumexp(-1).detach() - x.gather(2, y[..., None])[..., 0])[m].mean()
)
wrong("masked-loss", "overflow", "stay finite")(
    lambda x, y, m: F.nll_loss(x[m].softmax(-1).log(), y[m])
)
wrong("masked-loss", "class-axis", "axis 1")(
    lambda x, y, m: F.cross_entropy(x, y.masked_fill(~m, -100))
)


@wrong("masked-loss", "input-changed", "changed its input `targets`")
def overwrites_targets(logits, targets, mask):
    targets[~mask] = -100
    return F.cross_entropy(logits.flatten(0, 1), targets.flatten())


wrong("masked-loss", "class-axis", "same N tokens")(
    lambda x, y, m: F.cross_entropy(x[m], y.flatten())
)


# last-state

right("last-state")(lambda out, n: out[torch.arange(len(out)), n - 1])  # CPU indices are allowed
right("last-state")(lambda out, n: torch.stack([row[k - 1] for row, k in zip(out, n)]))
right("last-state")(
    lambda out, n: out.gather(1, (n - 1).view(-1, 1, 1).expand(-1, 1, out.shape[2])).squeeze(1)
)
equivalent("last-state", "row_numbers = torch.arange(len(outputs))")
wrong("last-state", "last-column", "reading padding")(lambda out, n: out[:, -1])
wrong("last-state", "one-too-far", "one step too far")(lambda out, n: out[range(len(n)), n])
wrong("last-state", "every-pair", "[B, B, D]")(lambda out, n: out[:, n - 1])
wrong("last-state", "longest-for-all", "same step")(lambda out, n: out[:, n.max() - 1])
wrong("last-state", "lost-axis", "size 1")(lambda out, n: out[range(len(n)), n - 1].squeeze())


@wrong("last-state", "input-changed", "changed its input `lengths`")
def decrements_in_place(outputs, lengths):
    lengths -= 1
    return outputs[range(len(lengths)), lengths]


@wrong("last-state", "values", "should be -")
def takes_the_greatest(outputs, lengths):
    is_last = positions(lengths, outputs.shape[1]) == lengths[:, None] - 1
    return (outputs * is_last[..., None]).amax(1)


# masked-attention


def hiding(scores, hidden, value=-torch.inf):
    return scores.masked_fill(hidden, value).softmax(-1)


right("masked-attention")(lambda s, m: hiding(s, ~m.unsqueeze(1), -1e9))
right("masked-attention")(lambda s, m: F.softmax(s + m[:, None].float().log(), dim=2))
wrong("masked-attention", "mask-ignored", "plain softmax")(lambda s, m: s.softmax(-1))
wrong("masked-attention", "scores-zeroed", "exp(0)")(lambda s, m: (s * m[:, None]).softmax(-1))
wrong("masked-attention", "masked-after-softmax", "add up to 1")(
    lambda s, m: s.softmax(-1) * m[:, None]
)
wrong("masked-attention", "inverted", "goes to the padding")(lambda s, m: hiding(s, m[:, None]))
wrong("masked-attention", "queries-masked", "the keys")(lambda s, m: hiding(s, ~m[:, :, None]))
wrong("masked-attention", "padded-queries-differ", "padded query")(
    lambda s, m: hiding(s, ~(m[:, None] & m[:, :, None]))
)
wrong("masked-attention", "padding-outweighs", "-inf")(
    lambda s, m: F.normalize(s.softmax(-1) * m[:, None], p=1, dim=-1)
)
wrong("masked-attention", "broadcast", "do not broadcast")(lambda s, m: hiding(s, ~m))


wrong("masked-attention", "penalty-too-small", "fixed amount")(
    lambda scores, mask: (scores - 1e4 * ~mask[:, None]).softmax(-1)
)
wrong("masked-attention", "penalty-too-small", "-inf")(
    lambda s, m: (s - 1e9 * ~m[:, None]).softmax(-1)
)
wrong("masked-attention", "penalty-too-small", "-inf")(lambda s, m: hiding(s, ~m[:, None], -100))
wrong("masked-attention", "penalty-too-small", "-inf")(lambda s, m: hiding(s, ~m[:, None], -1e4))
right("masked-attention")(lambda s, m: (s + ~m[:, None] * torch.finfo(s.dtype).min).softmax(-1))


@wrong("masked-attention", "not-finite", "nan or inf")
def softmax_by_hand(scores, mask):
    powers = scores.masked_fill(~mask[:, None], -torch.inf).exp()
    return powers / powers.sum(-1, keepdim=True)


@right("masked-attention")
def through_logsumexp(scores, mask):
    hidden = scores.masked_fill(~mask[:, None], -torch.inf)
    return (hidden - hidden.logsumexp(-1, keepdim=True)).exp()


# packed-lstm


@right("packed-lstm")
def one_row_at_a_time(lstm, x, lengths):
    outputs = x.new_zeros(*x.shape[:2], 2 * lstm.hidden_size)
    for row, length in enumerate(lengths.tolist()):
        outputs[row, :length] = lstm(x[row : row + 1, :length])[0][0]
    return outputs


@right("packed-lstm")
def sorts_and_unsorts(lstm, x, lengths):
    lengths, order = lengths.sort(descending=True)
    outputs = lstm(pack_padded_sequence(x[order], lengths.tolist(), True))[0]
    return pad_packed_sequence(outputs, True, total_length=x.size(1))[0][order.argsort()]


@right("packed-lstm")
def packs_a_list(lstm, x, lengths):
    packed = rnn.pack_sequence([row[:n] for row, n in zip(x, lengths)], enforce_sorted=False)
    outputs = pad_sequence(rnn.unpack_sequence(lstm(packed)[0]), batch_first=True)
    return F.pad(outputs, (0, 0, 0, x.shape[1] - outputs.shape[1]))


def run_packed(lstm, x, lengths, batch_first=True, enforce_sorted=False):
    return lstm(pack_padded_sequence(x, lengths, batch_first, enforce_sorted))[0]


def unpacked(outputs, x):
    return pad_packed_sequence(outputs, True, total_length=x.shape[1])[0]


wrong("packed-lstm", "not-packed", "read the padding")(lambda f, x, n: f(x)[0])
wrong("packed-lstm", "masked-afterwards", "backward direction")(
    lambda f, x, n: f(x)[0] * course_lib.length_mask(n, x.shape[1])[..., None]
)
wrong("packed-lstm", "width-lost", "total length")(
    lambda f, x, n: pad_packed_sequence(run_packed(f, x, n.cpu()), True)[0]
)
wrong("packed-lstm", "still-packed", "Unpack")(run_packed)
wrong("packed-lstm", "pair-returned", "first item")(
    lambda f, x, n: pad_packed_sequence(run_packed(f, x, n), True)
)
wrong("packed-lstm", "needs-sorting", "not sorted")(lambda f, x, n: run_packed(f, x, n, True, True))
wrong("packed-lstm", "lengths-on-gpu", "on the CPU")(
    lambda f, x, n: unpacked(run_packed(f, x, n), x)
)
wrong("packed-lstm", "packed-time-first", "batch comes first")(
    lambda f, x, n: unpacked(run_packed(f, x, n, batch_first=False), x)
)


@wrong("packed-lstm", "raised", "expanded size")
def fills_a_tensor_like_x(lstm, x, lengths):
    outputs = torch.zeros_like(x)
    for row, length in enumerate(lengths.tolist()):
        outputs[row, :length] = lstm(x[row, :length])[0]
    return outputs


@wrong("packed-lstm", "order-changed", "another order")
def sorts_twice(lstm, x, lengths):
    order = lengths.argsort(descending=True)
    return one_row_at_a_time(lstm, x[order], lengths[order])[order]


wrong("packed-lstm", "raised", "out of range")(lambda f, x, n: f(x)[2])

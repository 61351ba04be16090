import random
from itertools import groupby

import numpy as np
import torch
import torch.nn.functional as F

from tests.answers import equivalent, right, wrong

# next-token-loss


def flat_loss(logits, labels, **options):
    return F.cross_entropy(logits.flatten(0, 1), labels.flatten(), **options)


right("next-token-loss")(lambda x, y: F.cross_entropy(x.mT, F.pad(y, (-1, 1), value=-100)))


@right("next-token-loss")
def picks_log_probabilities(logits, labels):
    rows, steps = (labels[:, 1:] >= 0).nonzero(as_tuple=True)
    return -logits.log_softmax(-1)[rows, steps, labels[rows, steps + 1]].mean()


wrong("next-token-loss", "not-shifted", "learns to copy")(flat_loss)
wrong("next-token-loss", "shifted-backwards", "before it")(
    lambda x, y: flat_loss(x[:, 1:], y[:, :-1])
)
wrong("next-token-loss", "divided-by-cells", "in your count")(
    lambda x, y: flat_loss(x[:, :-1], y[:, 1:], reduction="none").mean()
)
wrong("next-token-loss", "rows-run-together", "flatten before")(
    lambda x, y: F.cross_entropy(x.flatten(0, 1)[:-1], y.flatten()[1:])
)
wrong("next-token-loss", "mean-of-means", "short row")(
    lambda x, y: torch.stack([F.cross_entropy(a[:-1], b[1:]) for a, b in zip(x, y)]).nanmean()
)
wrong("next-token-loss", "class-axis", "axis 1")(lambda x, y: F.cross_entropy(x[:, :-1], y[:, 1:]))
wrong("next-token-loss", "view-after-slice", "reshape")(
    lambda x, y: F.cross_entropy(x[:, :-1].view(-1, x.shape[2]), y[:, 1:].view(-1))
)
wrong("next-token-loss", "no-gradient", "nothing would train")(
    lambda x, y: flat_loss(x[:, :-1], y[:, 1:]).detach()
)


# causal-labels

right("causal-labels")(lambda ids, mask: ids.where(mask * F.pad(mask, (1, -1)) > 0, -100))


@right("causal-labels")
def finds_the_first_by_argmax(ids, mask):
    labels = ids * mask - 100 * (1 - mask)
    labels[range(len(ids)), mask.argmax(1)] = -100
    return labels


def without_column_zero(labels):
    return labels.index_fill(1, torch.tensor([0]), -100)


wrong("causal-labels", "shifted", "shifts them again")(
    lambda ids, mask: F.pad(finds_the_first_by_argmax(ids, mask), (-1, 1), value=-100)
)
wrong("causal-labels", "first-token-labelled", "from a pad")(lambda i, m: i.where(m == 1, -100))
wrong("causal-labels", "column-zero", "further along")(
    lambda ids, mask: without_column_zero(ids.where(mask == 1, -100))
)
wrong("causal-labels", "padding-labelled", "write padding")(lambda i, m: without_column_zero(i))
wrong("causal-labels", "padding-labelled", "write padding")(lambda i, m: i * m)
wrong("causal-labels", "masked-by-id", "never learns to stop")(
    lambda ids, mask: without_column_zero(ids.where(ids != 3, -100))
)


@wrong("causal-labels", "input-changed", "changed its input `input_ids`")
def forgets_to_clone(ids, mask):
    ids[(mask == 0) | (mask.cumsum(1) == 1)] = -100
    return ids


@wrong("causal-labels", "values", "should be")
def marks_the_padding_with_one(ids, mask):
    marked = ids.where(mask * F.pad(mask, (1, -1)) > 0, 1)
    return marked.masked_fill(marked == 1, -100)


@wrong("causal-labels", "values", "should be")
def drops_the_last_token_too(ids, mask):
    return finds_the_first_by_argmax(ids, mask).where(F.pad(mask, (-1, 1)) > 0, -100)


# answer-feature


@right("answer-feature")
def cuts_the_whole_row(prompt, answer, eos_id, max_length):
    ids = [*prompt, *answer, eos_id]
    labels = [-100] * len(prompt) + ids[len(prompt) :]
    return {"labels": labels[-max_length:], "input_ids": ids[-max_length:]}


@right("answer-feature")
def builds_it_backwards(prompt, answer, eos_id, max_length):
    cells = [(t, t) for t in [eos_id, *answer[::-1]]] + [(t, -100) for t in prompt[::-1]]
    return dict(zip(("input_ids", "labels"), map(list, zip(*cells[:max_length][::-1]))))


def joined(prompt, target):
    return {"input_ids": prompt + target, "labels": [-100] * len(prompt) + target}


def relabelled(change):
    def answer_feature(*inputs):
        feature = cuts_the_whole_row(*inputs)
        return {**feature, "labels": change(**feature)}

    return answer_feature


wrong("answer-feature", "no-eos", "end its answer")(lambda p, a, e, n: joined(p[len(a) - n :], a))
wrong("answer-feature", "too-long", "its EOS")(lambda p, a, e, n: joined(p[len(a) - n :], [*a, e]))
wrong("answer-feature", "answer-cut", "Cut the prompt")(
    lambda p, a, e, n: {key: row[:n] for key, row in joined(p, [*a, e]).items()}
)
wrong("answer-feature", "prompt-end-cut", "from its start")(
    lambda p, a, e, n: joined(p[: n - len(a) - 1], [*a, e])
)
wrong("answer-feature", "prompt-labelled", "write prompts")(
    relabelled(lambda input_ids, labels: input_ids)
)
wrong("answer-feature", "eos-unlabelled", "when to stop")(
    relabelled(lambda input_ids, labels: [*labels[:-1], -100])
)
wrong("answer-feature", "shifted", "one place early")(
    relabelled(lambda input_ids, labels: [*labels[1:], -100])
)
wrong("answer-feature", "cut-though-it-fits", "starts below 0")(
    lambda p, a, e, n: joined(p[len(p) + len(a) + 1 - n :], [*a, e])
)


@wrong("answer-feature", "values", "should be")
def marks_the_prompt_with_zero(prompt, answer, eos_id, max_length):
    marked = [0] * len(prompt) + answer
    labels = [token or -100 for token in marked] + [eos_id]
    return {"input_ids": [*prompt, *answer, eos_id][-max_length:], "labels": labels[-max_length:]}


# decoder-inputs


@right("decoder-inputs")
def rolls(labels, start_id, pad_id):
    inputs = labels.roll(1, dims=1)
    inputs[:, 0] = start_id
    inputs[inputs < 0] = pad_id
    return inputs


@right("decoder-inputs")
def through_lists(labels, start_id, pad_id):
    rows = [[start_id] + [{-100: pad_id}.get(t, t) for t in row] for row in labels.tolist()]
    return labels.new_tensor(rows)[:, :-1]


equivalent("decoder-inputs", "return shifted.masked_fill_(shifted == -100, pad_id)")
wrong("decoder-inputs", "ignore-left-in", "look it up")(lambda y, s, p: rolls(y, s, -100))
wrong("decoder-inputs", "pad-id-ignored", "pad_id says")(lambda y, s, p: rolls(y, s, p * 0))
wrong("decoder-inputs", "not-shifted", "to copy")(lambda y, s, p: y.where(y >= 0, p))
wrong("decoder-inputs", "wrong-start", "column 0")(lambda y, s, p: rolls(y, p, p))
wrong("decoder-inputs", "last-cell-kept", "dropped none")(
    lambda y, s, p: F.pad(y.where(y >= 0, p), (1, 0), value=s)
)
wrong("decoder-inputs", "device", "device=")(
    lambda y, s, p: torch.cat([torch.full((len(y), 1), s), y.where(y >= 0, p)[:, :-1]], 1)
)


@wrong("decoder-inputs", "input-changed", "changed its input `labels`")
def replaces_in_the_labels(labels, start_id, pad_id):
    labels[labels == -100] = pad_id
    return rolls(labels, start_id, pad_id)


@wrong("decoder-inputs", "values", "should be")
def pads_with_one_first(labels, start_id, pad_id):
    ones = labels.where(labels >= 0, 1)[:, :-1]
    return F.pad(ones.masked_fill(ones == 1, pad_id), (1, 0), value=start_id)


# corrupt-tokens


def corrupting(second=0.5, draw=torch.rand, new_ids=torch.randint, first=0.8):
    def corrupt_tokens(ids, chosen, mask_id, vocab_size):
        masked = chosen & (draw(ids.shape) < first)
        swapped = chosen & ~masked & (draw(ids.shape) < second)
        inputs = torch.where(swapped, new_ids(vocab_size, ids.shape), ids)
        return inputs.masked_fill(masked, mask_id), ids.where(chosen, -100)

    return corrupt_tokens


two_draws = right("corrupt-tokens")(corrupting())


@right("corrupt-tokens")
def cell_by_cell(ids, chosen, mask_id, vocab_size):
    rows, source = ids.tolist(), random.SystemRandom()
    for row, column in chosen.nonzero().tolist():
        fates = [mask_id] * 8 + [source.randrange(vocab_size), rows[row][column]]
        rows[row][column] = source.choice(fates)
    return [torch.tensor(rows), (ids + 100) * chosen - 100]


def seeded(shape):
    return torch.rand(shape, generator=torch.manual_seed(0))


equivalent(
    "corrupt-tokens",
    "inputs = input_ids.masked_fill(chosen & (draw <= 0.8), mask_id)",
    "inputs = torch.where(chosen & (draw > 0.9), random_ids, inputs)",
)
wrong("corrupt-tokens", "wrong-rates", "only 2%")(corrupting(0.1))
wrong("corrupt-tokens", "wrong-rates", "100% were masked")(corrupting(first=1))
wrong("corrupt-tokens", "wrong-rates", "0% unchanged")(corrupting(1))
wrong("corrupt-tokens", "same-every-call", "seed")(corrupting(draw=seeded))
wrong("corrupt-tokens", "not-independent", "every token")(
    corrupting(draw=lambda shape: torch.rand(shape[1]))
)
wrong("corrupt-tokens", "not-independent", "every token")(
    corrupting(draw=lambda shape: torch.rand(shape[0], 1))
)
wrong("corrupt-tokens", "not-independent", "fixed share")(
    corrupting(draw=lambda shape: torch.randperm(shape.numel()).view(shape) / shape.numel())
)
wrong("corrupt-tokens", "not-uniform", "vocab_size - 1")(
    corrupting(new_ids=lambda size, shape: torch.randint(size - 1, shape))
)
wrong("corrupt-tokens", "not-uniform", "for every token")(
    corrupting(new_ids=lambda size, shape: torch.randint(size, ()))
)
wrong("corrupt-tokens", "not-uniform", "for every token")(
    corrupting(new_ids=lambda size, shape: torch.randint(size, shape[1:]))
)
wrong("corrupt-tokens", "outside-vocabulary", "upper end")(
    corrupting(new_ids=lambda size, shape: torch.randint(size + 1, shape))
)
wrong("corrupt-tokens", "unchosen-changed", "was not chosen")(
    lambda ids, chosen, *rest: (two_draws(ids, ids >= 0, *rest)[0], ids.where(chosen, -100))
)
wrong("corrupt-tokens", "parts-swapped", "holds the labels")(lambda *given: two_draws(*given)[::-1])


@wrong("corrupt-tokens", "wrong-labels", "three outcomes")
def labels_only_the_changed(ids, chosen, mask_id, vocab_size):
    inputs, _ = two_draws(ids, chosen, mask_id, vocab_size)
    return inputs, ids.where(inputs == mask_id, -100)


@wrong("corrupt-tokens", "input-changed", "changed its input `input_ids`")
def corrupts_in_place(ids, chosen, mask_id, vocab_size):
    inputs, labels = two_draws(ids, chosen, mask_id, vocab_size)
    return ids.copy_(inputs), labels


@wrong("corrupt-tokens", "wrong-rates", "100% unchanged")
def takes_zero_for_padding(ids, chosen, *rest):
    return two_draws(ids, chosen & (ids != 0), *rest)[0], ids.where(chosen, -100)


wrong("corrupt-tokens", "same-every-call", "same random ids")(
    corrupting(new_ids=lambda size, shape: torch.randint(size, shape, generator=torch.Generator()))
)


# choose-words


@right("choose-words")
def run_by_run(word_ids, p):
    flags = []
    for word, pieces in groupby(word_ids):
        flags += [word is not None and random.random() < p] * len(list(pieces))
    return flags


@right("choose-words")
def with_numpy_bools(word_ids, p):
    table = np.append(np.random.default_rng().random(1000) < p, False)
    return [table[-1 if word is None else word] for word in word_ids]


def spread(word_ids, words):
    return [word is not None and word in words for word in word_ids]


def distinct(word_ids):
    return sorted(set(word_ids) - {None})


equivalent(
    "choose-words",
    "is_chosen = {word: torch.rand(()).item() < p for word in word_ids}",
    "is_chosen = {word: torch.rand(()).item() <= p for word in set(word_ids)}",
)
wrong("choose-words", "word-split", "once for each word")(
    lambda ids, p: [word is not None and random.random() < p for word in ids]
)
wrong("choose-words", "special-chosen", "spare them")(lambda ids, p: run_by_run(map(str, ids), p))
wrong("choose-words", "word-zero", "is None")(
    lambda ids, p: run_by_run([w or None for w in ids], p)
)
wrong("choose-words", "wrong-rate", "several chances")(
    lambda ids, p: spread(ids, {word for word in ids if random.random() < p})
)
wrong("choose-words", "wrong-rate", "100%")(lambda ids, p: run_by_run(ids, 1 - p))
wrong("choose-words", "not-independent", "fixed share")(
    lambda ids, p: spread(ids, random.sample(distinct(ids), round(p * len(distinct(ids)))))
)
wrong("choose-words", "type", "plain bools")(lambda ids, p: torch.tensor(run_by_run(ids, p)))


@wrong("choose-words", "same-every-call", "seed")
def reseeds(word_ids, p):
    random.seed(0)
    return run_by_run(word_ids, p)


@wrong("choose-words", "word-split", "`is`")
def compares_by_identity(word_ids, p):
    flags = []
    for before, word in zip([None, *word_ids], word_ids):
        flags.append(word is not None and (flags[-1] if word is before else random.random() < p))
    return flags


# accumulation-weights


def shares(sizes):
    return (np.array(sizes) / np.sum(sizes)).tolist()


right("accumulation-weights")(lambda ys: shares([int(y.T[1:].ge(0).count_nonzero()) for y in ys]))


@right("accumulation-weights")
def counts_with_the_loss(label_batches):
    totals = [
        F.nll_loss(-torch.ones(y[:, 1:].numel(), y.max() + 1), y[:, 1:].flatten(), reduction="sum")
        for y in label_batches
    ]
    return F.normalize(torch.stack(totals), p=1, dim=0).tolist()


wrong("accumulation-weights", "equal-weights", "usual recipe")(lambda ys: [1 / len(ys)] * len(ys))
wrong("accumulation-weights", "by-rows", "by samples")(lambda ys: shares([len(y) for y in ys]))
wrong("accumulation-weights", "ignored-counted", "-100")(lambda ys: shares([y.numel() for y in ys]))
wrong("accumulation-weights", "first-column-counted", "column 0")(
    lambda ys: shares([(y != -100).sum() for y in ys])
)
wrong("accumulation-weights", "not-divided", "the counts")(
    lambda ys: [(y[:, 1:] != -100).sum().item() for y in ys]
)


@wrong("accumulation-weights", "values", "should be")
def totals_the_distinct_counts(label_batches):
    counts = [int((labels[:, 1:] != -100).sum()) for labels in label_batches]
    return [count / sum(set(counts)) for count in counts]

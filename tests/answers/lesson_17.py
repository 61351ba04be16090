import re
from itertools import accumulate

import numpy as np
import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence

from tests.answers import equivalent, right, wrong

# chat-prompt


def prompt_text(tokenizer, messages):
    return tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)


@right("chat-prompt")
def in_two_steps(tokenizer, messages):
    return tokenizer.encode(prompt_text(tokenizer, messages), add_special_tokens=False)


right("chat-prompt")(lambda t, m: t.convert_tokens_to_ids(t.tokenize(prompt_text(t, m))))
right("chat-prompt")(
    lambda t, m: t.apply_chat_template([m], add_generation_prompt=True, return_dict=False)[0]
)
wrong("chat-prompt", "doubled-bos", "BOS twice")(lambda t, m: t.encode(prompt_text(t, m)))
wrong("chat-prompt", "no-generation-prompt", "assistant's turn")(
    lambda t, m: t.apply_chat_template(m)["input_ids"]
)
wrong("chat-prompt", "bos-lost", "none to spare")(lambda t, m: t.encode(prompt_text(t, m))[1:])
wrong("chat-prompt", "bos-added", "last word")(
    lambda t, m: [t.bos_token_id, *(i for i in in_two_steps(t, m) if i != t.bos_token_id)]
)
wrong("chat-prompt", "whole-encoding", "input_ids")(
    lambda t, m: t.apply_chat_template(m, add_generation_prompt=True)
)
wrong("chat-prompt", "still-text", "needs its ids")(prompt_text)


# assistant-labels


@right("assistant-labels")
def looks_back_for_a_marker(ids, assistant_id, end_id):
    def last_marker(t):
        return next((token for token in ids[:t][::-1] if token in (assistant_id, end_id)), None)

    return [token if last_marker(t) == assistant_id else -100 for t, token in enumerate(ids)]


def by_pattern(pattern, replies=slice(None)):
    def assistant_labels(ids, assistant_id, end_id):
        text = "".join({assistant_id: "A", end_id: "E"}.get(token, "x") for token in ids)
        labels = [-100] * len(ids)
        for match in list(re.finditer(pattern, text))[replies]:
            labels[slice(*match.span())] = ids[slice(*match.span())]
        return labels

    return assistant_labels


right("assistant-labels")(by_pattern("(?<=A)x*E?"))
wrong("assistant-labels", "last-reply-only", "earlier ones")(
    by_pattern("(?<=A)x*E?", slice(-1, None))
)
wrong("assistant-labels", "first-reply-only", "Go on")(by_pattern("(?<=A)x*E?", slice(1)))
wrong("assistant-labels", "end-unlabelled", "learn to stop")(by_pattern("(?<=A)x*"))
wrong("assistant-labels", "header-labelled", "starts after it")(by_pattern("Ax*E?"))
wrong("assistant-labels", "one-place-early", "a token early")(by_pattern("Ax*"))
wrong("assistant-labels", "user-labelled", "user's messages")(by_pattern("(?<=A).*"))
wrong("assistant-labels", "every-end-labelled", "closes a reply")(by_pattern("(?<=A)x*E?|E"))
wrong("assistant-labels", "unfinished-reply", "still has labels")(by_pattern("(?<=A)x*E"))


@wrong("assistant-labels", "input-changed", "changed its input `input_ids`")
def labels_in_place(ids, assistant_id, end_id):
    ids[:] = looks_back_for_a_marker(ids, assistant_id, end_id)
    return ids


# fit-chat


def split(messages):
    return messages[: len(messages) % 2], messages[len(messages) % 2 :]


@right("fit-chat")
def grows_from_the_end(messages, length_of, max_length):
    (system, turns), kept = split(messages), []
    while turns and length_of(system + turns[-2:] + kept) <= max_length:
        turns, kept = turns[:-2], turns[-2:] + kept
    return kept and system + kept


@right("fit-chat")
def takes_the_longest_candidate(messages, length_of, max_length):
    starts = [i for i, message in enumerate(messages) if message["role"] == "user"]
    candidates = [[dict(m) for m in messages[: starts[0]] + messages[i:]] for i in starts]
    return max((c for c in candidates if length_of(c) <= max_length), key=len, default=[])


def dropping(shorten=lambda turns: turns[2:], at_least=0, keeps_system=False):
    def fit_chat(messages, length_of, max_length):
        system, turns = split(messages)
        while len(turns) > at_least and length_of(system + turns) > max_length:
            turns = shorten(turns)
        return system + turns if turns or keeps_system else []

    return fit_chat


wrong("fit-chat", "half-a-round", "together")(dropping(lambda turns: turns[1:]))
wrong("fit-chat", "newest-dropped", "from the start")(dropping(lambda turns: turns[:-2]))
wrong("fit-chat", "too-long", "return []")(dropping(at_least=2))
wrong("fit-chat", "system-alone", "no label")(dropping(keeps_system=True))
wrong("fit-chat", "system-dropped", "it stays")(lambda m, f, n: dropping()(split(m)[1], f, n))
wrong("fit-chat", "cut-though-it-fits", "exactly")(lambda m, f, n: dropping()(m, f, n - 1))
wrong("fit-chat", "cut-though-it-fits", "count a BOS")(
    lambda m, f, n: dropping()(m, lambda some: sum(f([one]) for one in some), n)
)


@wrong("fit-chat", "input-changed", "changed its input `messages`")
def deletes_in_place(messages, length_of, max_length):
    messages[:] = grows_from_the_end(messages, length_of, max_length)
    return messages


# preference-batch


def batch_of(rows, pad_token_id, side="right"):
    def pad(lists, value):
        return pad_sequence(list(map(torch.tensor, lists)), True, value, side)

    return {
        "input_ids": pad([a + b for a, b in rows], pad_token_id),
        "attention_mask": pad([[1] * len(a + b) for a, b in rows], 0),
        "completion_mask": pad([[0] * len(a) + [1] * len(b) for a, b in rows], 0),
    }


def rows_of(pairs, keys=("chosen_ids", "rejected_ids")):
    return [(pair["prompt_ids"], pair[key]) for key in keys for pair in pairs]


right("preference-batch")(lambda pairs, pad: batch_of(rows_of(pairs), pad))


@right("preference-batch")
def compares_columns_with_lengths(pairs, pad_token_id):
    rows = rows_of(pairs)
    starts, stops = torch.tensor([[len(a), len(a + b)] for a, b in rows]).T[:, :, None]
    columns = torch.arange(stops.max())
    ids = torch.full((len(rows), len(columns)), pad_token_id)
    ids[columns < stops] = torch.tensor([token for a, b in rows for token in a + b])
    return {
        "completion_mask": ((starts <= columns) & (columns < stops)).long(),
        "attention_mask": (columns < stops).long(),
        "input_ids": ids,
    }


def with_field(name, make):
    def preference_batch(pairs, pad_token_id):
        batch = batch_of(rows_of(pairs), pad_token_id)
        return {**batch, name: make(batch, pad_token_id)}

    return preference_batch


wrong("preference-batch", "pair-by-pair", "different prompts")(
    lambda pairs, pad: batch_of([row for pair in pairs for row in rows_of([pair])], pad)
)
wrong("preference-batch", "rejected-first", "worse reply")(
    lambda pairs, pad: batch_of(rows_of(pairs, ("rejected_ids", "chosen_ids")), pad)
)
wrong("preference-batch", "left-padded", "on the right")(
    lambda pairs, pad: batch_of(rows_of(pairs), pad, "left")
)
wrong("preference-batch", "prompt-scored", "not scored")(
    with_field("completion_mask", lambda batch, pad: batch["attention_mask"])
)
wrong("preference-batch", "padding-scored", "longest row")(
    with_field("completion_mask", lambda batch, pad: batch["completion_mask"].cummax(1).values)
)
wrong("preference-batch", "masked-by-id", "from the lengths")(
    with_field("attention_mask", lambda batch, pad: (batch["input_ids"] != pad).long())
)
wrong("preference-batch", "dtype", "int64")(
    with_field("attention_mask", lambda batch, pad: batch["attention_mask"].bool())
)


@wrong("preference-batch", "two-widths", "all 2B rows")
def pads_each_half_alone(pairs, pad_token_id):
    a, b = (batch_of(rows_of(pairs, [key]), pad_token_id) for key in ("chosen_ids", "rejected_ids"))
    return {name: torch.cat([a[name], b[name]]) for name in a}


# rollout-masks


def masking(reply_mask):
    def rollout_masks(sequences, prompt_mask, end_id):
        width = prompt_mask.shape[1]
        reply = reply_mask((sequences[:, width:] == end_id).long()).long()
        return torch.hstack([prompt_mask, reply]), F.pad(reply, (width, 0))

    return rollout_masks


by_product = right("rollout-masks")(
    masking(lambda ends: F.pad(1 - ends, (1, -1), value=1).cumprod(1))
)


@right("rollout-masks")
def switches_off_row_by_row(sequences, prompt_mask, end_id):
    width = prompt_mask.shape[1]
    completion = torch.zeros_like(sequences)
    for row, tokens in enumerate(sequences.tolist()):
        completion[row, width : [*tokens, end_id].index(end_id, width) + 1] = 1
    return [completion + F.pad(prompt_mask, (0, sequences.shape[1] - width)), completion]


equivalent("rollout-masks", "reply_mask = ends_before == 0")
wrong("rollout-masks", "end-left-out", "when to stop")(masking(lambda ends: ends.cumsum(1) == 0))
wrong("rollout-masks", "padding-kept", "did not write")(masking(torch.ones_like))
wrong("rollout-masks", "up-to-second-end", "second")(masking(lambda ends: ends.cumsum(1) <= 1))
wrong("rollout-masks", "masked-by-id", "by position")(masking(lambda ends: 1 - ends))
wrong("rollout-masks", "no-end", "argmax")(
    masking(lambda ends: torch.arange(ends.shape[1]) <= ends.argmax(1, keepdim=True))
)
wrong("rollout-masks", "prompt-mask-changed", "tells them apart")(
    lambda ids, mask, end: by_product(ids, torch.ones_like(mask), end)
)


@wrong("rollout-masks", "prompt-searched", "reply's columns only")
def searches_the_whole_row(sequences, prompt_mask, end_id):
    ends = (sequences == end_id).long()
    reply = (ends.cumsum(1) == ends).long()[:, prompt_mask.shape[1] :]
    return torch.hstack([prompt_mask, reply]), torch.hstack([prompt_mask * 0, reply])


# unpad-batch


@right("unpad-batch")
def through_lists(ids, mask):
    lengths = mask.sum(1).tolist()
    borders = ids.new_tensor(list(accumulate(lengths, initial=0)), dtype=torch.int32)
    return ids.masked_select(mask.bool()), borders, max(lengths)


@right("unpad-batch")
def reads_the_running_count(ids, mask):
    totals = F.pad(mask.flatten().cumsum(0), (1, 0))[:: mask.shape[1]].int()
    return [ids[mask.nonzero(as_tuple=True)], totals, int(totals.diff().max())]


def with_part(index, make):
    def unpad_batch(ids, mask):
        parts = list(through_lists(ids, mask))
        parts[index] = make(ids, mask)
        return tuple(parts)

    return unpad_batch


equivalent("unpad-batch", "cu_seq_lens = F.pad(lengths.cumsum(dim=-1), (1, 0)).to(torch.int32)")
wrong("unpad-batch", "no-leading-zero", "is lost")(with_part(1, lambda i, m: m.sum(1).cumsum(0)))
wrong("unpad-batch", "no-last-border", "B + 1")(
    with_part(1, lambda i, m: (m.sum(1).cumsum(0) - m.sum(1)).int())
)
wrong("unpad-batch", "not-cumulative", "the lengths")(
    with_part(1, lambda i, m: F.pad(m.sum(1), (1, 0)).int())
)
wrong("unpad-batch", "int64-borders", "convert after")(
    with_part(1, lambda i, m: F.pad(m.sum(1), (1, 0)).int().cumsum(0))
)
wrong("unpad-batch", "padded-width", "both sides")(with_part(2, lambda i, m: i.shape[1]))
wrong("unpad-batch", "right-padding-assumed", "Let the mask")(
    with_part(0, lambda i, m: torch.cat([row[:n] for row, n in zip(i, m.sum(1))]))
)


# expand-images


@right("expand-images")
def repeats_with_numpy(ids, labels, image_id, counts):
    is_image, repeats = np.equal(ids, image_id), np.ones(len(ids), dtype=int)
    repeats[is_image] = counts
    return tuple(np.repeat(x, repeats).tolist() for x in (ids, np.where(is_image, -100, labels)))


def splicing(label_of=lambda label: -100):
    def expand_images(ids, labels, image_id, counts):
        ids, labels = list(ids), list(labels)
        places = [t for t, token in enumerate(ids) if token == image_id]
        for t, count in reversed(list(zip(places, counts))):
            ids[t : t + 1], labels[t : t + 1] = [image_id] * count, [label_of(labels[t])] * count
        return [ids, labels]

    return expand_images


spliced = right("expand-images")(splicing())
wrong("expand-images", "placeholders-labelled", "each gets -100")(splicing(lambda label: label))
wrong("expand-images", "a-placeholder-labelled", "whatever it was")(
    splicing(lambda label: -100 if label in (4, 0) else label)
)
wrong("expand-images", "one-count-for-all", "its own")(
    lambda ids, labels, image, counts: spliced(ids, labels, image, counts[:1] * 9)
)
wrong("expand-images", "one-too-many", "was there")(
    lambda ids, labels, image, counts: spliced(ids, labels, image, [n + 1 for n in counts])
)
wrong("expand-images", "labels-remade", "Carry")(lambda ids, _, *rest: spliced(ids, ids, *rest))
wrong("expand-images", "labels-left-behind", "stayed")(
    lambda ids, labels, *rest: (spliced(ids, labels, *rest)[0], labels)
)


@wrong("expand-images", "values", "labels[0] should be 4")
def finds_the_placeholders_by_their_labels(ids, labels, image_id, counts):
    rest = iter(counts)
    repeats = [next(rest) if token == image_id else 1 for token in ids]
    labels = [-100 if label == image_id else label for label in labels]
    return np.repeat(ids, repeats).tolist(), np.repeat(labels, repeats).tolist()


@wrong("expand-images", "a-placeholder-labelled", "count is 1")
def takes_a_count_of_one_for_text(ids, labels, image_id, counts):
    rest = iter(counts)
    repeats = [next(rest) if token == image_id else 1 for token in ids]
    labels = [-100 if n > 1 else label for n, label in zip(repeats, labels)]
    return np.repeat(ids, repeats).tolist(), np.repeat(labels, repeats).tolist()


@wrong("expand-images", "labels-left-behind", "very place")
def pads_the_labels(ids, labels, image_id, counts):
    ids, _ = spliced(ids, labels, image_id, counts)
    return ids, labels + [-100] * (len(ids) - len(labels))


@wrong("expand-images", "input-changed", "changed its input `counts`")
def pops_the_counts(ids, labels, image_id, counts):
    return spliced(ids, labels, image_id, [counts.pop(0) for _ in range(len(counts))])

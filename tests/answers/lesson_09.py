import re
from itertools import groupby, takewhile

import numpy as np
import torch

from tests.answers import right, wrong

# align-labels


@right("align-labels")
def hands_each_tag_out_once(word_ids, tags):
    left = dict(enumerate(tags))
    return [left.pop(word, -100) for word in word_ids]


@right("align-labels")
def word_by_word(word_ids, tags):
    labels = np.full(len(word_ids), -100)
    for word, tag in enumerate(tags):
        if word in word_ids:
            labels[word_ids.index(word)] = tag
    return tuple(labels)


def labelling(is_first, filler=-100):
    def align_labels(word_ids, tags):
        around = zip([None, *word_ids], word_ids, [*word_ids[1:], None])
        return [tags[w] if is_first(before, w, after) else filler for before, w, after in around]

    return align_labels


wrong("align-labels", "every-piece", "three times")(labelling(lambda b, w, a: w is not None))
wrong("align-labels", "last-piece", "last piece")(labelling(lambda b, w, a: w not in (None, a)))
wrong("align-labels", "zero-filler", "real tag")(labelling(lambda b, w, a: w not in (None, b), 0))
wrong("align-labels", "word-zero-lost", "Word 0")(labelling(lambda b, w, a: w and w != b))
wrong("align-labels", "none-as-index", "None first")(labelling(lambda b, w, a: w != b))
wrong("align-labels", "by-position", "wrong token")(
    lambda ids, tags: ([-100, *tags] + [-100] * len(ids))[: len(ids)]
)
wrong("align-labels", "wrapped-round", "position 0")(
    lambda ids, tags: [-100 if w in (None, ids[i - 1]) else tags[w] for i, w in enumerate(ids)]
)


@wrong("align-labels", "tags-in-turn", "no tokens")
def takes_the_next_tag(word_ids, tags):
    queue = iter(tags)
    return [-100 if w in (None, b) else next(queue) for b, w in zip([None, *word_ids], word_ids)]


@wrong("align-labels", "same-tag-merged", "not tags")
def compares_tags(word_ids, tags):
    spread = [-100 if word is None else tags[word] for word in word_ids]
    return [-100 if tag == before else tag for before, tag in zip([None, *spread], spread)]


wrong("align-labels", "compared-with-is", "256")(
    labelling(lambda b, w, a: w is not None and w is not b)
)


# spread-labels


def spreading(later):
    def spread_labels(word_ids, tags, classes):
        labels = []
        for word, run in groupby(word_ids):
            size = len(list(run))
            if word is None:
                labels += [-100] * size
            else:
                labels += [tags[word]] + [later(tags[word], classes)] * (size - 1)
        return labels

    return spread_labels


right("spread-labels")(spreading(lambda tag, names: names.index(re.sub("^B", "I", names[tag]))))


@right("spread-labels")
def mends_the_first_pieces(word_ids, tags, classes):
    ids = {name: number for number, name in enumerate(classes)}
    inside = [ids.get(f"I{classes[tag][1:]}", tag) for tag in tags]
    firsts = hands_each_tag_out_once(word_ids, tags)
    return [inside[w] if w is not None and y < 0 else y for w, y in zip(word_ids, firsts)]


wrong("spread-labels", "begins-again", "new span")(spreading(lambda tag, names: tag))
wrong("spread-labels", "first-only", "still have -100")(spreading(lambda tag, names: -100))
wrong("spread-labels", "next-id-assumed", "by name")(spreading(lambda tag, names: tag + tag % 2))
wrong("spread-labels", "next-id-assumed", "by name")(
    spreading(lambda tag, names: tag + names[tag].startswith("B-"))
)
wrong("spread-labels", "kind-altered", "first letter")(
    spreading(lambda tag, names: names.index(names[tag].replace("B-", "I-")))
)
wrong("spread-labels", "none-as-index", "None first")(lambda ids, tags, _: [tags[w] for w in ids])


def inside_by(matches):
    def later(tag, names):
        found = [i for i, n in enumerate(names) if n[0] == "I" and matches(n, names[tag][2:])]
        return found[0] if names[tag][0] == "B" else tag

    return spreading(later)


wrong("spread-labels", "values", "should be")(inside_by(str.endswith))
wrong("spread-labels", "values", "should be")(inside_by(lambda n, kind: n.startswith(kind, 2)))
wrong("spread-labels", "kind-altered", "may hold a B")(
    spreading(lambda t, n: n.index("I-" + n[t].lstrip("B-")) if n[t][0] == "B" else t)
)


# word-tags

right("word-tags")(lambda x, m: [row[keep].max(1).indices.tolist() for row, keep in zip(x, m)])


@right("word-tags")
def splits_the_flat_guesses(logits, mask):
    flat = logits.softmax(2).cpu().numpy().argmax(2)[mask.cpu().numpy()]
    return [list(map(int, part)) for part in np.split(flat, mask.sum(1).cumsum(0).tolist()[:-1])]


wrong("word-tags", "rows-merged", "one row at a time")(lambda x, m: x.argmax(-1)[m].tolist())
wrong("word-tags", "every-token", "each word")(lambda x, m: x.argmax(-1).tolist())
wrong("word-tags", "every-token", "each word")(
    lambda x, m: x.argmax(-1).masked_fill(~m, -100).tolist()
)
wrong("word-tags", "first-columns", "scattered")(
    lambda x, m: [row[:n].tolist() for row, n in zip(x.argmax(-1), m.sum(1))]
)
wrong("word-tags", "class-zero-dropped", "real zeros")(
    lambda x, m: [row[row != 0].tolist() for row in x.argmax(-1) * m]
)
wrong("word-tags", "still-tensors", "tolist")(lambda x, m: [r[k] for r, k in zip(x.argmax(-1), m)])
wrong("word-tags", "length", "word-tags")(
    lambda x, m: [r[k].tolist() for r, k in zip(x.argmax(-1), m) if k.any()]
)


@wrong("word-tags", "length", "should have")
def counts_the_rows_that_have_words(logits, mask):
    sizes = mask.nonzero()[:, 0].bincount().tolist()
    return [row.tolist() for row in logits.argmax(-1)[mask].split(sizes)]


# word-accuracy


def marks(logits, labels, counted=lambda labels: labels >= 0):
    return (logits.argmax(-1) == labels)[counted(labels)].float()


def pooled(batches, **options):
    return torch.cat([marks(*batch, **options) for batch in batches]).mean()


right("word-accuracy")(lambda batches: pooled(batches).item())


@right("word-accuracy")
def weighted_by_words(batches):
    kept = [marks(*batch).numpy() for batch in batches if batch[1].max() >= 0]
    return np.average([row.mean() for row in kept], weights=[row.size for row in kept])


wrong("word-accuracy", "ignored-counted", "every position")(
    lambda batches: pooled(batches, counted=lambda labels: labels == labels).item()
)
wrong("word-accuracy", "class-zero-skipped", "real tag")(
    lambda batches: pooled(batches, counted=lambda labels: labels > 0).item()
)
wrong("word-accuracy", "mean-of-batches", "divide once")(
    lambda batches: np.mean([marks(*batch).mean().item() for batch in batches])
)
wrong("word-accuracy", "mean-of-rows", "short text")(
    lambda batches: np.nanmean([marks(*row).mean().item() for b in batches for row in zip(*b)])
)
wrong("word-accuracy", "still-a-tensor", ".item()")(pooled)
wrong("word-accuracy", "last-batch-only", "outside the loop")(
    lambda batches: pooled(batches[-1:]).item()
)


@wrong("word-accuracy", "values", "should be")
def stops_at_a_batch_without_labels(batches):
    rest = takewhile(lambda batch: batch[1].max() >= 0, batches[1:])
    return pooled([batches[0], *rest]).item()


# tag-spans


@right("tag-spans")
def by_pattern(names):
    text = "".join(f"{name} " for name in names)
    return [
        (found[1], text.count(" ", 0, found.start()), text.count(" ", 0, found.end()))
        for found in re.finditer(r"(?<!\S)[BI]-(\S+) (?:I-\1 )*", text)
    ]


def closing(closes=lambda name, kind: name != f"I-{kind}", opens="BI", last=("O",), extra=0):
    def tag_spans(names):
        spans, kind, start = [], None, 0
        for position, name in enumerate([*names, *last]):
            if kind and closes(name, kind):
                spans.append([kind, start, position + extra])
                kind = None
            if not kind and name[0] in opens:
                kind, start = name.split("-", 1)[1], position
        return spans

    return tag_spans


right("tag-spans")(closing())
wrong("tag-spans", "end-inclusive", "one past")(closing(extra=-1))
wrong("tag-spans", "last-span-lost", "after the loop")(closing(last=()))
wrong("tag-spans", "neighbours-merged", "can touch")(closing(lambda name, kind: name[2:] != kind))
wrong("tag-spans", "stray-inside", "must begin")(closing(opens="B"))
wrong("tag-spans", "stray-inside", "own kind")(closing(lambda name, kind: name[0] != "I"))


@wrong("tag-spans", "kind-cut", "hold a hyphen")
def splits_at_every_hyphen(names):
    spans = []
    for index, name in enumerate(names):
        kind = name.split("-")[1] if name != "O" else None
        if name[0] == "I" and spans and spans[-1][::2] == (kind, index):
            spans[-1] = (kind, spans[-1][1], index + 1)
        elif kind:
            spans.append((kind, index, index + 1))
    return spans


def spans_with(kind_of=lambda name: name[2:], alike=str.__eq__, is_outside="O".__eq__):
    def tag_spans(names):
        spans = []
        for index, name in enumerate(names):
            if is_outside(name):
                continue
            kind, start, end = spans[-1] if spans else ("", 0, None)
            if name[0] == "I" and end == index and alike(kind, kind_of(name)):
                spans[-1] = (kind, start, index + 1)
            else:
                spans.append((kind_of(name), index, index + 1))
        return spans

    return tag_spans


right("tag-spans")(spans_with())
wrong("tag-spans", "values", "should be")(spans_with(lambda name: name.lstrip("BI-")))
wrong("tag-spans", "stray-inside", "own kind")(spans_with(alike=str.endswith))
wrong("tag-spans", "stray-inside", "own kind")(spans_with(alike=lambda a, b: b.startswith(a)))
wrong("tag-spans", "length", "should have")(spans_with(is_outside=lambda n: "O" in n[:3]))


# offset-labels


def matching(matches):
    def offset_labels(offsets, spans):
        labels = [-100] * len(offsets)
        for start, end, tag in spans:
            for position, (first, last) in enumerate(offsets):
                if matches(first, last, start, end):
                    labels[position] = tag
        return labels

    return offset_labels


right("offset-labels")(matching(lambda first, last, start, end: start == first < last))


@right("offset-labels")
def paints_the_characters(offsets, spans):
    painted = torch.full((1 + max(item[1] for item in offsets + spans),), -100)
    for start, _, tag in spans:
        painted[start] = tag
    starts, ends = torch.tensor(offsets).T
    return painted[starts].masked_fill(starts == ends, -100).tolist()


wrong("offset-labels", "special-labelled", "(0, 0)")(matching(lambda a, b, start, end: a == start))
wrong("offset-labels", "first-word-lost", "starts at 0")(matching(lambda a, b, s, e: a and a == s))
wrong("offset-labels", "every-piece", "Only the one")(matching(lambda a, b, s, e: s <= a < b <= e))
wrong("offset-labels", "every-piece", "Only the one")(
    matching(lambda a, b, s, e: s <= a < min(b, e))
)
wrong("offset-labels", "whole-span-only", "starts")(matching(lambda a, b, s, e: (a, b) == (s, e)))


@wrong("offset-labels", "values", "should be")
def labels_the_first_token_inside(offsets, spans):
    labels = [-100] * len(offsets)
    for start, end, tag in spans:
        inside = [i for i, (first, last) in enumerate(offsets) if start <= first < min(last, end)]
        if inside:
            labels[inside[0]] = tag
    return labels

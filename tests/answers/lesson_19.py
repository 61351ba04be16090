import random
from itertools import chain

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pack_sequence, pad_sequence
from torch.utils.data import DataLoader, Dataset

from course_lib import BucketBatchSampler, PadCollator
from course_lib.data.scrapbook import SOURCES
from tests.answers import equivalent, right, wrong


def parts_of(page):
    return list(filter(None, [page.get("heading"), *page["sentences"]]))


def ids_of(page):
    return list(chain.from_iterable(parts_of(page)))


def targets_of(page):
    names = [name.strip().casefold() for name in page["sources"]]
    return [float(name.casefold() in names) for name in SOURCES]


def as_ints(ids):
    return torch.from_numpy(np.array(ids, dtype=np.int64))


def in_groups(items, size):
    return [items[start : start + size] for start in range(0, len(items), size)]


# project-loader


def collate_with(layout=lambda rows: as_ints(list(chain(*rows))), ids=ids_of, targets=targets_of):
    return lambda pages: {
        "page": [page["page"] for page in pages],
        "input_ids": layout([ids(page) for page in pages]),
        "targets": torch.tensor([targets(page) for page in pages]),
    }


def loader_with(collate=None, **options):
    options = {"batch_size": 32, "shuffle": True, **options}
    return lambda pages: DataLoader(pages, collate_fn=collate or collate_with(), **options)


def padded_rows(rows):
    return pad_sequence(list(map(as_ints, rows)), batch_first=True)


@right("project-loader")
def flat_with_offsets(pages):
    def collate(group):
        lengths = torch.tensor([len(ids_of(page)) for page in group])
        return {**collate_with()(group), "offsets": lengths.cumsum(0) - lengths}

    return DataLoader(pages, batch_size=100, shuffle=True, collate_fn=collate)


@right("project-loader")
class SortedByHand:
    """No DataLoader, time first, padded with -1 on the left, and targets as an array of bools."""

    def __init__(self, pages):
        self.groups = in_groups(sorted(pages, key=lambda page: len(ids_of(page))), 16)

    def __iter__(self):
        for group in random.sample(self.groups, len(self.groups)):
            rows = [as_ints(ids_of(page)).int() for page in group]
            yield {
                "page": tuple(page["page"] for page in group),
                "input_ids": pad_sequence(rows, padding_value=-1, padding_side="left"),
                "targets": np.array([targets_of(page) for page in group], dtype=bool),
            }


class Pages(Dataset):
    def __init__(self, pages):
        self.pages = pages

    def __len__(self):
        return len(self.pages)

    def __getitem__(self, index):
        page = self.pages[index]
        ids = [2, *ids_of(page), 3]
        return {"page": page["page"], "input_ids": ids, "targets": np.array(targets_of(page))}


@right("project-loader")
def token_budget_and_special_tokens(pages):
    batches = BucketBatchSampler([len(ids_of(page)) + 2 for page in pages], max_tokens=2048)
    collate = PadCollator({"input_ids": 0}, multiple_of=8, lengths=True)
    return DataLoader(Pages(pages), batch_sampler=batches, collate_fn=collate)


@right("project-loader")
def jagged(pages):
    def layout(rows):
        return torch.nested.nested_tensor(list(map(as_ints, rows)), layout=torch.jagged)

    return loader_with(collate_with(layout), batch_size=100)(pages)


@right("project-loader")
def a_packed_row_for_each_sentence(pages):
    def layout(rows):
        return pack_sequence(list(map(as_ints, chain(*rows))), enforce_sorted=False)

    return loader_with(collate_with(layout, ids=parts_of), batch_size=64)(pages)


def wrong_loader(mistake, says, collate=None, **options):
    wrong("project-loader", mistake, says)(loader_with(collate, **options))


wrong_loader("batch-size", "has 1.0 pages", batch_size=1)
wrong_loader("batch-size", "has 500.0 pages", batch_size=500)
wrong_loader("left-out", "leaves out 20 pages", drop_last=True)
wrong_loader("same-order", "A new order", shuffle=False)
wrong_loader("over-budget", "the budget is 30%", collate_with(padded_rows))
wrong_loader("tokens-lost", "Nothing cut", collate_with(ids=lambda page: ids_of(page)[:128]))
wrong_loader(
    "tokens-lost", "heading", collate_with(ids=lambda page: ids_of({**page, "heading": None}))
)
wrong_loader(
    "targets",
    "however it is spelt",
    collate_with(targets=lambda page: [name in page["sources"] for name in SOURCES]),
)
wrong_loader(
    "dtype", "float32", collate_with(lambda rows: torch.cat(list(map(torch.tensor, rows))))
)
wrong_loader("type", "one tensor", collate_with(lambda rows: rows))
wrong_loader("keys", "no `input_ids`", lambda pages: {"page": [], "ids": []})
wrong("project-loader", "left-out", "leaves out 12 pages")(
    lambda pages: loader_with()([page for page in pages if ids_of(page)])
)
wrong("project-loader", "used-up", "second loop")(lambda pages: iter(loader_with()(pages)))
wrong("project-loader", "repeated", "2 times")(lambda pages: loader_with()(pages + pages[:1]))
wrong("project-loader", "not-page-numbers", "own number")(
    lambda pages: loader_with()([{**page, "page": i} for i, page in enumerate(pages)])
)


@wrong("project-loader", "input-changed", "Pages unchanged")
def extends_the_heading(pages):
    def ids(page):
        row = page.get("heading") or []
        row += chain.from_iterable(filter(None, page["sentences"]))
        return row

    return loader_with(collate_with(ids=ids))(pages)


# project-classifier


def flat(rows):
    lengths = torch.tensor(list(map(len, rows)))
    return as_ints(list(chain(*rows))), lengths.cumsum(0) - lengths


@right("project-classifier")
def bag_with_offsets(pages):
    bag = nn.EmbeddingBag.from_pretrained(torch.zeros(4000, 3), freeze=False, mode="sum")
    optimizer = torch.optim.Adam(bag.parameters(), lr=0.02)
    for _ in range(2):
        for group in in_groups(random.sample(pages, len(pages)), 32):
            logits = bag(*flat(list(map(ids_of, group))))
            optimizer.zero_grad()
            targets = torch.tensor(list(map(targets_of, group)))
            F.binary_cross_entropy_with_logits(logits, targets).backward()
            optimizer.step()
    return lambda new: bag(*flat(list(map(ids_of, new)))).sigmoid()


@right("project-classifier")
class BestSentence:
    """A padded row for each sentence. A page's logit is the highest among its sentences."""

    def __init__(self, pages):
        self.embed = nn.Embedding.from_pretrained(torch.zeros(4000, 3), freeze=False)
        optimizer = torch.optim.Adam(self.embed.parameters(), lr=0.3)
        for group in in_groups(pages, 25):
            optimizer.zero_grad()
            targets = torch.tensor(list(map(targets_of, group)))
            F.binary_cross_entropy_with_logits(self.logits(group), targets).backward()
            optimizer.step()

    def logits(self, pages):
        parts = [parts_of(page) or [[1]] for page in pages]
        ids = padded_rows(chain(*parts))
        real = (ids != 0)[..., None]
        sentences = (self.embed(ids) * real).sum(1) / real.sum(1)
        return torch.stack([own.amax(0) for own in sentences.split(list(map(len, parts)))])

    def __call__(self, pages):
        return self.logits(pages).sigmoid().tolist()


def counted_weights(pages):
    """How much more often each token is on a page that quotes a source than on one that does not.

    Counting needs no training loop, which keeps the many wrong answers quick.
    """
    rows = list(map(ids_of, pages))
    ids = as_ints(list(chain(*rows)))
    targets = torch.tensor(list(map(targets_of, pages)))
    quoted = targets.repeat_interleave(torch.tensor(list(map(len, rows))), dim=0)
    yes, no = (torch.ones(4000, 3).index_add(0, ids, side) for side in (quoted, 1 - quoted))
    return (yes / yes.sum(0)).log() - (no / no.sum(0)).log()


@right("project-classifier")
def counts_and_has_no_layers(pages):
    weights = counted_weights(pages)

    def predictor(new):
        ids, offsets = flat(list(map(ids_of, new)))
        return (F.embedding_bag(ids, weights, offsets, mode="mean") > -0.03).numpy()

    return predictor


def classifier_with(
    pool=lambda steps, real: (steps * real).sum(1) / real.sum(1).clamp(min=1),
    finish=torch.sigmoid,
    batches=lambda pages: in_groups(pages, 100),
):
    def classifier(pages):
        embed = nn.Embedding.from_pretrained(counted_weights(pages))

        def logits(group):
            ids = padded_rows(map(ids_of, group))
            return pool(embed(ids), (ids != 0)[..., None])

        return lambda new: finish(torch.cat(list(map(logits, batches(new)))))

    return classifier


def wrong_classifier(mistake, says, **changes):
    wrong("project-classifier", mistake, says)(classifier_with(**changes))


right("project-classifier")(classifier_with())
wrong_classifier(
    "batch-mates", "by itself", pool=lambda x, real: (x * real).sum(1) / max(x.shape[1], 1)
)
wrong_classifier("not-finite", "0 / 0", pool=lambda x, real: (x * real).sum(1) / real.sum(1))
wrong_classifier("not-probabilities", "sigmoid", finish=lambda logits: logits)
wrong_classifier("not-repeatable", "Dropout", finish=lambda x: (x + torch.randn_like(x)).sigmoid())
wrong_classifier("low-score", "the goal is 70%", finish=torch.ones_like)
wrong_classifier("shape", "3 numbers", finish=lambda logits: logits.argmax(1))
wrong_classifier("shape", "for 1 page should", finish=lambda logits: logits.sigmoid().squeeze())
wrong_classifier("one-source-at-most", "softmax", finish=lambda logits: (20 * logits).softmax(1))
wrong_classifier("one-source-at-most", "softmax", finish=lambda logits: logits.softmax(1))
wrong_classifier(
    "one-source-at-most",
    "whatever the other two get",
    finish=lambda logits: 0.9 * F.one_hot(logits.argmax(1), 3),
)
wrong_classifier("low-score", "the goal is 70%", finish=torch.zeros_like)
wrong_classifier("batch-size", "in predicting", batches=lambda pages: in_groups(pages, 1))
wrong_classifier("left-out", "288 rows", batches=lambda pages: [list(filter(ids_of, pages))])
wrong_classifier(
    "order-changed",
    "back in its place",
    batches=lambda pages: in_groups(sorted(pages, key=lambda page: len(ids_of(page))), 100),
)
wrong_classifier(
    "input-changed", "Pages unchanged", batches=lambda pages: random.shuffle(pages) or [pages]
)


@wrong("project-classifier", "batch-size", "in training")
def trains_page_by_page(pages):
    embed = nn.Embedding(4000, 3)
    for page in pages[:100]:
        embed(as_ints(ids_of(page))).sum().backward()


@wrong("project-classifier", "endless", "not in every epoch")
def walks_over_the_tokens_in_every_epoch(pages):
    for _ in range(20):
        for page in pages:
            [token for part in parts_of(page) for token in part]


# project-labeller


def within_cells(rows, most=512):
    groups = [[]]
    for row in rows:
        if max(map(len, [row, *groups[-1]])) * (len(groups[-1]) + 1) > most:
            groups.append([])
        groups[-1].append(row)
    return groups


def by_length(rows):
    return within_cells(sorted(rows, key=len))


def labeller_with(
    batches=by_length,
    layout=padded_rows,
    mask_of=lambda ids: ids != 0,
    best_of=lambda scores: scores.argmax(1),
    name_of=SOURCES.__getitem__,
    keeps_gaps=True,
):
    def labeller(pages, model):
        rows = [ids for page in pages for ids in page["sentences"] if ids]
        names = {}
        for group in batches(rows):
            ids = layout(group)
            best = best_of(model(ids, mask_of(ids))).tolist()
            names.update(zip(map(tuple, group), map(name_of, best)))
        return [
            [names.get(tuple(ids or ())) for ids in page["sentences"] if ids or keeps_gaps]
            for page in pages
        ]

    return labeller


right("project-labeller")(labeller_with())


@right("project-labeller")
def sends_a_repeated_sentence_once(pages, model):
    return labeller_with(lambda rows: by_length(set(map(tuple, rows))))(pages, model)


@right("project-labeller")
def pads_on_the_left_and_names_the_arguments(pages, model):
    def call(ids, mask):
        order = mask.long().argsort(dim=1, stable=True)
        ids, mask = ids.gather(1, order), mask.gather(1, order)
        return model.eval()(attention_mask=mask.long(), input_ids=ids.masked_fill(~mask, 7))

    return tuple(map(tuple, labeller_with()(pages, call)))


@right("project-labeller")
def asks_the_model_for_its_device(pages, model):
    device = next(model.parameters()).device
    assert device == model.embed.weight.device
    return labeller_with(layout=lambda rows: padded_rows(rows).to(device))(pages, model)


def wrong_labeller(mistake, says, **changes):
    wrong("project-labeller", mistake, says)(labeller_with(**changes))


wrong_labeller("too-many-cells", "limit is 512", batches=lambda rows: in_groups(rows, 32))
wrong_labeller(
    "batch-size", "should have 12", batches=lambda rows: in_groups(sorted(rows, key=len), 8)
)
wrong_labeller(
    "over-budget",
    "Little padding",
    # Short sentences are mixed with middling ones, and only the long are kept apart.
    batches=lambda rows: within_cells(sorted(rows, key=lambda ids: len(ids) > 40)),
)
wrong_labeller("not-a-sentence", "nowhere else", mask_of=torch.ones_like)
wrong_labeller("inverted", "True or 1", mask_of=lambda ids: ids == 0)
wrong_labeller("transposed", "`batch_first`", layout=lambda rows: padded_rows(rows).T)
wrong_labeller("dtype", "`torch.zeros`", layout=lambda rows: padded_rows(rows).float())
wrong_labeller(
    "empty-row",
    "None or `[]`",
    batches=lambda rows: by_length([[], *rows]),
    layout=lambda rows: pad_sequence(list(map(torch.tensor, rows)), batch_first=True),
)
wrong_labeller("not-names", "`SOURCES[k]`", name_of=int)
wrong_labeller("not-names", "no name", name_of=lambda k: SOURCES[k].lower())
wrong_labeller("lowest-score", "the highest", best_of=lambda scores: scores.argmin(1))
wrong_labeller("other-names", "highest score", name_of=lambda k: SOURCES[0])
wrong("project-labeller", "misplaced", "came from")(
    lambda pages, model: [names[::-1] for names in labeller_with()(pages, model)]
)
wrong("project-labeller", "type", "not a list")(lambda pages, model: [None] * len(pages))
wrong_labeller("misplaced", "None if it is unreadable", keeps_gaps=False)
wrong("project-labeller", "length", "even a blank one")(
    lambda pages, model: [names for names in labeller_with()(pages, model) if names]
)

# Changes to the worked answers that keep every promise.

OTHER_BATCH_SIZES = [
    "batches = BucketBatchSampler([len(sample['input_ids']) for sample in samples], "
    f"batch_size={size})"
    for size in (31, 33)
]
equivalent(
    "project-loader",
    *OTHER_BATCH_SIZES,
    # The filler is the learner's choice, and 0 is no token, so a mask is too.
    "collate = PadCollator({'input_ids': -1}, mask=True)",
    "collate = PadCollator({'input_ids': 1}, mask=True)",
    "collate = PadCollator({'input_ids': 0})",
    "collate = PadCollator({'input_ids': 0}, mask=False)",
    "return {'page': page['page'], 'input_ids': ids, 'targets': targets}",
    "return {'page': page['page'], 'input_ids': ids, 'targets': torch.Tensor(targets)}",
    "targets = [name.lower() in names for name in SOURCES]",
)
equivalent(
    "project-classifier",
    *OTHER_BATCH_SIZES,
    "collate = PadCollator({'input_ids': 1}, mask=True)",
    "for epoch in range(1):",
    "for epoch in range(3):",
    "loader = DataLoader(list(map(page_sample, new_pages)), batch_size=63, collate_fn=collate)",
    "loader = DataLoader(list(map(page_sample, new_pages)), batch_size=65, collate_fn=collate)",
    "optimizer = torch.optim.Adam(model.parameters(), lr=1.3)",
    "return {'input_ids': ids, 'targets': targets}",
    "return {'input_ids': ids, 'targets': torch.Tensor(targets)}",
    "self.votes = nn.Embedding.from_pretrained(torch.ones(4000, len(SOURCES)), freeze=False)",
    "self.votes = nn.Embedding.from_pretrained(torch.zeros(4001, len(SOURCES)), freeze=False)",
    # These spoil the training batches a little. Only the loader's check sees those.
    "batches",
    "epoch",
    "pass  # was: batches.set_epoch(epoch)",
    "batches = BucketBatchSampler([len(sample) for sample in samples], batch_size=32)",
    "names = {name.lower() for name in page.get('sources', [])}",
)
equivalent(
    "project-labeller",
    "for i, label in zip(indices, best):",
    "for indices in BucketBatchSampler([len(ids) for ids in rows], max_tokens=511):",
)

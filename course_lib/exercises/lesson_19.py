"""Lesson 19: an open project. Its checks test promises and not one layout."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from random import Random
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.nn.utils.rnn import PackedSequence

from course_lib.checking.exercise import Exercise, Inputs, Lesson, Question, Trial, Wrong
from course_lib.checking.guard import MAX_LINES, Endless
from course_lib.checking.render import brief, cut, kind_of, lines_of, table
from course_lib.common.words import count
from course_lib.data.scrapbook import SOURCES, Page, scrapbook

PADDING_BUDGET, TARGET_SCORE = 0.3, 0.7
FEWEST_PAGES, MOST_PAGES = 5, 100  # in the average batch
MOST_CELLS, FEWEST_SENTENCES = 512, 12  # in a call of the sentence model


def _tokens(page: Page) -> list[int]:
    return list(chain.from_iterable(filter(None, [page.get("heading"), *page["sentences"]])))


# What the three checks share


@dataclass(frozen=True)
class _Recipe:
    """Stands for the pages among a case's inputs, so a verdict shows how to make them again."""

    seed: int
    part: str

    def __repr__(self) -> str:
        return f"scrapbook(seed={self.seed}).{self.part}"


def _broken(mistake: str, promise: str, seen: str, advice: str, **evidence: Any) -> Wrong:
    rows = {}
    for name, value in evidence.items():
        lines = lines_of(value) if isinstance(value, dict) else [brief(value)]
        rows[name.replace("_", " ")] = [cut(line, 120) for line in lines]
    return Wrong(mistake, f'"{promise}" is broken: {seen}.', advice, table(rows))


@contextlib.contextmanager
def _explaining_the_limit() -> Iterator[None]:
    """On this much data an answer may be stopped though it would end."""
    try:
        yield
    except Endless:
        raise Wrong(
            "endless",
            "your answer ran for longer than the check allows.",
            f"It stops after {MAX_LINES:,} lines of your code, or 3 seconds in loops. If every "
            "loop does end, loop over single tokens at most once and not in every epoch, or make "
            "the model or the number of epochs smaller.",
        ) from None


def _require_unchanged(pages: list[Page], originals: list[Page]) -> None:
    advice = (
        "The caller still needs the pages as they were. Build new lists and dicts: `+=`, `.pop`, "
        "`.sort` and `random.shuffle` all work in place."
    )
    if len(pages) != len(originals) or not all(isinstance(page, dict) for page in pages):
        seen = f"the list of {len(originals)} pages has become {kind_of(pages)}"
        raise _broken("input-changed", "Pages unchanged", seen, advice)
    for position, (page, original) in enumerate(zip(pages, originals)):
        try:
            is_same = page == original
        except (RuntimeError, ValueError):  # A list has been replaced by a tensor or an array.
            is_same = False
        if not is_same:
            seen = f"item {position} of the list is no longer what it was"
            raise _broken(
                "input-changed", "Pages unchanged", seen, advice, before=original, after=page
            )


def _require_budget(real: int, cells: int, advice: str) -> None:
    if (share := 1 - real / cells) > PADDING_BUDGET:
        seen = f"{share:.1%} of the positions are padding, and the budget is {PADDING_BUDGET:.0%}"
        raise _broken("over-budget", "Little padding", seen, advice, positions=cells, tokens=real)


def _cells_of(ids: Any) -> Any:
    """As one row, if it is any kind of tensor."""
    if isinstance(ids, PackedSequence):
        ids = ids.data
    if not isinstance(ids, Tensor):
        return ids
    return torch.cat([row.flatten() for row in ids.unbind()]) if ids.is_nested else ids.flatten()


def _as_table(value: Any, name: str, pages: int) -> Tensor:
    """A row of three numbers for each page, from a tensor, an array or a list of rows."""
    rows = value
    with contextlib.suppress(TypeError, ValueError, RuntimeError):
        if isinstance(value, list | tuple):
            rows = torch.stack([torch.as_tensor(row) for row in value])
        elif isinstance(value, np.ndarray):
            rows = torch.tensor(value.copy())
    if not isinstance(rows, Tensor) or rows.is_nested or rows.shape[1:] != (len(SOURCES),):
        advice = "There is a row of 3 numbers for each page, one for each name in SOURCES."
        is_tensor = isinstance(rows, Tensor) and not rows.is_nested
        if is_tensor and pages == 1 and rows.shape == (len(SOURCES),):
            advice = (
                "The axis of the pages is missing, and a single page needs it too. A bare "
                "`squeeze()` is one way to lose it."
            )
        wanted = f"{name} for {count(pages, 'page')} should have shape [{pages}, 3]"
        raise Wrong("shape", f"{wanted}, but yours is {kind_of(rows)}.", advice)
    return rows.detach().cpu().float().clone()


# project-loader


@dataclass(frozen=True)
class _Batch:
    numbers: list[int]
    cells: Tensor
    targets: Tensor


def _read_batch(batch: Any) -> _Batch:
    keys = ("page", "input_ids", "targets")
    advice = "A batch is a dict with `page`, `input_ids` and `targets`, and any keys of your own."
    if not isinstance(batch, Mapping):
        raise Wrong("type", f"a batch should be a dict, but yours is {kind_of(batch)}.", advice)
    if missing := [key for key in keys if key not in batch]:
        raise Wrong("keys", f"a batch has no `{missing[0]}`, only {brief(list(batch))}.", advice)
    cells = _cells_of(batch["input_ids"])
    if not isinstance(cells, Tensor):
        headline = f"`input_ids` should be one tensor, but yours is {kind_of(cells)}."
        raise Wrong("type", headline, "Any shape will do, padded or joined end to end.")
    if cells.is_floating_point() and len(cells):
        raise Wrong(
            "dtype",
            f"`input_ids` should hold ints, but yours is {kind_of(batch['input_ids'])}.",
            "An embedding refuses floats. `torch.tensor([])` is float32 unless it is given a "
            "dtype, and one such row can decide the dtype of a whole batch.",
        )
    try:
        numbers = [int(number) for number in batch["page"]]
    except (TypeError, ValueError, RuntimeError):
        numbers = None
    if numbers is None:
        headline = f"`page` should list page numbers, but yours is {kind_of(batch['page'])}."
        raise Wrong("type", headline, "A list or a 1-D tensor will do.")
    targets = _as_table(batch["targets"], "`targets`", len(numbers))
    return _Batch(numbers, cells.cpu().clone(), targets)


def _run_loader(answer: Any, pages: _Recipe) -> list[list[_Batch]]:
    training = scrapbook(pages.seed).training
    most_batches = len(training) + 1  # in case it never ends
    epochs = []
    with _explaining_the_limit():
        loader = answer(training)
        if not hasattr(loader, "__iter__") and not hasattr(loader, "__getitem__"):
            headline = f"the check cannot loop over your loader, which is {kind_of(loader)}."
            raise Wrong("type", headline, "Return a DataLoader, or an iterable of your own.")
        for epoch in range(2):
            for part in ("sampler", "batch_sampler", None):
                owner = getattr(loader, part, None) if part else loader
                if hasattr(owner, "set_epoch"):
                    owner.set_epoch(epoch)  # type: ignore[union-attr]
            epochs.append([_read_batch(batch) for batch in islice(loader, most_batches)])
    _require_unchanged(training, scrapbook(pages.seed).training)
    return epochs


def _verify_loader(trial: Trial) -> None:
    pages = {page["page"]: page for page in scrapbook(trial.inputs["pages"].seed).training}
    tokens = {number: np.array(_tokens(page), int) for number, page in pages.items()}
    for epoch, batches in enumerate(trial.got):
        _require_each_once(batches, epoch, pages)
        for batch in batches:
            _require_whole(batch, tokens)
            _require_targets(batch, pages)
        if not FEWEST_PAGES <= (size := len(pages) / len(batches)) <= MOST_PAGES:
            raise _broken(
                "batch-size",
                "Real batches",
                f"your average batch has {size:.1f} pages",
                f"It should hold {FEWEST_PAGES} to {MOST_PAGES} pages. Tiny batches leave a GPU "
                "idle, and huge ones leave an epoch few steps to learn in.",
            )
        _require_budget(
            sum(map(len, tokens.values())),
            sum(len(batch.cells) for batch in batches),
            "Padding grows with the difference in size between batch mates, along every axis "
            "that you pad. Change who shares a batch, or change the layout.",
        )
    first, second = ([sorted(batch.numbers) for batch in batches] for batches in trial.got)
    if first == second:
        raise _broken(
            "same-order",
            "A new order",
            "epochs 0 and 1 give the same batches in the same order",
            "Shuffle each time that a loop over the loader starts, and not once when it is made. "
            "A seed that is set again at that moment undoes the shuffle.",
            first_batch_of_both=first[0],
        )


def _require_each_once(batches: list[_Batch], epoch: int, pages: dict[int, Page]) -> None:
    promise = "Every page once"
    if epoch and not batches:
        advice = (
            "A generator or an iterator is used up by one loop. Return something that starts "
            "afresh each time, as a DataLoader or a class with `__iter__` does."
        )
        raise _broken("used-up", promise, "the second loop gave no batches", advice)
    times = Counter(number for batch in batches for number in batch.numbers)
    if strays := [number for number in times if number not in pages]:
        advice = "`page` holds each page's own number, and not its position in the list."
        raise _broken("not-page-numbers", promise, f"there is no page {strays[0]}", advice)
    if repeated := [number for number in pages if times[number] > 1]:
        seen = f"page {repeated[0]} comes {times[repeated[0]]} times in epoch {epoch}"
        advice = "One loop over the loader is one epoch, and names each page in one batch only."
        raise _broken("repeated", promise, seen, advice, repeated=repeated)
    if lost := [number for number in pages if not times[number]]:
        seen = f"epoch {epoch} leaves out {count(len(lost), 'page')}"
        advice = "Awkward pages count too, and so do those of a short last batch."
        raise _broken("left-out", promise, seen, advice, left_out=lost, the_first=pages[lost[0]])


def _require_whole(batch: _Batch, tokens: dict[int, np.ndarray]) -> None:
    wanted = np.concatenate([np.zeros(0, int), *(tokens[number] for number in batch.numbers)])
    cells = batch.cells.long().numpy()
    needed = np.bincount(wanted)
    found = np.bincount(cells[(cells >= 0) & (cells < len(needed))], minlength=len(needed))
    if (lost := (needed - found).clip(min=0)).any():
        raise _broken(
            "tokens-lost",
            "Nothing cut",
            f"a batch lacks {lost.sum()} of its pages' {len(wanted)} tokens",
            "`input_ids` must hold every token of every heading and sentence, however long the "
            "page is.",
            its_pages=batch.numbers,
            missing_ids=lost.nonzero()[0].tolist(),
        )


def _require_targets(batch: _Batch, pages: dict[int, Page]) -> None:
    if len(batch.targets) != len(batch.numbers):
        seen = f"a batch of {len(batch.numbers)} pages has {len(batch.targets)} rows of targets"
        raise _broken("targets", "True targets", seen, "Each page has one row.")
    for number, row in zip(batch.numbers, batch.targets.tolist()):
        names = [name.strip().lower() for name in pages[number]["sources"]]
        wanted = [float(name.lower() in names) for name in SOURCES]
        if row != wanted:
            raise _broken(
                "targets",
                "True targets",
                f"page {number} has the wrong row",
                "Row i is for the batch's page i. It has a 1 for each source that the page "
                "lists, however it is spelt and however often, and a 0 for the others.",
                sources=pages[number]["sources"],
                expected=wanted,
                yours=row,
            )


LOADER = Exercise(
    id="project-loader",
    cases=lambda rng: [{"pages": _Recipe(rng.randint(1, 999), "training")}],
    run=_run_loader,
    verify=_verify_loader,
    parameters=("pages",),
    hints=(
        "What would a page look like if it had no dirt and no optional part? And does your model "
        "need to know where one sentence ends?",
        "Turn each page into a regular sample once, up front: its number, one row of ids and "
        "three targets. Then either batch rows of like length, or join a batch's rows end to end "
        "and note their lengths.",
        "A `DataLoader` with `batch_sampler=BucketBatchSampler(...)` and a `PadCollator` is one "
        "design, and `shuffle=True` with `torch.cat` in the collate function is another. An empty "
        "row needs `dtype=torch.int64`.",
    ),
)


# project-classifier


@cache
def _load_optimizers() -> None:
    """The first optimizer imports for seconds, and for longer still while a check watches."""
    torch.optim.SGD([torch.zeros(1)]).step()


def _classifier_cases(rng: Random) -> Iterator[Inputs]:
    _load_optimizers()
    seed = rng.randint(1, 999)
    yield {"pages": _Recipe(seed, "training"), "new": _Recipe(seed, "new")}


@contextlib.contextmanager
def _requiring_batches(pages: list[Page], when: str) -> Iterator[None]:
    """Watches embedding layers, since they meet the tokens whatever the layout is."""
    page_size = sum(len(_tokens(page)) for page in pages) / len(pages)
    lookups: dict[nn.Module, list[int]] = defaultdict(list)

    def note(module: nn.Module, arguments: tuple[Any, ...]) -> None:
        is_table = isinstance(module, nn.Embedding | nn.EmbeddingBag)
        if is_table and len(module.weight) > 1000 and arguments:  # type: ignore[arg-type]
            ids = _cells_of(arguments[0])
            if isinstance(ids, Tensor):
                lookups[module].append(int(ids.count_nonzero()))

    with register_module_forward_pre_hook(note):
        yield
    busiest = max(lookups.values(), key=sum, default=[])
    # Headings may have calls of their own, so the line is drawn well below the promise.
    if busiest and (size := sum(busiest) / len(busiest)) < 2.2 * page_size:
        raise _broken(
            "batch-size",
            "Real batches",
            f"{when}, your embedding gets {size:.0f} tokens a call, and a page has {page_size:.0f}",
            f"Give it at least {FEWEST_PAGES} pages at a time. Going page by page avoids the "
            "questions of padding, and leaves a GPU idle.",
        )


@dataclass(frozen=True)
class _Predictions:
    together: Tensor
    alone: dict[int, Tensor]  # by position
    again: dict[int, Tensor]


def _probabilities(predictor: Any, pages: list[Page]) -> Tensor:
    asked = list(pages)
    rows = _as_table(predictor(asked), "the predictions", len(pages))
    _require_unchanged(asked, pages)
    if len(rows) != len(pages):
        seen = f"{count(len(pages), 'page')} got {count(len(rows), 'row')}"
        advice = "Awkward pages need an answer too, and so do those of a short last batch."
        raise _broken("left-out", "An answer for each", seen, advice)
    for page, row in zip(pages, rows.tolist()):
        if not all(0 <= number <= 1 for number in row):
            is_nan = bool(np.isnan(row).any())
            raise _broken(
                "not-finite" if is_nan else "not-probabilities",
                "An answer for each",
                f"page {page['page']} gets {brief(row)}",
                "A mean over no tokens is 0 / 0, and one nan in training spreads to the weights."
                if is_nan
                else "A probability is from 0 to 1. `sigmoid` makes one of a logit.",
                that_page=page,
            )
    return rows


def _probes(pages: list[Page]) -> list[int]:
    """Positions from the blank to the longest, and pages with and without a heading."""
    by_size = sorted(range(len(pages)), key=lambda i: len(_tokens(pages[i])))
    headed = [i for i in by_size if pages[i].get("heading")]
    return [*by_size[20::50], *headed[::40], by_size[-1], by_size[0]]


def _run_classifier(answer: Any, pages: _Recipe, new: _Recipe) -> _Predictions:
    training, new_pages, _ = scrapbook(pages.seed)
    with _explaining_the_limit():
        with _requiring_batches(training, "in training"):
            predictor = answer(training)
        if not callable(predictor):
            headline = f"your answer should return something to call, not {kind_of(predictor)}."
            raise Wrong("type", headline, "The check calls it with a list of new pages.")
        probes = _probes(new_pages)
        with _requiring_batches(new_pages, "in predicting"):
            together = _probabilities(predictor, new_pages)
        alone = {i: _probabilities(predictor, [new_pages[i]])[0] for i in probes}
        again = {i: _probabilities(predictor, [new_pages[i]])[0] for i in probes[:3]}
    _require_unchanged(training, scrapbook(pages.seed).training)
    _require_unchanged(new_pages, scrapbook(new.seed).new)
    return _Predictions(together, alone, again)


def _is_near(first: Tensor, second: Tensor, tolerance: float = 1e-3) -> Tensor:
    return (first - second).abs().amax(dim=-1) <= tolerance


def _verify_classifier(trial: Trial) -> None:
    truth = scrapbook(trial.inputs["pages"].seed).truth
    together, alone = trial.got.together, trial.got.alone
    for i, row in trial.got.again.items():
        if not _is_near(row, alone[i]):
            raise _broken(
                "not-repeatable",
                "The same in any batch",
                f"new[{i}], asked about twice by itself, gets two answers",
                "Something random or changing is still at work. Dropout is, until `model.eval()`.",
                first=alone[i].tolist(),
                second=row.tolist(),
            )
    if differing := [i for i, row in alone.items() if not _is_near(row, together[i])]:
        i = differing[0]
        places = [_is_near(together, alone[j], 1e-5).nonzero().flatten() for j in differing]
        if len(differing) >= 3 and all(map(len, places)):
            raise _broken(
                "order-changed",
                "In order",
                f"the answer that new[{i}] gets by itself turns up in row {int(places[0][0])}",
                "Row i must be for page i of the list. If you sort or shuffle to make batches, "
                "put each answer back in its place.",
            )
        raise _broken(
            "batch-mates",
            "The same in any batch",
            f"new[{i}] gets one answer by itself, and another among the rest",
            "Either padding reaches the result, or something that belongs to other pages does.",
            by_itself=alone[i].tolist(),
            among_the_rest=together[i].tolist(),
        )
    is_right = ((together > 0.5) == truth).float()
    score = is_right.mean().item()
    adds_up_to_one = bool(_is_near(together.sum(dim=1), torch.ones(len(together))))
    if (together > 0.5).sum(dim=1).max() < 2 and (adds_up_to_one or score >= TARGET_SCORE):
        several = int((truth.sum(dim=1) > 1).sum())
        raise _broken(
            "one-source-at-most",
            "Any mix of sources",
            f"{several} new pages quote two or three, and you never say yes to more than one",
            "Every row of yours adds up to 1, as after a softmax, so only one number can be above "
            "0.5. Each source is a yes-or-no question of its own."
            if adds_up_to_one
            else "Each source is a yes-or-no question of its own, whatever the other two get.",
        )
    if score < TARGET_SCORE:
        raise _broken(
            "low-score",
            "A useful score",
            f"you score {score:.1%} on the new pages, and the goal is {TARGET_SCORE:.0%}",
            "Guessing scores about 50%. See whether the training loss falls, and score the "
            "training pages too. A few dozen steps need a high learning rate.",
            by_source={name: f"{x:.0%}" for name, x in zip(SOURCES, is_right.mean(0).tolist())},
        )


CLASSIFIER = Exercise(
    id="project-classifier",
    cases=_classifier_cases,
    run=_run_classifier,
    verify=_verify_classifier,
    parameters=("pages",),
    hints=(
        "A page may quote none of the sources, or all three. What does that rule out as a loss? "
        "And what is the mean of no tokens?",
        "These are three yes-or-no questions, each with a logit of its own. A mean of token "
        "vectors and a linear layer are enough. Train on your loader, and return a function that "
        "batches new pages in the same way, without targets.",
        "`F.binary_cross_entropy_with_logits` is the loss, and `sigmoid` gives probabilities. "
        "`masked_mean` and `nn.EmbeddingBag` both give zeros for an empty row. Adam with "
        "`lr=0.05` needs about four epochs.",
    ),
)


# project-labeller


def _label_of(ids: Iterable[int]) -> int:
    return sum(ids) % len(SOURCES)


def _rows_under(ids: np.ndarray, mask: np.ndarray) -> list[tuple[int, ...]]:
    return [tuple(row[is_on].tolist()) for row, is_on in zip(ids, mask)]


class _SentenceModel(nn.Module):
    """Gives each sentence a label that depends on all of its ids, and notes each call."""

    def __init__(self, pages: list[Page]) -> None:
        super().__init__()
        self.known = {tuple(ids) for page in pages for ids in page["sentences"] if ids}
        self.shapes: list[tuple[int, int]] = []
        self.real_cells = 0
        # Like the notebook's model it has a frozen `embed`, which an answer may ask for its device.
        # Row i scores label i highest, and the label before it lowest.
        scores = torch.tensor([[-1.0, -2, -3], [-3, -1, -2], [-2, -3, -1]])
        self.embed = nn.Embedding.from_pretrained(scores)

    def forward(self, input_ids: Any, attention_mask: Any) -> Tensor:
        is_pair = isinstance(input_ids, Tensor) and isinstance(attention_mask, Tensor)
        if not is_pair or input_ids.ndim != 2 or input_ids.shape != attention_mask.shape:
            given = f"{kind_of(input_ids)} and {kind_of(attention_mask)}"
            raise Wrong("shape", f"the model takes two tensors of one shape [N, T], not {given}.")
        if input_ids.numel() > MOST_CELLS:
            raise _broken(
                "too-many-cells",
                "Fits in memory",
                f"a call has {list(input_ids.shape)}, which is {input_ids.numel()} positions",
                f"The limit is {MOST_CELLS}, so a batch of long sentences must have fewer rows.",
            )
        is_real = attention_mask.bool().numpy(force=True)
        ids = input_ids.long().numpy(force=True)
        rows = _rows_under(ids, is_real)
        if not self.known.issuperset(rows):
            raise self._not_sentences(ids, is_real)
        if input_ids.is_floating_point():
            raise Wrong(
                "dtype",
                f"the model takes ints, but was given {kind_of(input_ids)}.",
                "`torch.zeros` and `torch.tensor([])` are float32 unless they are given a dtype.",
            )
        self.shapes.append((input_ids.shape[0], input_ids.shape[1]))
        self.real_cells += int(is_real.sum())
        return self.embed.weight[[_label_of(row) for row in rows]]

    def _not_sentences(self, ids: np.ndarray, is_real: np.ndarray) -> Wrong:
        promise = "Whole sentences"
        if ids.size and self.known.issuperset(_rows_under(ids.T, is_real.T)):
            seen = f"in a call of shape {list(ids.shape)}, the sentences run down the columns"
            advice = "The model takes [N, T]. `pad_sequence` gives [T, N] without `batch_first`."
            return _broken("transposed", promise, seen, advice)
        if self.known.issuperset(_rows_under(ids, ~is_real)):
            seen = "the mask is off at each sentence's tokens"
            return _broken("inverted", promise, seen, "It is True or 1 at the real tokens.")
        row = next(row for row in _rows_under(ids, is_real) if row not in self.known)
        if not row:
            seen = "a row has no token at which the mask is on"
            advice = "An unreadable sentence is None or `[]`, and neither is sent."
            return _broken("empty-row", promise, seen, advice)
        return _broken(
            "not-a-sentence",
            promise,
            "a row is not one of the readable sentences",
            "Each row holds one, uncut, with the mask on at its tokens and nowhere else. "
            "Headings and unreadable sentences are not sent.",
            where_the_mask_is_on=list(row),
        )


def _run_labeller(answer: Any, pages: _Recipe) -> tuple[Any, _SentenceModel]:
    new = scrapbook(pages.seed).new
    model = _SentenceModel(new)
    with _explaining_the_limit():
        labels = answer(new, model)
    _require_unchanged(new, scrapbook(pages.seed).new)
    return labels, model


def _require_names(pages: list[Page], labels: Sequence[Any]) -> None:
    def names_at(offset: int) -> list[list[str | None]]:
        return [
            [SOURCES[_label_of(ids) + offset] if ids else None for ids in page["sentences"]]
            for page in pages
        ]

    def broken(mistake: str, i: int, seen: str, advice: str) -> Wrong:
        lengths = [None if ids is None else len(ids) for ids in pages[i]["sentences"]]
        evidence = {"lengths": lengths, "expected": wanted[i], "yours": labels[i]}
        return _broken(mistake, "In place", f"item {i} of your result {seen}", advice, **evidence)

    wanted = names_at(0)
    rule = (
        "Each entry of `sentences` gets the name with the highest score, or None if it is "
        "unreadable."
    )
    for i, names in enumerate(labels):
        if not isinstance(names, list | tuple):
            raise broken("type", i, f"is {kind_of(names)}, and not a list", rule)
        for name in names:
            if not (name is None or (isinstance(name, str) and name in SOURCES)):
                advice = f"{rule} The name of column `k` is `SOURCES[k]`."
                raise broken("not-names", i, f"holds {brief(name)}, which is no name", advice)
    got = [list(names) for names in labels]
    if got == wanted:
        return
    i = next(i for i, names in enumerate(got) if names != wanted[i])
    seen = f"is not the model's names for pages[{i}]"
    if got == names_at(-1):
        advice = "Every sentence has the name with its lowest score. It should have the highest."
        raise broken("lowest-score", i, seen, advice)
    if Counter(filter(None, chain(*got))) == Counter(filter(None, chain(*wanted))):
        advice = (
            "Each name comes as often as it should, but not in the right places. "
            f"{rule} Note where a sentence came from before you batch it."
        )
        raise broken("misplaced", i, seen, advice)
    advice = f"{rule} See how you turn a row of scores into a name, and where that name goes."
    raise broken("other-names", i, seen, advice)


def _verify_labeller(trial: Trial) -> None:
    pages = scrapbook(trial.inputs["pages"].seed).new
    labels, model = trial.got
    if not isinstance(labels, list | tuple) or len(labels) != len(pages):
        seen = f"{len(pages)} pages gave {kind_of(labels)}"
        raise _broken("length", "In place", seen, "Return a list for each page, even a blank one.")
    _require_names(pages, labels)
    size = sum(rows for rows, _ in model.shapes) / max(len(model.shapes), 1)
    if size < FEWEST_SENTENCES:
        raise _broken(
            "batch-size",
            "Real batches",
            f"your average call has {size:.1f} rows, and should have {FEWEST_SENTENCES} or more",
            "Sentences of different pages may share a batch, and short ones leave room for more.",
            shapes=model.shapes[:8],
        )
    _require_budget(
        model.real_cells,
        sum(rows * width for rows, width in model.shapes),
        "Every row is as wide as the longest of its batch. Change who shares a batch.",
    )


LABELLER = Exercise(
    id="project-labeller",
    cases=lambda rng: [{"pages": _Recipe(rng.randint(1, 999), "new")}],
    run=_run_labeller,
    verify=_verify_labeller,
    parameters=("pages", "model"),
    hints=(
        "What is a sample here? And what must you remember about it to put its answer back?",
        "List every readable sentence with its page and its position. Sort by length, and fill "
        "each batch until its rows times its longest row would pass the limit. Start the result "
        "as all None, and write each name into its place.",
        "`BucketBatchSampler(lengths, max_tokens=512)` gives lists of indices, and `pad(rows)` "
        "gives `.values` and `.mask`.",
    ),
)


LESSON = Lesson(
    exercises=[LOADER, CLASSIFIER, LABELLER],
    predictions={
        "project-block-padding": Question(
            "The obvious batch is a block `[B, S, T]`: 32 shuffled pages, each padded to the most "
            "sentences, and each sentence to the longest. How much of it is padding?",
            {
                "About 30%": "That is your budget, and it takes some care to get there.",
                "About 60%": "One padded axis costs about that. This block has two.",
                "About 80%": "Less than half of each axis is real, and the two shares multiply.",
            },
            right="About 80%",
        ),
    },
    quiz=[
        Question(
            "Blank pages make the loss `nan`, so a colleague filters them out of the training set. "
            "What is still wrong?",
            {
                "Nothing, since they teach little": "They may teach little, but the fault is in "
                "the model, and it is still there.",
                "A new blank page still gets `nan`": "Nobody filters what a model is asked later. "
                "Decide what a mean over no tokens should be.",
                "The loss is still `nan`": "The loss is mended, which is what hides the rest.",
            },
            right="A new blank page still gets `nan`",
        ),
        Question(
            "A batch joins its pages end to end, and has no padding. Can a page's answer still "
            "depend on its batch mates?",
            {
                "No, there is no padding to leak": "Padding is only one way for that to happen.",
                "Only on a GPU": "A GPU may round differently, but a leak is there on any device.",
                "Yes, across a boundary": "A wrong offset, or a layer that reads along the whole "
                "row, mixes neighbours. Test it alone and in a batch, as ever.",
            },
            right="Yes, across a boundary",
        ),
        Question(
            "A classifier for the pages ends in a softmax over the three sources. What can it "
            "never say?",
            {
                "That a page quotes two sources": "Its three numbers add up to 1, so at most one "
                "is above a half. A multi-label target needs a sigmoid for each.",
                "That a page quotes one source": "That is the case that a softmax is made for.",
                "That it is unsure": "It can: a third for each.",
            },
            right="That a page quotes two sources",
        ),
    ],
)

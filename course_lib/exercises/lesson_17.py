"""Lesson 17: chat and preference batches."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from random import Random
from typing import Any

import torch
from torch import Tensor

from course_lib.checking.cases import crowded_rows, ints, length_patterns, padded, random_rows
from course_lib.checking.compare import same
from course_lib.checking.exercise import Exercise, Inputs, Lesson, Mistake, Question, Trial

IGNORE = -100
Messages = list[dict[str, str]]
Pairs = list[dict[str, list[int]]]

_WORDS = ["yes", "no", "who", "why", "ship", "sea", "tea", "tax"]


def _chat(*contents: str, system: str | None = None) -> Messages:
    """The user speaks first, and then they take turns."""
    opening = [] if system is None else [{"role": "system", "content": system}]
    roles = ["user", "assistant"] * len(contents)
    return opening + [{"role": role, "content": text} for role, text in zip(roles, contents)]


def _random_texts(rng: Random, count: int) -> list[str]:
    return [" ".join(rng.sample(_WORDS, rng.randint(1, 4))) for _ in range(count)]


# chat-prompt

_TOKENS = ["[UNK]", "<s>", "<system>", "<user>", "<assistant>", "<end>", *_WORDS]
_BOS = _TOKENS.index("<s>")
_TURNS = (
    "{% for m in messages %}<{{ m.role }}> {{ m.content }} <end> {% endfor %}"
    "{% if add_generation_prompt %}<assistant>{% endif %}"
)


@dataclass(frozen=True)
class _ChatTokenizer:
    """Stands for a tokenizer in a case, where it has to read well in a verdict."""

    adds_bos: bool
    template_has_bos: bool

    def __repr__(self) -> str:
        own = f"adds BOS, id {_BOS}" if self.adds_bos else "adds no BOS"
        return f"<{own}; its template writes {'one' if self.template_has_bos else 'none'}>"

    def load(self) -> Any:
        from tokenizers import Tokenizer, models, pre_tokenizers, processors
        from transformers import PreTrainedTokenizerFast

        vocabulary = {token: index for index, token in enumerate(_TOKENS)}
        words = Tokenizer(models.WordLevel(vocabulary, unk_token="[UNK]"))
        words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        tokenizer: Any = PreTrainedTokenizerFast(
            tokenizer_object=words, bos_token="<s>", eos_token="<end>", pad_token="<end>"
        )
        tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
            single="<s> $A" if self.adds_bos else "$A", special_tokens=[("<s>", _BOS)]
        )
        tokenizer.chat_template = ("{{ bos_token }} " if self.template_has_bos else "") + _TURNS
        return tokenizer


def _prompt_cases(rng: Random) -> Iterator[Inputs]:
    longer = _chat(*_random_texts(rng, 3), system="tea")
    yield {"tokenizer": _ChatTokenizer(True, True), "messages": _chat("why")}
    yield {"tokenizer": _ChatTokenizer(False, True), "messages": _chat("who")}
    yield {"tokenizer": _ChatTokenizer(True, False), "messages": _chat("no tax")}
    yield {"tokenizer": _ChatTokenizer(True, True), "messages": longer}


def _prompt(tokenizer: _ChatTokenizer, messages: Messages) -> list[int]:
    tokens = ["<s>"] if tokenizer.template_has_bos else []
    for message in messages:
        tokens += [f"<{message['role']}>", *message["content"].split(), "<end>"]
    return [_TOKENS.index(token) for token in [*tokens, "<assistant>"]]


CHAT_PROMPT = Exercise(
    id="chat-prompt",
    cases=_prompt_cases,
    expected=_prompt,
    run=lambda answer, tokenizer, messages: answer(tokenizer.load(), messages),
    parameters=("tokenizer", "messages"),
    mistakes=[
        Mistake(
            "doubled-bos",
            "Your prompt starts with BOS twice. The template writes one, and the tokenizer adds "
            "another unless it is told to add no special tokens.",
            when=lambda t: t.got[:2] == [_BOS, _BOS],
        ),
        Mistake(
            "no-generation-prompt",
            "Your prompt stops at the end of the user's message, so nothing says that it is the "
            "assistant's turn. Ask the template for the generation prompt.",
            when=lambda t: t.got == t.expected[:-1],
        ),
        Mistake(
            "bos-lost",
            "The template's own BOS is missing. This tokenizer adds none, so there was none to "
            "spare. Stop the second one from being added, and do not cut it off afterwards.",
            when=lambda t: (
                t.inputs["tokenizer"] == _ChatTokenizer(False, True) and t.got == t.expected[1:]
            ),
        ),
        Mistake(
            "bos-added",
            "Your prompt has a BOS that this template does not write. Its model was trained "
            "without one, so the template has the last word.",
            when=lambda t: t.got == [_BOS, *t.expected],
        ),
        Mistake(
            "whole-encoding",
            'That is the tokenizer\'s whole result. Return only its "input_ids".',
            when=lambda t: isinstance(t.got, Mapping) and "input_ids" in t.got,
        ),
        Mistake(
            "still-text",
            "That is text, and the model needs its ids.",
            when=lambda t: isinstance(t.got, str) and "<user>" in t.got,
        ),
    ],
    hints=(
        "Two things can put special tokens in. Which one should? And whose turn is it next?",
        "Let the template write everything, the start of the reply included. Then tokenize its "
        "text with nothing added, or let it do the tokenizing too.",
        "`tokenizer.apply_chat_template(messages, add_generation_prompt=True)` gives a dict with "
        '`"input_ids"`.',
    ),
)


# assistant-labels


def _label_cases(rng: Random) -> Iterator[Inputs]:
    def case(input_ids: list[int], assistant_id: int = 2, end_id: int = 3) -> Inputs:
        return {"input_ids": input_ids, "assistant_id": assistant_id, "end_id": end_id}

    yield case([1, 7, 3, 2, 8, 3])
    yield case([1, 7, 3, 2, 8, 3, 1, 6, 3, 2, 9, 5, 3])
    yield case([1, 7, 3, 2, 8, 9])  # cut short
    yield case([1, 7, 3])
    yield case([1, 7, 3, 2])
    yield case([2, 3, 2, 8, 3, 1, 8, 3])  # an empty reply, two in a row, and the user last
    yield case([5, 3, 0, 4, 2, 3, 1, 0, 6], assistant_id=4, end_id=0)
    yield case([5, 1, 0, 2, 1, 5, 1], assistant_id=0, end_id=1)
    yield case([5, 3, 2, 0, 1, 3])
    for rounds in (1, 3):
        texts = random_rows(rng, [rng.randint(1, 3) for _ in range(2 * rounds)])
        yield case([t for i, text in enumerate(texts) for t in (1 + i % 2, *text, 3)])


def _reply_labels(
    input_ids: list[int],
    assistant_id: int,
    end_id: int,
    replies: slice = slice(None),
    with_header: bool = False,
    with_end: bool = True,
) -> list[int]:
    labels = [IGNORE] * len(input_ids)
    for header in [t for t, token in enumerate(input_ids) if token == assistant_id][replies]:
        for t in range(header if with_header else header + 1, len(input_ids)):
            if with_end or input_ids[t] != end_id:
                labels[t] = input_ids[t]
            if input_ids[t] == end_id:
                break
    return labels


def _labels_other_ends(trial: Trial) -> bool:
    ids, end_id = trial.inputs["input_ids"], trial.inputs["end_id"]
    every_end = [token if token == end_id else label for token, label in zip(ids, trial.expected)]
    return same(every_end, trial.got)


def _never_switches_off(input_ids: list[int], assistant_id: int, end_id: int) -> list[int]:
    return [token if assistant_id in input_ids[:t] else IGNORE for t, token in enumerate(input_ids)]


ASSISTANT_LABELS = Exercise(
    id="assistant-labels",
    cases=_label_cases,
    expected=_reply_labels,
    mistakes=[
        Mistake(
            "last-reply-only",
            "Only the last reply has labels. The earlier ones are the assistant's too.",
            gives=partial(_reply_labels, replies=slice(-1, None)),
        ),
        Mistake(
            "first-reply-only",
            "Only the first reply has labels. Go on looking after it ends.",
            gives=partial(_reply_labels, replies=slice(1)),
        ),
        Mistake(
            "end-unlabelled",
            "A reply's end_id has no label, so the model would never learn to stop.",
            gives=partial(_reply_labels, with_end=False),
        ),
        Mistake(
            "header-labelled",
            "assistant_id has a label. The generation prompt supplies that token, and the reply "
            "starts after it.",
            gives=partial(_reply_labels, with_header=True),
        ),
        Mistake(
            "one-place-early",
            "You label assistant_id and not end_id, so each reply starts and stops a token early. "
            "Give a token its label before you look at whether it opens or closes a reply.",
            gives=partial(_reply_labels, with_header=True, with_end=False),
        ),
        Mistake(
            "user-labelled",
            "Everything after the first assistant_id has a label, so the model would learn to "
            "write the user's messages too. A reply stops at its end_id.",
            gives=_never_switches_off,
        ),
        Mistake(
            "every-end-labelled",
            "The end_id of the user's message has a label too. Only one that closes a reply does.",
            when=_labels_other_ends,
        ),
        Mistake(
            "unfinished-reply",
            "This reply has no end_id, as happens after truncation. It runs to the end of the "
            "list, and still has labels.",
            when=lambda t: (
                t.expected[-1] not in (IGNORE, t.inputs["end_id"])
                and t.got == [IGNORE] * len(t.expected)
            ),
        ),
    ],
    hints=(
        "You read the tokens one by one. What one thing must you remember as you go?",
        "Keep a flag that says whether you are inside a reply. For each token, write its label "
        "first, and only then let the token switch the flag on or off.",
        "`labels.append(token if in_reply else -100)`, in a `for` loop over the ids.",
    ),
)


# fit-chat


class _WordCount:
    """A `length_of` that reads well in a verdict. As with a template, lengths do not add up."""

    def __repr__(self) -> str:
        return "<1 for BOS, and 1 for each word>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _WordCount)

    def __call__(self, messages: Messages) -> int:
        return 1 + sum(len(message["content"].split()) for message in messages)


def _fit_cases(rng: Random) -> Iterator[Inputs]:
    def case(messages: Messages, max_length: int) -> Inputs:
        return {"messages": messages, "length_of": _WordCount(), "max_length": max_length}

    yield case(_chat("a", "b"), 9)
    yield case(_chat("a b", "c", "d", "e"), 4)  # room for the first reply, but not its question
    yield case(_chat("a", "b", "c", "d", system="s"), 5)
    yield case(_chat("a", "b"), 3)  # exactly full
    yield case(_chat("a", "b"), 2)
    yield case(_chat("a", "b", system="s"), 3)  # it would fit without the system message
    yield case(_chat("a", "b", system="s"), 9)
    yield case(_chat("a", "b", "c d e", "f"), 4)  # only the older round would fit
    yield case(_chat("a", "b", "c d e", "f", "g", "h"), 5)  # no round may be skipped
    yield case(_chat("a", "b", "a", "b", "a", "b"), 5)
    for system in (None, "tea", None, "no tax"):
        messages = _chat(*_random_texts(rng, 8), system=system)
        yield case(messages, rng.randint(8, 20))


def _split(messages: Messages) -> tuple[Messages, Messages]:
    system = [message for message in messages if message["role"] == "system"]
    return system, messages[len(system) :]


def _fitted(messages: Messages, length_of: Callable[[Messages], int], max_length: int) -> Messages:
    system, turns = _split(messages)
    while turns and length_of(system + turns) > max_length:
        turns = turns[2:]
    return system + turns if turns else []


def _roles(messages: Messages) -> list[str]:
    return [message["role"] for message in messages]


def _has_half_a_round(trial: Trial) -> bool:
    roles = _roles(_split(trial.got)[1])
    return roles != ["user", "assistant"] * (len(roles) // 2)


def _drops_a_round_that_fits(trial: Trial) -> bool:
    (system, turns), (_, right_turns) = _split(trial.got), _split(trial.expected)
    is_tail = turns == right_turns[len(right_turns) - len(turns) :]
    return len(turns) < len(right_turns) and is_tail and system == trial.expected[: len(system)]


FIT_CHAT = Exercise(
    id="fit-chat",
    cases=_fit_cases,
    expected=_fitted,
    mistakes=[
        Mistake(
            "half-a-round",
            "A message is there without its partner. A reply with no question teaches the model "
            "to guess, so drop both messages of a round together.",
            when=_has_half_a_round,
        ),
        Mistake(
            "system-dropped",
            "The system message is gone. The replies were written to follow it, so it stays for "
            "as long as any round does.",
            when=lambda t: (
                t.got and t.inputs["messages"][0]["role"] == "system" != t.got[0]["role"]
            ),
        ),
        Mistake(
            "system-alone",
            "Only the system message is left, and it has no label. Return [] if no round fits.",
            when=lambda t: _roles(t.got) == ["system"] and not t.expected,
        ),
        Mistake(
            "too-long",
            "What you return is longer than max_length. Measure all of it, the system message "
            "included, and return [] if not even the last round fits.",
            when=lambda t: t.inputs["length_of"](t.got) > t.inputs["max_length"],
        ),
        Mistake(
            "newest-dropped",
            "The last round is gone, and an older one is kept. Drop rounds from the start.",
            when=lambda t: t.got and t.got[-2:] == t.inputs["messages"][-4:-2],
        ),
        Mistake(
            "cut-though-it-fits",
            "You drop a round that fits. A chat of exactly max_length does. And measure the whole "
            "list in one call: the lengths of its parts would each count a BOS.",
            when=_drops_a_round_that_fits,
        ),
    ],
    hints=(
        "Which shorter chats are allowed at all? In what order would you try them?",
        "Set the system message aside. Try it with all the rounds, then with all but the first, "
        "and so on. Return the first list that fits.",
        "`range(len(system), len(messages), 2)` gives the index at which each round starts.",
    ),
)


# preference-batch

_REPLIES = ("chosen_ids", "rejected_ids")


def _pair_cases(rng: Random) -> Iterator[Inputs]:
    def case(pad_token_id: int, *triples: Any) -> Inputs:
        pairs = [dict(zip(("prompt_ids", *_REPLIES), map(list, triple))) for triple in triples]
        return {"pairs": pairs, "pad_token_id": pad_token_id}

    yield case(3, ([5, 6], [7, 8], [9]))
    yield case(0, ([5], [6], [7, 8]), ([9, 10], [11], [12]))
    yield case(3, ([5, 3], [7, 3], [3]), ([3], [3], [8, 9, 3]))  # the pad token is EOS
    yield case(2, ([0, 1], [1, 0], [0]), ([1], [0], [0]))
    yield case(1, ([5], [6], [7]))
    for count in (3, 5):
        triples = [random_rows(rng, [rng.randint(1, 5) for _ in range(3)]) for _ in range(count)]
        yield case(rng.randrange(5), *triples)


def _preferences(
    pairs: Pairs,
    pad_token_id: int,
    keys: tuple[str, ...] = _REPLIES,
    by_pair: bool = False,
    side: str = "right",
) -> dict[str, Tensor]:
    rows = [(pair["prompt_ids"], pair[key]) for key in keys for pair in pairs]
    if by_pair:
        rows = [(pair["prompt_ids"], pair[key]) for pair in pairs for key in keys]
    fields = {
        "input_ids": ([prompt + reply for prompt, reply in rows], pad_token_id),
        "attention_mask": ([[1] * len(prompt + reply) for prompt, reply in rows], 0),
        "completion_mask": ([[0] * len(prompt) + [1] * len(reply) for prompt, reply in rows], 0),
    }
    return {name: ints(padded(*field, side=side)) for name, field in fields.items()}


def _masks_by_id(trial: Trial) -> bool:
    is_not_pad = trial.expected["input_ids"] != trial.inputs["pad_token_id"]
    return any(
        not trial.got[name].equal(trial.expected[name])
        and trial.got[name].equal(trial.expected[name] * is_not_pad)
        for name in ("attention_mask", "completion_mask")
    )


PREFERENCE_BATCH = Exercise(
    id="preference-batch",
    cases=_pair_cases,
    expected=_preferences,
    mistakes=[
        Mistake(
            "pair-by-pair",
            "Your rows go chosen, rejected, chosen, rejected. The loss cuts the batch in half, and "
            "would compare replies to different prompts. All the chosen rows come first.",
            gives=partial(_preferences, by_pair=True),
        ),
        Mistake(
            "rejected-first",
            "The rejected rows come first, so the model would learn to prefer the worse reply.",
            gives=partial(_preferences, keys=_REPLIES[::-1]),
        ),
        Mistake(
            "left-padded",
            "Your padding is on the left. This batch is for training, so it goes on the right.",
            gives=partial(_preferences, side="left"),
        ),
        Mistake(
            "prompt-scored",
            "completion_mask is 1 on the prompt too. The prompt is read, but it is not scored.",
            when=lambda t: t.got["completion_mask"].equal(t.expected["attention_mask"]),
        ),
        Mistake(
            "padding-scored",
            "completion_mask is not 0 on the padding, so a reply's score would depend on the "
            "longest row of its batch.",
            when=lambda t: (
                t.got["attention_mask"].equal(t.expected["attention_mask"])
                and t.got["completion_mask"][t.expected["attention_mask"] == 0].any()
            ),
        ),
        Mistake(
            "masked-by-id",
            "A real token that equals pad_token_id has a 0 in a mask. In a chat, that is the end "
            "of every message. Make the masks from the lengths.",
            when=_masks_by_id,
        ),
        Mistake(
            "two-widths",
            "You join tensors of different widths. If the chosen and the rejected rows are padded "
            "apart, each half has a width of its own. Pad all 2B rows together.",
            raises="Sizes of tensors must match except in dimension 0",
        ),
    ],
    hints=(
        "You need two loops, one over the pairs and one over the two replies. Which is outside?",
        "First make 2B plain lists of ids, and beside each a list of 0s for its prompt and 1s for "
        "its reply. Then pad all 2B together, so that both halves have one width.",
        "`pad(rows, value=pad_token_id)` has `.values` and `.mask`. `.long()` makes a mask int64.",
    ),
)


# rollout-masks


def _rollout_cases(rng: Random) -> Iterator[Inputs]:
    def case(prompts: list[list[int]], written: list[list[int]], end_id: int) -> Inputs:
        rows = zip(padded(prompts, end_id, side="left"), written)
        return {
            "sequences": ints([prompt + reply for prompt, reply in rows]),
            "prompt_mask": ints(padded([[1] * len(row) for row in prompts], 0, side="left")),
            "end_id": end_id,
        }

    yield case([[5, 6]], [[8, 3, 3]], 3)
    yield case([[5, 3], [6, 7, 3]], [[8, 3, 3, 3], [8, 9, 9, 3]], 3)
    yield case([[5], [6, 7]], [[8, 9, 7], [3, 3, 3]], 3)  # no end, and an empty reply
    yield case([[5, 6], [7]], [[8, 2, 0, 0], [0, 2, 9, 2]], 2)  # padding that is not end_id
    yield case([[1, 0, 1], [0]], [[1], [0]], 0)
    for size in (3, 5):
        prompts = random_rows(rng, [rng.randint(1, 5) for _ in range(size)])
        yield case(prompts, [[rng.randrange(4) for _ in range(6)] for _ in prompts], 1)


def _through_first_end(written: list[int], end_id: int) -> list[int]:
    return [int(end_id not in written[:t]) for t in range(len(written))]


def _before_end(written: list[int], end_id: int, nth: int) -> list[int]:
    return [int(written[: t + 1].count(end_id) < nth) for t in range(len(written))]


def _rollout(
    sequences: Tensor,
    prompt_mask: Tensor,
    end_id: int,
    mask_of: Callable[[list[int], int], list[int]] = _through_first_end,
) -> tuple[Tensor, Tensor]:
    attention, completion = [], []
    for row, prompt in zip(sequences.tolist(), prompt_mask.tolist()):
        reply = mask_of(row[len(prompt) :], end_id)
        attention.append(prompt + reply)
        completion.append([0] * len(prompt) + reply)
    return ints(attention), ints(completion)


def _changes_the_prompt_mask(trial: Trial) -> bool:
    prompt_mask, (attention, completion) = trial.inputs["prompt_mask"], trial.got
    has_changed = (attention[:, : prompt_mask.shape[1]] != prompt_mask).any()
    return bool(has_changed) and same(trial.expected[1], completion)


def _stops_at_the_prompts_end(trial: Trial) -> bool:
    prompts = trial.inputs["sequences"][:, : trial.inputs["prompt_mask"].shape[1]]
    has_end = (prompts == trial.inputs["end_id"]).any(dim=1, keepdim=True)
    return bool(has_end.any()) and same(trial.expected[1] * ~has_end, trial.got[1])


def _loses_unfinished_replies(trial: Trial) -> bool:
    written = trial.inputs["sequences"][:, trial.inputs["prompt_mask"].shape[1] :]
    has_no_end = (written != trial.inputs["end_id"]).all(dim=1)
    differs = (trial.got[1] != trial.expected[1]).any(dim=1)
    return bool(has_no_end.any() and differs.equal(has_no_end))


ROLLOUT_MASKS = Exercise(
    id="rollout-masks",
    cases=_rollout_cases,
    expected=_rollout,
    parts=("attention_mask", "completion_mask"),
    on_device=("sequences", "prompt_mask"),
    mistakes=[
        Mistake(
            "end-left-out",
            "Your replies stop just before their first end_id. The model chose that token too, "
            "and without it nothing teaches it when to stop.",
            gives=partial(_rollout, mask_of=partial(_before_end, nth=1)),
        ),
        Mistake(
            "masked-by-id",
            "Every end_id has a 0, the reply's own included. Go by position: a reply is all that "
            "comes up to and including its first one.",
            when=lambda t: t.got[0].equal((t.inputs["sequences"] != t.inputs["end_id"]).long()),
        ),
        Mistake(
            "padding-kept",
            "Every column from generate has a 1. After a reply's first end_id they are padding, "
            "which the model did not write.",
            gives=partial(_rollout, mask_of=lambda row, end: [1] * len(row)),
        ),
        Mistake(
            "up-to-second-end",
            "Your replies run on until a second end_id. That is right only where the padding is "
            "end_id itself. Count the ends that come before each token.",
            gives=partial(_rollout, mask_of=partial(_before_end, nth=2)),
        ),
        Mistake(
            "prompt-mask-changed",
            "In the prompts' columns, attention_mask is not prompt_mask. A prompt has padding and "
            "end tokens of its own, and only that mask tells them apart.",
            when=_changes_the_prompt_mask,
        ),
        Mistake(
            "prompt-searched",
            "A reply has no token marked, and its prompt holds an end_id. Look for the first one "
            "in the reply's columns only.",
            when=_stops_at_the_prompts_end,
        ),
        Mistake(
            "no-end",
            "The rows that differ are those with no end_id. Such a reply ran out of room, and all "
            "of it is real. Mind that `argmax` gives 0 when it finds nothing.",
            when=_loses_unfinished_replies,
        ),
    ],
    hints=(
        "Look at the reply's columns alone. How many end tokens come before a real token?",
        "Keep a running count of the ends, leaving out each token's own. The reply is where that "
        "count is 0. Put `prompt_mask` in front for one mask, and zeros for the other.",
        "With `is_end` as int64, `is_end.cumsum(dim=1) - is_end` is the count. "
        "`torch.cat([a, b], dim=1)` joins columns.",
    ),
)


# unpad-batch


def _unpad_cases(rng: Random) -> Iterator[Inputs]:
    def case(rows: list[list[int]], indents: list[int], pad_id: int, spare: int = 0) -> Inputs:
        ids = [[pad_id] * indent + row for indent, row in zip(indents, rows)]
        mask = [[0] * indent + [1] * len(row) for indent, row in zip(indents, rows)]
        width = max(map(len, ids)) + spare
        return {
            "input_ids": ints(padded(ids, pad_id, width)),
            "attention_mask": ints(padded(mask, 0, width)),
        }

    yield case([[5, 6, 7], [8]], [0, 0], 0)
    yield case([[5, 3], [6, 7, 3], [3]], [1, 2, 0], 3)
    for rows in crowded_rows():
        yield case(rows, [index % 2 for index in range(len(rows))], 0, spare=1)
    for lengths in length_patterns(rng):
        yield case(random_rows(rng, lengths), [rng.randrange(3) for _ in lengths], 1)


def _unpadded(
    input_ids: Tensor,
    attention_mask: Tensor,
    borders: Callable[[list[int]], list[int]] = lambda lengths: [0, *accumulate(lengths)],
) -> tuple[Tensor, Tensor, int]:
    rows = [
        [token for token, is_real in zip(row, mask) if is_real]
        for row, mask in zip(input_ids.tolist(), attention_mask.tolist())
    ]
    lengths = [len(row) for row in rows]
    values = ints([token for row in rows for token in row])
    return values, torch.tensor(borders(lengths), dtype=torch.int32), max(lengths)


def _takes_row_starts(trial: Trial) -> bool:
    ids, mask = trial.inputs.values()
    starts = [row[:length] for row, length in zip(ids, mask.sum(dim=1))]
    return same(torch.cat(starts), trial.got[0]) and not same(trial.expected[0], trial.got[0])


UNPAD_BATCH = Exercise(
    id="unpad-batch",
    cases=_unpad_cases,
    expected=_unpadded,
    parts=("values", "cu_seq_lens", "max_length"),
    on_device=("input_ids", "attention_mask"),
    mistakes=[
        Mistake(
            "no-leading-zero",
            "Your borders are only where the samples end. Without a 0 in front, the first sample "
            "has no start, and is lost.",
            when=lambda t: t.got[1].tolist() == t.expected[1][1:].tolist(),
        ),
        Mistake(
            "no-last-border",
            "Your borders are only where the samples start. The last one needs its end too, so "
            "B samples have B + 1 borders.",
            when=lambda t: t.got[1].tolist() == t.expected[1][:-1].tolist(),
        ),
        Mistake(
            "not-cumulative",
            "Those are the lengths. Each border is the total of all the lengths before it.",
            gives=partial(_unpadded, borders=lambda lengths: [0, *lengths]),
        ),
        Mistake(
            "int64-borders",
            "The borders are right, but they are int64. `cumsum` gives that even for int32 input, "
            "so convert after it.",
            when=lambda t: t.got[1].dtype == torch.int64 and t.got[1].equal(t.expected[1].long()),
        ),
        Mistake(
            "padded-width",
            "Your max_length is the width of the batch. With padding on both sides, no row need "
            "be that long.",
            when=lambda t: t.expected[2] != t.got[2] == t.inputs["input_ids"].shape[1],
        ),
        Mistake(
            "right-padding-assumed",
            "You take the start of each row, and this batch has padding there. Let the mask pick "
            "the tokens.",
            when=_takes_row_starts,
        ),
    ],
    hints=(
        "The rows have 3, 1 and 2 real tokens. Where does each one start, and where does it end?",
        "Sum the mask for the lengths, keep a running total, and put a 0 in front. Indexing with "
        "a bool mask picks the real tokens, row after row.",
        "`lengths.cumsum(dim=0)`, `F.pad(x, (1, 0))`, `.to(torch.int32)` and "
        "`input_ids[attention_mask == 1]`.",
    ),
)


# expand-images


def _image_cases(rng: Random) -> Iterator[Inputs]:
    def case(ids: list[int], labels: list[int], counts: list[int], image_id: int = 4) -> Inputs:
        return {"input_ids": ids, "labels": labels, "image_id": image_id, "counts": counts}

    yield case([5, 4, 7], [IGNORE, IGNORE, 7], [3])
    yield case([4, 5, 4, 7], [IGNORE, IGNORE, IGNORE, 7], [2, 3])
    yield case([5, 4, 7], [5, 4, 7], [2])
    yield case([4, 4, 6, 4], [4, IGNORE, 6, 4], [3, 1, 2])  # side by side, and one at each end
    yield case([5, 6], [IGNORE, 6], [])
    yield case([4, 0, 1, 0], [4, 0, 1, IGNORE], [1, 2], image_id=0)
    yield case([0, 4, 1], [0, IGNORE, 1], [2])
    yield case([5, 4, 7, 6], [4, 7, 6, IGNORE], [2])  # no label is its own token's id
    ids = random_rows(rng, [6])[0] + [4] * 4
    rng.shuffle(ids)
    yield case(ids, [rng.choice([t, IGNORE]) for t in ids], rng.sample(range(1, 6), 4))


def _expanded(
    input_ids: list[int],
    labels: list[int],
    image_id: int,
    counts: list[int],
    image_label: int | None = IGNORE,
) -> tuple[list[int], list[int]]:
    cells = []
    for t, (token, label) in enumerate(zip(input_ids, labels)):
        if token == image_id:
            cells += [(token, image_label or label)] * counts[input_ids[:t].count(image_id)]
        else:
            cells.append((token, label))
    return [token for token, _ in cells], [label for _, label in cells]


def _labels_a_placeholder(trial: Trial) -> bool:
    (ids, labels), image_id = trial.got, trial.inputs["image_id"]
    pairs = zip(ids, labels, strict=True)
    mended = [IGNORE if token == image_id else label for token, label in pairs]
    return (ids, mended) == trial.expected and labels != mended


def _leaves_labels_behind(trial: Trial) -> bool:
    (ids, labels), old = trial.got, trial.inputs["labels"]
    is_as_before = labels[: len(old)] == old and set(labels[len(old) :]) <= {IGNORE}
    return ids == trial.expected[0] and len(ids) > len(old) and is_as_before


EXPAND_IMAGES = Exercise(
    id="expand-images",
    cases=_image_cases,
    expected=_expanded,
    parts=("input_ids", "labels"),
    mistakes=[
        Mistake(
            "placeholders-labelled",
            "You repeat a placeholder's label along with it. The model would be trained to write "
            "placeholders, so each gets -100.",
            gives=partial(_expanded, image_label=None),
        ),
        Mistake(
            "a-placeholder-labelled",
            "All is right but the label of a placeholder. Wherever the token is `image_id` the "
            "label is -100, whatever it was before, and even if the count is 1.",
            when=_labels_a_placeholder,
        ),
        Mistake(
            "labels-left-behind",
            "The ids have moved to the right, and the labels have stayed where they were. Add a "
            "label at the very place where you add a token.",
            when=_leaves_labels_behind,
        ),
        Mistake(
            "one-count-for-all",
            "Every picture gets the first count. Each has its own.",
            gives=lambda input_ids, labels, image_id, counts: _expanded(
                input_ids, labels, image_id, counts[:1] * len(counts)
            ),
        ),
        Mistake(
            "one-too-many",
            "Each picture has one placeholder too many. The count includes the one that was there.",
            gives=lambda input_ids, labels, image_id, counts: _expanded(
                input_ids, labels, image_id, [count + 1 for count in counts]
            ),
        ),
        Mistake(
            "labels-remade",
            "Your labels are made anew from the ids, so tokens that had -100 have a label again. "
            "Carry each token's own label over.",
            gives=lambda input_ids, labels, image_id, counts: _expanded(
                input_ids, input_ids, image_id, counts
            ),
        ),
    ],
    hints=(
        "When one id becomes three, what must happen in the labels at that same place?",
        "Walk through the ids and labels together, and build two new lists. At a placeholder, "
        "take the next count, and add that many items to both.",
        "`zip(input_ids, labels)` walks through both. After `rest = iter(counts)`, each "
        "`next(rest)` gives the next count.",
    ),
)


LESSON = Lesson(
    exercises=[
        CHAT_PROMPT,
        ASSISTANT_LABELS,
        FIT_CHAT,
        PREFERENCE_BATCH,
        ROLLOUT_MASKS,
        UNPAD_BATCH,
        EXPAND_IMAGES,
    ],
    predictions={
        "chat-bos-count": Question(
            "We give that text to the tokenizer, as we would any other. How many `<s>` tokens will "
            "the row start with?",
            {
                "None": "The `<s>` in the text is read as the special token, and is kept.",
                "One": "The tokenizer does not look at whether the text has one already.",
                "Two": "One comes from the text, and the tokenizer adds its own in front.",
            },
            right="Two",
        ),
        "template-without-tags": Question(
            "You ask for `assistant_masks` from a template with no `generation` tags. What do you "
            "get?",
            {
                "An error": "That would be kind. There is only a logged warning.",
                "A mask of zeros": "Only the tags can mark a token, so none is marked.",
                "The right mask, worked out from the roles": "The template may write anything, so "
                "the tokenizer cannot tell which text came from which message.",
            },
            right="A mask of zeros",
        ),
        "cu-seq-lens-alone": Question(
            "Our Llama runs without flash attention. We give it the joined row and `cu_seq_lens`, "
            "but no `position_ids`. Are the samples kept apart?",
            {
                "Yes, it has the borders": "It has them, but this kind of attention never looks.",
                "No, they see each other": "The keywords are accepted, and then not used.",
                "It raises an error about the keywords": "The model takes extra keywords without "
                "complaint.",
            },
            right="No, they see each other",
        ),
        "images-out-of-order": Question(
            "Which of the two spoilt batches makes the model raise an error?",
            {
                "Both": "Nothing in the batch says which row a picture belongs to.",
                "Only the truncated one": "The model counts placeholders and patches, and that is "
                "all that it can check.",
                "Neither": "After truncation, some patches have no placeholder to go to.",
            },
            right="Only the truncated one",
        ),
    },
    quiz=[
        Question(
            "A chat has three rounds. How many of its `<end>` tokens should have a label?",
            {
                "One": "That trains on the last reply only, or ends none of the others.",
                "Three": "One for each reply. The user's messages end without the model's help.",
                "Six": "Half of those close the user's messages, which the model never writes.",
            },
            right="Three",
        ),
        Question(
            "You train on long documents, each followed by a short summary. The labels were right "
            "until you set `max_length`, and now some batches have a loss of nan. Why?",
            {
                "The rows start with two BOS tokens": "That moves the loss a little at most.",
                "The pad token is EOS": "That can cost one label in each reply, but not all.",
                "The summaries were cut off": "Truncation keeps the start, and a batch with no "
                "label has nothing to average.",
            },
            right="The summaries were cut off",
        ),
        Question(
            "A DPO batch holds 4 pairs in rows 0 to 7. Which row is row 1 compared with?",
            {
                "Row 0": "That would be so if the rows were laid out pair by pair.",
                "Row 5": "The chosen rows are 0 to 3, and the rejected ones follow in that order.",
                "Row 6": "The second half is not reversed. Pair `i` is in rows `i` and `B + i`.",
            },
            right="Row 5",
        ),
        Question(
            "Before any update, a rollout's log-probabilities differ widely from those that the "
            "model had as it wrote. What do you look at first?",
            {
                "The learning rate": "No step has been taken yet.",
                "The mask and the positions": "`generate` used both. A plain call of the model "
                "has only those that you pass.",
                "The ratings of the replies": "They weight the loss, and do not change what the "
                "model reads.",
            },
            right="The mask and the positions",
        ),
        Question(
            "`cu_seq_lens` is `[0, 4, 6, 11]`. How long is the longest sample?",
            {
                "4": "That is the first one. The lengths are the differences.",
                "5": "The lengths are 4, 2 and 5.",
                "11": "That is all the tokens together.",
            },
            right="5",
        ),
    ],
)

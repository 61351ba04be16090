"""Fine-tuning a tiny GPT-2 on chats, with a loss on the replies and generation in batches."""

from collections import Counter
from random import Random
from typing import Any

import torch
import torch.nn.functional as F

from course_lib.hunts.parts import Fault, Pipeline, Symptom, promise, require

STATEMENT = """
This pipeline teaches a tiny GPT-2 to reply in a chat. It is a first trial, so it only has to learn
15 chats by heart. They are not real conversations: the set-up makes them from the weather
questions, with a reply that names the place.

A chat is a list of messages, each with a `role` and its `content`. The user speaks first, and the
two take turns. A question and its reply make an **exchange**. A token is a word, or `<unk>`
for one that the tokenizer does not know. Its chat template lays a chat out like this:

`<s> <user> snow in oslo ? </s> <assistant> checking oslo now </s> <user> ...`

- `make_loader(chats, batch_size, training)` takes chats that end with a reply. It gives batches
  with `input_ids`, `attention_mask` and `labels`, for `model(**batch)`.
- `reply_loss(model, loader)` scores a model.
- `reply(model, chats)` takes chats that end with a question, and gives a string for each.
"""

SET_UP = """
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader
from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

from course_lib import data

transformers.logging.set_verbosity_error()

questions, tag_ids, TAGS = data.weather_queries()
messages = []
for words, ids in zip(questions[:45], tag_ids):
    place = " ".join(word for word, i in zip(words, ids) if TAGS[i].endswith("location"))
    answer = f"checking {place} now" if place else "for which place ?"
    messages.append({"role": "user", "content": " ".join(words)})
    messages.append({"role": "assistant", "content": answer})
CHATS = [messages[i + a : i + b] for i in range(0, 90, 18) for a, b in [(0, 4), (4, 10), (10, 18)]]

markers = ["<s>", "</s>", "<unk>", "<user>", "<assistant>"]
vocabulary = markers + sorted({word for m in messages for word in m["content"].split()})
backend = Tokenizer(models.WordLevel({word: i for i, word in enumerate(vocabulary)}, "<unk>"))
backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
backend.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
backend.add_special_tokens(markers)
tokenizer = PreTrainedTokenizerFast(
    tokenizer_object=backend,
    bos_token="<s>",
    eos_token="</s>",
    pad_token="</s>",
    unk_token="<unk>",
    model_input_names=["input_ids", "attention_mask"],
    chat_template="<s>{% for m in messages %} <{{ m.role }}> {{ m.content }} </s>{% endfor %}"
    "{% if add_generation_prompt %} <assistant>{% endif %}",
)


def fine_tune(loader, epochs):
    sizes = {"vocab_size": len(tokenizer), "n_embd": 32, "n_layer": 1, "n_head": 2, "n_inner": 64}
    special = {"bos_token_id": 0, "eos_token_id": 1, "pad_token_id": tokenizer.pad_token_id}
    config = GPT2Config(**sizes, **special, n_positions=128, initializer_range=0.1)
    model = GPT2LMHeadModel(config).eval()  # no dropout, to learn by heart
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(epochs):
        for batch in loader:
            loss = model(**batch).loss
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    print(f"last training loss: {loss.item():.2f}")
    return model
"""

CODE = """
MAX_PROMPT, MAX_REPLY = 48, 12


def render(chat, prompt=False):
    return tokenizer.apply_chat_template(chat, add_generation_prompt=prompt, tokenize=False)


def to_ids(chat, prompt=False):
    return tokenizer.encode(render(chat, prompt), add_special_tokens=False)


def trim(chat):
    while len(chat) > 1 and len(to_ids(chat, prompt=True)) > MAX_PROMPT:
        chat = chat[2:]
    return chat


def make_example(chat):
    chat = trim(chat[:-1]) + chat[-1:]
    ids = torch.tensor(to_ids(chat))
    is_reply = torch.zeros_like(ids, dtype=torch.bool)
    for turn in range(1, len(chat), 2):
        start = len(to_ids(chat[:turn], prompt=True))
        end = len(to_ids(chat[: turn + 1]))
        is_reply[start:end] = True
    return ids, is_reply


def collate(examples):
    ids, is_reply = zip(*examples)
    input_ids = pad_sequence(ids, batch_first=True, padding_value=tokenizer.pad_token_id)
    mask = pad_sequence([torch.ones_like(row) for row in ids], batch_first=True)
    counts = pad_sequence(is_reply, batch_first=True) & (mask == 1)
    labels = input_ids.where(counts, -100)
    return {"input_ids": input_ids, "attention_mask": mask, "labels": labels}


def make_loader(chats, batch_size, training):
    examples = [make_example(chat) for chat in chats]
    return DataLoader(examples, batch_size, shuffle=training, collate_fn=collate)


@torch.no_grad()
def reply_loss(model, loader):
    total = count = 0
    for batch in loader:
        labelled = (batch["labels"][:, 1:] != -100).sum().item()
        total += model(**batch).loss.item() * labelled
        count += labelled
    return total / count


@torch.no_grad()
def reply(model, chats):
    prompts = [render(trim(chat), prompt=True) for chat in chats]
    encoded = tokenizer(prompts, add_special_tokens=False)
    batch = tokenizer.pad(encoded, padding_side="left", return_tensors="pt")
    output = model.generate(**batch, max_new_tokens=MAX_REPLY, do_sample=False)
    written = output[:, batch["input_ids"].size(1) :]
    return tokenizer.batch_decode(written, skip_special_tokens=True)
"""

BOS, EOS, UNK, USER, ASSISTANT, FIRST_WORD = range(6)
MAX_PROMPT, MAX_REPLY = 48, 12
Chat = list[list[int]]  # the words of each message, as ids


def _chats(parts: Any, rng: Random) -> list[Chat]:
    """7 chats. The first five: long, tiny, at the limit, one over it, and one huge question.

    Then come one with unknown words and a long reply, and one that repeats an empty reply.
    """
    lengths = [[12, 3] * 4, [1, 1], [15, 4, 21, 5], [15, 4, 22, 5], [3, 2, 100, 2], [3, 3, 2, 70]]
    words = range(FIRST_WORD, parts.tokenizer.vocab_size)
    chats = [[rng.choices(words, k=length) for length in chat] for chat in lengths]
    for message in [*chats[2], *chats[5]]:
        message[1] = UNK
    word = [rng.choice(words)]
    return [*chats, [word, word, word, [], word, word, word, []]]


def _messages(parts: Any, chats: list[Chat]) -> list[list[dict[str, str]]]:
    words = parts.tokenizer.convert_ids_to_tokens(range(parts.tokenizer.vocab_size))
    words[UNK] = "zzyzx"

    def message(turn: int, ids: list[int]) -> dict[str, str]:
        role = "assistant" if turn % 2 else "user"
        return {"role": role, "content": " ".join(words[i] for i in ids)}

    return [[message(*turn) for turn in enumerate(chat)] for chat in chats]


def _row(chat: Chat) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The ids and labels of a chat that ends with a reply."""
    while len(chat) > 2 and 2 + sum(len(words) + 2 for words in chat[:-1]) > MAX_PROMPT:
        chat = chat[2:]
    ids, labels = [BOS], [-100]
    for question, answer in zip(chat[::2], chat[1::2]):
        ids += [USER, *question, EOS, ASSISTANT, *answer, EOS]
        labels += [-100] * (len(question) + 3) + [*answer, EOS]
    return tuple(ids), tuple(labels)


def _epoch(loader: Any) -> list[tuple[tuple[int, ...], tuple[int, ...]]]:
    """Each row's ids and labels, under its mask."""
    return [
        (tuple(ids[mask.bool()].tolist()), tuple(labels[mask.bool()].tolist()))
        for batch in loader
        for ids, mask, labels in zip(batch["input_ids"], batch["attention_mask"], batch["labels"])
    ]


def _model(parts: Any) -> Any:
    """Its weights are large, so that any change to a prompt changes the reply."""
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(
        vocab_size=len(parts.tokenizer),
        n_embd=16,
        n_layer=1,
        n_head=1,
        n_positions=128,
        initializer_range=0.5,
        tie_word_embeddings=False,
        bos_token_id=BOS,
        eos_token_id=EOS,
        pad_token_id=parts.tokenizer.pad_token_id,
    )
    model = GPT2LMHeadModel(config).double().eval().requires_grad_(False)
    head = model.lm_head.weight
    head[:FIRST_WORD] = head[parts.tokenizer.vocab_size :] = 0
    return model


def _end_at_set_lengths(model: Any, args: Any, inputs: Any, output: Any) -> None:
    """A hook. The tiny chat's reply gets 3 words, the next 11, and the others never end."""
    mask, cache = inputs.get("attention_mask"), output.past_key_values
    if mask is None:
        mask = torch.ones(1, cache.get_seq_length() if cache else output.logits.size(1))
    lengths = mask.long().cumsum(1)[:, -output.logits.size(1) :]
    output.logits[..., EOS] = torch.where((lengths == 5 + 3) | (lengths == 48 + 11), 1e3, -1e3)


@promise(
    "An epoch holds every chat once, in batches of `batch_size`. Only the last may be shorter. The "
    "order is new in each epoch of training, and is kept otherwise."
)
def _every_chat_once(parts: Any, rng: Random) -> None:
    words = rng.sample(range(FIRST_WORD, parts.tokenizer.vocab_size), 8)
    chats = _messages(parts, [[[word] * rng.randint(1, 3), [word]] for word in [*words, words[0]]])
    for training, size, wanted in ((False, 2, [2, 2, 2, 2, 1]), (True, 4, [4, 4, 1])):
        loader = parts.make_loader(chats, size, training)
        sizes = [len(batch["input_ids"]) for batch in loader]
        require(sizes == wanted, f"9 chats at batch size {size} came in batches of {sizes}.")
    orders = {tuple(_epoch(loader)) for _ in range(4)}
    require(len(orders) > 2, "epochs of training had the same order.")


@promise(
    "`attention_mask` marks the chat as the template lays it out, and nothing else. A chat's "
    "**prompt** runs up to the `<assistant>` after its last question. While that is over 48 "
    "tokens, the oldest exchange is dropped. The last exchange always stays whole, and the chats "
    "that were passed in stay as they were."
)
def _chats_arrive_whole(parts: Any, rng: Random) -> None:
    chats = _chats(parts, rng)
    passed_in = _messages(parts, chats)
    batches = list(parts.make_loader(passed_in, 4, False))
    rows = _epoch(batches)
    require(len(rows) == 7, f"7 chats came as {len(rows)} rows.")
    differing = sum(ids != _row(chat)[0] for (ids, _), chat in zip(rows, chats))
    require(not differing, f"{differing} of 7 chats did not arrive like that.")
    require(passed_in == _messages(parts, chats), "the chats had changed afterwards.")


@promise(
    "The model is taught to write each reply in the row, with the `</s>` that ends it, and nothing "
    "else."
)
def _replies_are_taught(parts: Any, rng: Random) -> None:
    chats = _chats(parts, rng)
    for training, some in ((True, chats), (False, chats[5:])):
        batches = list(parts.make_loader(_messages(parts, some), 4, training))
        missing = (Counter(map(_row, some)) - Counter(_epoch(batches))).total()
        require(not missing, f"{missing} of {len(some)} chats taught something else.")
        on_padding = any((b["labels"][b["attention_mask"] == 0] != -100).any() for b in batches)
        require(not on_padding, "a batch taught more than its chats hold.")


@promise(
    "`reply_loss` hands the model the loader's batches. It gives the mean loss over all the tokens "
    "that are taught, as if each chat came alone, at any batch size and with any amount of padding."
)
def _loss_is_per_token(parts: Any, rng: Random) -> None:
    chats, model = _chats(parts, rng)[1:4], _model(parts)
    losses = []
    for chat in chats:
        ids, labels = map(torch.tensor, _row(chat))
        each = F.cross_entropy(model(ids[None]).logits[0, :-1], labels[1:], reduction="none")
        losses += each[labels[1:] != -100].tolist()
    wanted = sum(losses) / len(losses)
    sizes: list[int] = []
    model.transformer.wte.register_forward_pre_hook(lambda _, ids: sizes.append(len(ids[0])))
    got = float(parts.reply_loss(model, parts.make_loader(_messages(parts, chats), 2, False)))
    require(abs(got - wanted) < 1e-3, f"a loss of {wanted:.3f} was given as {got:.3f}.")
    require(2 in sizes, "a batch of 2 did not reach the model whole.")


@promise(
    "`reply` takes its chats as one batch, and leaves them as they were. For each, in order, it "
    "gives what the model would write after that prompt alone, laid out and shortened as in "
    "training. The model takes its best token each time, until that is `</s>` or there are 12."
)
def _replies_are_greedy(parts: Any, rng: Random) -> None:
    chats, model = _chats(parts, rng)[:5], _model(parts)
    sizes: list[int] = []
    model.lm_head.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    model.register_forward_hook(_end_at_set_lengths, with_kwargs=True)
    asked = [chat[:-1] for chat in chats]
    passed_in = _messages(parts, asked)
    got = list(parts.reply(model, passed_in))
    require(passed_in == _messages(parts, asked), "the chats had changed afterwards.")
    require(len(got) == 5, f"5 chats got {len(got)} replies.")
    require(5 in sizes, f"5 chats went to the model {max(sizes, default=0)} at a time.")
    differing = 0
    for chat, text in zip(chats, got):
        # A reply is the model's own if, with it in place, each of its tokens is the best guess.
        words = parts.tokenizer.convert_tokens_to_ids(text.split())
        ids = _row([*chat[:-1], words])[0]
        best = model(torch.tensor([ids[:-1]])).logits[0, -len(words) - 1 :].argmax(-1).tolist()
        is_its_own = best[:MAX_REPLY] == [*words, EOS][:MAX_REPLY] and len(words) <= MAX_REPLY
        differing += not is_its_own or EOS in words
    require(not differing, f"{differing} of 5 chats got another reply than the model's.")


NOT_LEARNT = Symptom(
    report="The training loss falls almost to zero, so the model should know its chats by heart. "
    "Yet when we ask it for the last reply of each, many come out wrong.",
    cell="""
torch.manual_seed(0)
model = fine_tune(make_loader(CHATS, 16, training=True), epochs=50)
replies = reply(model, [chat[:-1] for chat in CHATS])
right = sum(got == chat[-1]["content"] for got, chat in zip(replies, CHATS))
print(f"{right} of {len(CHATS)} replies are right")
""",
    figure="right",
    healthy=15,
    words="The model got {faulty} of the 15 replies right. Repaired, it gets them all.",
)
BAD_FIRST_IMPRESSION = Symptom(
    report="Our test asks for the last reply of each chat, and passes. Yet people who try the "
    "model give up at once, even with questions that it was trained on.",
    cell="""
torch.manual_seed(0)
chats = [messages[i : i + 4] for i in range(0, 60, 4)]
model = fine_tune(make_loader(chats, 16, training=True), epochs=50)
right = {}
for name, turn in {"our test": 3, "a new chat": 1}.items():
    replies = reply(model, [chat[:turn] for chat in chats])
    right[name] = sum(got == chat[turn]["content"] for got, chat in zip(replies, chats))
    print(f"{name}: {right[name]} of {len(chats)} replies are right")
opening = right["a new chat"]
""",
    figure="opening",
    healthy=15,
    words="The model got {faulty} of the 15 opening replies right. Repaired, it gets them all.",
)
RAMBLES = Symptom(
    report="The model's replies begin well, but it goes on and on. The replies that it was "
    "trained on are a few words long.",
    cell="""
torch.manual_seed(0)
model = fine_tune(make_loader(CHATS, 16, training=True), epochs=40)
replies = reply(model, [chat[:-1] for chat in CHATS])
print(*replies[:3], sep="\\n")
length = sum(len(text.split()) for text in replies) / len(replies)
print(f"{length:.1f} words a reply")
""",
    figure="length",
    healthy=4.3,
    words="On average a reply had {faulty} words, against {healthy}.",
)
TOO_MANY_TOKENS = Symptom(
    report="We plan a run by the number of tokens that it learns from. Our replies are short, "
    "under a third of the text, yet the count is far higher than that.",
    cell="""
read = learnt = 0
for batch in make_loader(CHATS, 4, training=False):
    read += batch["attention_mask"].sum().item()
    learnt += (batch["labels"] != -100).sum().item()
share = learnt / read
print(f"an epoch reads {read} tokens, and learns from {learnt} of them: {share:.0%}")
""",
    figure="share",
    healthy=0.3,
    words="The loss covered {faulty:.0%} of the tokens, against {healthy:.0%}.",
)

FAULTS = [
    Fault(
        name="eos-taken-for-padding",
        kind="pad-value",
        lesson="10",
        edit={"(mask == 1)": "(input_ids != tokenizer.pad_token_id)"},
        symptom=RAMBLES,
        shows=12,
        experiment="Give the trained model a whole chat up to the last word of a reply. How likely "
        "does it think `</s>` is?",
        stage="Each example is sound. Print one row of a batch, with its labels under its tokens.",
        cause="Padding was found by its id, and the pad token is `</s>`. So every real `</s>` "
        "lost its label too.",
        cost="The model is never taught to stop, and writes until it is cut off.",
        source="https://github.com/mlabonne/llm-course/issues/33",
    ),
    Fault(
        name="reply-marked-late",
        kind="alignment",
        lesson="17",
        edit={
            "len(to_ids(chat[:turn], prompt=True))": (
                "len(tokenizer.encode(render(chat[:turn], prompt=True)))"
            ),
            "len(to_ids(chat[: turn + 1]))": "len(tokenizer.encode(render(chat[: turn + 1])))",
        },
        symptom=NOT_LEARNT,
        shows=0,
        experiment="Give the trained model a prompt together with the first word of its reply. "
        "Can it go on from there?",
        stage="Generation is sound. Print one example's tokens, and mark those that it teaches.",
        cause="The prompt was measured with a second `<s>`, which the row itself does not have. "
        "So each reply was marked one token late, and its first word was never taught.",
        cost="The loss falls as usual, since training hands the model that word. In use it has to "
        "find the word by itself.",
        source="https://github.com/tloen/alpaca-lora/pull/306",
    ),
    Fault(
        name="only-the-last-reply",
        kind="coverage",
        lesson="17",
        edit={
            "    is_reply = torch.zeros_like(ids, dtype=torch.bool)\n"
            "    for turn in range(1, len(chat), 2):\n"
            "        start = len(to_ids(chat[:turn], prompt=True))\n"
            "        end = len(to_ids(chat[: turn + 1]))\n"
            "        is_reply[start:end] = True\n": (
                "    start = len(to_ids(chat[:-1], prompt=True))\n"
                "    is_reply = torch.arange(len(ids)) >= start\n"
            )
        },
        symptom=BAD_FIRST_IMPRESSION,
        shows=0,
        experiment="Take a chat of two exchanges. Change a word of each reply in turn, and see "
        "what `reply_loss` makes of it.",
        stage="Generation is sound. Decode the labels of a chat that has several exchanges.",
        cause="Everything before the last reply was taken for the prompt, as in data of one "
        "exchange. The earlier replies were read and never taught.",
        cost="Half or more of the replies are wasted, and the model never learns to open a chat.",
        source="https://github.com/zai-org/GLM-4/pull/803",
    ),
    Fault(
        name="later-questions-taught",
        kind="loss",
        lesson="17",
        edit={
            "        end = len(to_ids(chat[: turn + 1]))\n": "",
            "is_reply[start:end]": "is_reply[start:]",
        },
        symptom=TOO_MANY_TOKENS,
        shows=0.68,
        experiment="Make the same count for a chat of one exchange, and for a chat of two. Set "
        "each beside the number of words in its replies.",
        stage="The collator is sound. Decode the tokens that one example marks.",
        cause="Each reply was marked from its start to the end of the chat, so the later "
        "questions were taught too.",
        cost="Most of the loss is about writing the user's part. A test with one exchange passes.",
        source="https://github.com/meta-llama/llama-cookbook/issues/209",
    ),
    Fault(
        name="prompt-cut-at-the-end",
        kind="truncation",
        lesson="17",
        edit={
            "render(trim(chat), prompt=True)": "render(chat, prompt=True)",
            "tokenizer(prompts, add_special_tokens=False": (
                "tokenizer(prompts, add_special_tokens=False, truncation=True, "
                "max_length=MAX_PROMPT"
            ),
        },
        symptom=NOT_LEARNT,
        shows=6,
        experiment="List the chats that get a wrong reply, and those that get a right one. What "
        "sets them apart?",
        stage="Training is sound. Decode what `generate` is given for the longest chat.",
        cause="Long prompts were left to the tokenizer's truncation, which cuts from the end. "
        "That is where the last question and `<assistant>` are.",
        cost="Once a chat has grown past the limit, the model no longer sees what it is asked.",
        source="https://github.com/huggingface/transformers/issues/4476",
    ),
    Fault(
        name="prompts-padded-on-the-right",
        kind="lengths",
        lesson="10",
        edit={'padding_side="left", ': ""},
        symptom=NOT_LEARNT,
        shows=1,
        experiment="Ask for the replies one chat at a time. Then find out which chat of a batch "
        "still gets the right one.",
        stage="Training is sound. Print the batch that `generate` is given. From which column "
        "does it go on?",
        cause="The prompts were padded on the right, so all but the longest were continued from a "
        "pad. That is the tokenizer's default, and it suits training.",
        cost="One chat at a time works, so it appears only when someone batches for speed.",
        source="https://github.com/huggingface/transformers/issues/26569",
    ),
    Fault(
        name="bos-twice",
        kind="special-tokens",
        lesson="17",
        edit={"tokenizer(prompts, add_special_tokens=False)": "tokenizer(prompts)"},
        symptom=NOT_LEARNT,
        shows=0,
        experiment="Take the model's best guesses on a training batch. If those are right, what "
        "is different when it replies?",
        stage="Set the ids that `generate` is given beside the same chat's ids in training.",
        cause="The template writes `<s>`, and the tokenizer added another. Every prompt began in "
        "a way that training never had, with each token one position late.",
        cost="A model that has learnt by heart is thrown badly. A large one loses less, so the "
        "fault can go unseen, and decoding without special tokens hides it.",
        source="https://github.com/MakazhanAlpamys/Soup/issues/781",
    ),
]

PIPELINE = Pipeline(
    title="A weather assistant",
    lesson="17",
    statement=STATEMENT,
    set_up=SET_UP,
    code=CODE,
    parts=("tokenizer", "make_loader", "reply_loss", "reply"),
    promises=[
        _every_chat_once,
        _chats_arrive_whole,
        _replies_are_taught,
        _loss_is_per_token,
        _replies_are_greedy,
    ],
    faults=FAULTS,
    pairs=[
        ("eos-taken-for-padding", "prompt-cut-at-the-end"),
        ("later-questions-taught", "bos-twice"),
    ],
)

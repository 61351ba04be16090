# %% [markdown]
# # 17 · Chat and preference batches
#
# A chat is a list of messages, and a model reads one row of ids. On the way from one to the other,
# someone decides who is speaking, which tokens are learnt, and what goes when the row is too long.
# Almost nothing on that way raises an error.
#
# You will build the batches that turn a language model into an assistant: chats to imitate, pairs
# of a better and a worse reply, and replies that the model wrote itself. The lesson builds on
# [lesson 10](10_language_models.ipynb), and section 6 on [lesson 11](11_less_padding.ipynb). Allow
# two and a half hours, with a place to stop after section 3.

# %% tags=["nbval-ignore-output"]
import logging
import warnings

import datasets
import torch
import torch.nn.functional as F
import transformers
from torch.utils.data import DataLoader
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

import course_lib
from course_lib import check, hint, judge, predict, progress, quiz, solution, yours_or_worked
from course_lib import data, pad, pick_device, plot_bars, plot_histogram, show_batch, to_device

transformers.logging.set_verbosity_error()  # its notices differ from version to version
datasets.disable_progress_bars()
device = pick_device()
print("device:", device)

# %% [markdown]
# ## A chat becomes a row
#
# A **chat template** is a small program that writes a list of messages as one text, with special
# tokens to mark who speaks. Each chat model comes with its own. The language is Jinja, where
# `{{ ... }}` prints a value and `{% ... %}` is a loop or a condition. Here is ours. Pass over the
# `generation` tags until section 2.

# %%
TEMPLATE = """{{ bos_token }}
{% for message in messages %}
  {% if message.role == "assistant" %}
<assistant> {% generation %}{{ message.content }} <end>{% endgeneration %}

  {% else %}
<{{ message.role }}> {{ message.content }} <end>
  {% endif %}
{% endfor %}
{% if add_generation_prompt %}<assistant>{% endif %}"""

# %% [markdown]
# The template belongs to the tokenizer, so we give it to our English one, along with the new
# tokens. `<s>` is **BOS**, the beginning-of-sequence token, which many tokenizers put before every
# text. `<end>` closes a message. It is also our EOS and, as in many chat models, our pad token.

# %%
tokenizer = data.english_tokenizer()
markers = ["<s>", "<system>", "<user>", "<assistant>", "<end>", "<image>"]
tokenizer.add_tokens(markers, special_tokens=True)
BOS, _, _, ASSISTANT, END, IMAGE = tokenizer.convert_tokens_to_ids(markers)

tokenizer.bos_token = "<s>"
tokenizer.eos_token = tokenizer.pad_token = "<end>"
tokenizer.add_bos_token = True  # in place of [CLS] and [SEP]
tokenizer.chat_template = TEMPLATE
tokenizer("Sail ho!").tokens()

# %% [markdown]
# A **message** is a dict with a `role` and its `content`. `apply_chat_template` runs the template.

# %%
tiny_chat = [
    {"role": "user", "content": "Who are you?"},
    {"role": "assistant", "content": "A friend"},
    {"role": "user", "content": "Why?"},
    {"role": "assistant", "content": "To help"},
]
chat_text = tokenizer.apply_chat_template(tiny_chat, tokenize=False)
print(chat_text)

# %%
predict("chat-bos-count")


# %%
def show_tokens(fields, mask=None):
    with_ids = [name for name in fields if not name.endswith(("mask", "masks"))]
    show_batch(fields, mask=mask, tokens=dict.fromkeys(with_ids, tokenizer), max_columns=24)


show_tokens({"input_ids": [tokenizer(chat_text)["input_ids"]]})

# %% [markdown]
# ## 1. From messages to a prompt (15 minutes)
#
# The template wrote one BOS, and the tokenizer added another. This **doubled BOS** has been
# reported in training scripts, evaluation tools and inference servers alike. The rule is that a
# template writes every special token that its model needs. So when you tokenize its text, pass
# `add_special_tokens=False`. Or leave out `tokenize=False`, and `apply_chat_template` does both
# steps.
#
# To make the model *reply*, one more thing is needed. The text must end with the start of the
# assistant's message, which is called the **generation prompt**. Compare the two endings:

# %%
for is_added in (False, True):
    text = tokenizer.apply_chat_template(
        tiny_chat[:1], tokenize=False, add_generation_prompt=is_added
    )
    print(f"add_generation_prompt={is_added!s:5}", repr(text))

# %% [markdown]
# ### Exercise: `chat-prompt`
#
# `messages` is a chat that ends with a message from the user. Return the list of ids from which a
# model would write its reply: the tokens that this tokenizer's template writes, with the
# generation prompt, and no others. It must work for any tokenizer with a template. Some add a BOS
# of their own and some do not, and some templates have none.
#
# ```python
# tokenizer.convert_ids_to_tokens(chat_prompt(tokenizer, [{"role": "user", "content": "Why?"}]))
# # ["<s>", "<user>", "why", "?", "<end>", "<assistant>"]
# ```


# %% exercise="chat-prompt"
def chat_prompt(tokenizer, messages):
    # BEGIN ANSWER
    return tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    # END ANSWER


# %% [markdown]
# We will measure what both slips cost as soon as we have a model that can reply.
#
# ## 2. Loss on the assistant's turns (30 minutes)
#
# Training on example chats is called **supervised fine-tuning**, or SFT. Our chats are not real
# conversations: we derive them from the bundled sentences. The user quotes a sentence, and the
# assistant names its author. Call that a **round**. A chat has one to three rounds, and every
# second chat opens with a **system message**, a standing instruction.

# %%
sentences = data.author_sentences()
AUTHORS = ["Jane Austen", "Melville", "A president"]
quotes = [(t, a) for t, a in zip(sentences.texts, sentences.labels) if len(data.encode(t)) <= 36]
held_out = [(t, a) for t, a in quotes[1600:] if len(data.encode(t)) <= 18][:100]


def one_round(text, author):
    return [{"role": "user", "content": text}, {"role": "assistant", "content": AUTHORS[author]}]


def make_chat(number, unused_quotes):
    messages = [{"role": "system", "content": "Name the author."}] if number % 2 else []
    for _ in range(1 + number % 3):
        messages += one_round(*next(unused_quotes))
    return {"messages": messages}


remaining = iter(quotes)
chats = datasets.Dataset.from_list([make_chat(number, remaining) for number in range(800)])
print(len(chats), "chats, such as:")
print(tokenizer.apply_chat_template(chats[1]["messages"], tokenize=False))

# %% [markdown]
# In lesson 10, a row was a prompt and then an answer, so one cut divided it. Here the speakers take
# turns, and the labels must switch on and off. What should the model learn to write? Every reply,
# and the `<end>` after it, or it will never stop. It need not learn `<assistant>`, since the
# generation prompt supplies that. This is **assistant-only loss**.
#
# ### Exercise: `assistant-labels`
#
# `input_ids` is the list of ids of one chat. Return its unshifted labels, a new list of the same
# length. A reply starts just after an `assistant_id`, and runs up to and including the next
# `end_id`, or else to the end of the list. Its tokens keep their ids, and all others get -100.
# A reply never holds an `assistant_id`.
#
# ```python
# # Here 1 is <user>, 2 is <assistant> and 3 is <end>.
# assistant_labels([1, 7, 3, 2, 8, 3, 1, 3, 2, 9, 3], assistant_id=2, end_id=3)
# # [-100, -100, -100, -100, 8, 3, -100, -100, -100, 9, 3]
# ```


# %% exercise="assistant-labels"
def assistant_labels(input_ids, assistant_id, end_id):
    # BEGIN ANSWER
    labels, in_reply = [], False
    for token in input_ids:
        labels.append(token if in_reply else -100)
        if token == assistant_id:
            in_reply = True
        elif token == end_id:
            in_reply = False
    return labels
    # END ANSWER


# %% [markdown]
# That scan suits our template only: in others, the speaker's name is several ordinary tokens. So
# transformers lets the template say where the replies are. Ask for `return_assistant_tokens_mask`,
# and you get `assistant_masks`, with a 1 for each token written between `{% generation %}` and
# `{% endgeneration %}`.

# %%
label_replies = yours_or_worked("assistant-labels", assistant_labels)


def encode_chat(messages, **options):
    return tokenizer.apply_chat_template(messages, return_assistant_tokens_mask=True, **options)


encoded = encode_chat(tiny_chat)
show_tokens(
    {
        "input_ids": [encoded["input_ids"]],
        "assistant_masks": [encoded["assistant_masks"]],
        "your labels": [label_replies(encoded["input_ids"], ASSISTANT, END)],
    }
)

# %% [markdown]
# The two agree. But many published templates have no such tags, and those who add them by hand may
# close them a token too soon. We try both on 100 chats, and also lesson 10's single cut, made
# before the last reply.

# %%
predict("template-without-tags")

# %%
untagged = TEMPLATE.replace("{% generation %}", "").replace("{% endgeneration %}", "")
closed_early = TEMPLATE.replace(" <end>{% endgeneration %}", "{% endgeneration %} <end>")
templates = {"our template": TEMPLATE, "no tags": untagged, "closed before <end>": closed_early}

some_chats = chats[:100]["messages"]
rows = encode_chat(some_chats)["input_ids"]
masks = {
    name: encode_chat(some_chats, chat_template=template)["assistant_masks"]
    for name, template in templates.items()
}
# The single cut: a token is learnt if no <assistant> is still to come.
masks["last reply only"] = [[ASSISTANT not in row[t:] for t in range(len(row))] for row in rows]

for name, mask in masks.items():
    learnt = pad(rows).values[pad(mask).values == 1].tolist()
    print(f"{name:19} {len(learnt):4} tokens learnt, of which {learnt.count(END):3} are <end>")

# %% [markdown]
# With no tags there is nothing to learn. You get one logged warning, which this notebook has turned
# off, and a mask of zeros. With the tags closed early the count looks healthy, but no `<end>` is in
# it, and lesson 10 showed what becomes of such a model. The single cut does less harm: it only
# wastes half of the replies.
#
# So before any run, look at one row's labels. Ours are sound, and we can train. `CausalLMCollator`
# turns `assistant_masks` into labels, and the model is a real Llama with one small layer. It reads
# the chats twice, which takes a few seconds. The loop is the usual one, and you can skim it.

# %%
tokenized = chats.map(lambda chat: encode_chat(chat["messages"]), remove_columns="messages")
features = tokenized.to_list()
collator = course_lib.CausalLMCollator(tokenizer)

sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
special_ids = {"vocab_size": len(tokenizer), "bos_token_id": BOS, "eos_token_id": END}
llama_config = LlamaConfig(num_hidden_layers=1, **sizes, **special_ids)

torch.manual_seed(0)
llama = LlamaForCausalLM(llama_config).to(device)
optimizer = torch.optim.Adam(llama.parameters(), lr=0.01)
loader = DataLoader(features * 2, batch_size=16, shuffle=True, collate_fn=collator)
schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, total_iters=len(loader))
for batch in loader:
    batch = to_device(batch, device)
    labels = batch.pop("labels")[:, 1:]
    hidden = llama.model(**batch).last_hidden_state[:, :-1]
    # This is the model's own loss, but faster: we take logits only where there is a label.
    loss = F.cross_entropy(llama.lm_head(hidden[labels != -100]), labels[labels != -100])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    schedule.step()
llama = llama.eval().requires_grad_(False).cpu()

# %% [markdown]
# ### What a wrong prompt costs
#
# Back to the two slips of section 1. We ask about 100 unseen sentences, with your prompt and with
# each slip. The three authors' names start with different tokens, so the first token is the answer.

# %% tags=["nbval-ignore-output"]
make_prompt = yours_or_worked("chat-prompt", chat_prompt)
prompts = [make_prompt(tokenizer, one_round(*quote)[:1]) for quote in held_out]


def left_padded(rows):
    return tokenizer.pad({"input_ids": rows}, padding_side="left", return_tensors="pt")


variants = {
    "your prompt": prompts,
    "doubled BOS": [[BOS, *ids] for ids in prompts],
    "no generation prompt": [ids[:-1] for ids in prompts],
}
right_token = torch.tensor([data.encode(AUTHORS[author])[0] for _, author in held_out])
chance = {}
for name, rows in variants.items():
    logits = llama(**left_padded(rows), logits_to_keep=1).logits[:, -1]
    chance[name] = logits.softmax(dim=-1)[range(len(rows)), right_token]
    print(f"{name:20} names the right author: {(logits.argmax(-1) == right_token).sum():3} of 100")

moved = {name: (chance[name] - chance["your prompt"]).abs().mean() for name in list(variants)[1:]}
plot_bars(moved, title="How far the right answer's chance moves", xlabel="on average", fmt="{:.1%}")
assert 0 < 3 * moved["doubled BOS"] < moved["no generation prompt"]

# %% [markdown]
# Without the generation prompt, the model is asked to go on from a place where it never had a
# label, and its answers change a great deal. The doubled BOS does little harm to this model, and
# that is why it goes unnoticed: the replies still look fine. But the probabilities do move, so two
# tools that score the same model will disagree. How much a large model minds, you would have to
# measure.
#
# ### Optional: a published template
#
# This cell downloads the tokenizer of a small chat model, and moves on if it cannot. Its template
# slips in a system message of its own. And it has no `generation` tags.

# %% tags=["nbval-ignore-output", "hub"]
smol_tokenizer = data.from_hub(AutoTokenizer, "HuggingFaceTB/SmolLM2-135M-Instruct")
if smol_tokenizer is not None:
    print(smol_tokenizer.apply_chat_template(tiny_chat, tokenize=False))
    smol_chat = smol_tokenizer.apply_chat_template(tiny_chat, return_assistant_tokens_mask=True)
    print("tokens marked as the assistant's:", sum(smol_chat["assistant_masks"]))

# %% [markdown]
# ## 3. Truncation that removes the answer (25 minutes)
#
# Chats vary a lot in length, so every training script has a limit. Suppose that ours is 40 tokens.

# %%
LIMIT = 40
lengths = [len(feature["input_ids"]) for feature in features]
plot_histogram(lengths, title=f"The limit is {LIMIT}", xlabel="tokens in a chat")
print(sum(length > LIMIT for length in lengths), "of", len(lengths), "chats are too long")

# %% [markdown]
# `truncation=True` counts tokens, and knows nothing of messages. Here it is on the tiny chat, with
# two tiny limits. In the first row the question has used up all the room. In the second, the reply
# has lost its last word and its `<end>`.

# %%
cut = collator([encode_chat(tiny_chat, truncation=True, max_length=n) for n in (7, 9)])
show_tokens({key: cut[key] for key in ("input_ids", "labels")}, mask=cut["attention_mask"])

# %% [markdown]
# Lesson 10 cut from the left instead. In a chat, that takes away BOS and the system message, and
# can leave a reply whose question is gone. It is better to cut *before* the template, by whole
# rounds. Then every row is a chat that could have happened.
#
# ### Exercise: `fit-chat`
#
# `messages` may start with a system message. Then come one or more rounds, each a user's message
# and the assistant's reply. `length_of(some_messages)` says how many tokens a list of messages
# makes as a chat, with BOS and all.
#
# Return a list with the system message, if there is one, and as many of the *last* rounds as fit in
# `max_length`, in their order. If not even the last round fits, return `[]`, so that the chat can
# be filtered out. Leave `messages` unchanged.
#
# ```python
# # To keep it short, we let `len` count each message as one token.
# fit_chat(tiny_chat, length_of=len, max_length=3)
# # [{"role": "user", "content": "Why?"}, {"role": "assistant", "content": "To help"}]
# fit_chat(tiny_chat, length_of=len, max_length=1)
# # []
# ```


# %% exercise="fit-chat"
def fit_chat(messages, length_of, max_length):
    # BEGIN ANSWER
    system = messages[:1] if messages[0]["role"] == "system" else []
    for start in range(len(system), len(messages), 2):
        shorter = system + messages[start:]
        if length_of(shorter) <= max_length:
            return shorter
    return []
    # END ANSWER


# %% [markdown]
# Of the 800 chats, we count those that each way drops, and the spoilt rows that it leaves.

# %%
fit = yours_or_worked("fit-chat", fit_chat)


def count_tokens(messages):
    return len(tokenizer.apply_chat_template(messages)["input_ids"]) if messages else 0


fitted = [fit(messages, count_tokens, LIMIT) for messages in chats[:]["messages"]]
ways = {
    "keep the start": [{key: row[:LIMIT] for key, row in f.items()} for f in features],
    "keep the end": [{key: row[-LIMIT:] for key, row in f.items()} for f in features],
    "whole rounds": [encode_chat(messages) for messages in fitted if messages],
}

print(f"{'':14}  dropped  no label  reply cut short  no BOS")
for name, kept in ways.items():
    no_label = sum(1 not in f["assistant_masks"] for f in kept)
    cut_short = sum(f["assistant_masks"][-1] == 1 and f["input_ids"][-1] != END for f in kept)
    no_bos = sum(f["input_ids"][0] != BOS for f in kept)
    print(f"{name:14}  {len(chats) - len(kept):7}  {no_label:8}  {cut_short:15}  {no_bos:6}")

# %% [markdown]
# A row with no label costs time and teaches nothing, and the other rows of its batch hide it. A
# reply that is cut short teaches a start without a stop. Whole rounds leave neither, but they have
# a price, which the first column shows: some chats are dropped altogether. Always print that
# number. If it is as large as here, raise the limit.
#
# > **A place to stop.** You can now build batches for supervised fine-tuning. The sections below
# > are about what comes after it. When you return, run the cells above first.
#
# ## 4. Chosen and rejected (25 minutes)
#
# **Preference data** has one prompt and two replies: the **chosen** one, which is better, and the
# **rejected** one. We derive ours too. The right author is chosen, and another is rejected.
#
# How do you get the ids of a reply? Not from the template on that message alone, which would start
# a new chat, BOS and all. Apply it to the whole round, and take off the prompt.


# %%
def make_pair(text, author):
    prompt_ids = make_prompt(tokenizer, one_round(text, author)[:1])
    pair = {"prompt_ids": prompt_ids}
    for key, named in [("chosen_ids", author), ("rejected_ids", (author + 1) % 3)]:
        whole = tokenizer.apply_chat_template(one_round(text, named))["input_ids"]
        assert whole[: len(prompt_ids)] == prompt_ids  # not so for every template: check yours
        pair[key] = whole[len(prompt_ids) :]
    return pair


pairs = [make_pair(*quote) for quote in held_out]
short_pairs = [make_pair("The boat!", 1), make_pair("Prices are rising.", 2)]
{key: tokenizer.decode(ids) for key, ids in short_pairs[0].items()}

# %% [markdown]
# **DPO**, direct preference optimization, trains the model to widen the **margin**: the
# log-probability of the chosen reply, minus that of the rejected one. The model has to read each
# reply after its prompt, so `B` pairs make `2B` rows. They go into one batch, with all the chosen
# rows first, and the loss takes the two halves apart again. In place of labels there is a
# `completion_mask`, where *completion* is another word for the reply.
#
# ### Exercise: `preference-batch`
#
# Each of the `B` pairs is a dict of three non-empty lists: `prompt_ids`, `chosen_ids` and
# `rejected_ids`. Return a dict of three int64 tensors `[2B, T]`, padded on the right to the longest
# row. Row `i` is the prompt and chosen reply of pair `i`. Row `B + i` is its prompt and rejected
# reply.
#
# - `input_ids` is padded with `pad_token_id`, which may also be a real token.
# - `attention_mask` is 1 on the prompt and the reply, and 0 on the padding.
# - `completion_mask` is 1 on the reply only.
#
# Leave the pairs unchanged. You may use `pad(rows, value=...)` from `course_lib`, whose result has
# `.values` and a bool `.mask`.
#
# ```python
# preference_batch([{"prompt_ids": [5, 6], "chosen_ids": [7, 3], "rejected_ids": [3]}], 3)
# # {"input_ids":       [[5, 6, 7, 3], [5, 6, 3, 3]],
# #  "attention_mask":  [[1, 1, 1, 1], [1, 1, 1, 0]],
# #  "completion_mask": [[0, 0, 1, 1], [0, 0, 1, 0]]}
# ```


# %% exercise="preference-batch"
def preference_batch(pairs, pad_token_id):
    # BEGIN ANSWER
    rows, is_reply = [], []
    for key in ("chosen_ids", "rejected_ids"):
        for pair in pairs:
            rows.append(pair["prompt_ids"] + pair[key])
            is_reply.append([0] * len(pair["prompt_ids"]) + [1] * len(pair[key]))
    ids = pad(rows, value=pad_token_id)
    return {
        "input_ids": ids.values,
        "attention_mask": ids.mask.long(),
        "completion_mask": pad(is_reply).values,
    }
    # END ANSWER


# %%
collate_pairs = yours_or_worked("preference-batch", preference_batch)

shown = collate_pairs(short_pairs, END)
show_tokens({key: shown[key] for key in ("input_ids", "completion_mask")}, shown["attention_mask"])

# %% [markdown]
# A reply's log-probability is the sum of those of its tokens. The model's own loss is a mean over
# the whole batch, so it is no use here, and the shift of lesson 10 is our job. The mask belongs to
# the tokens that are *predicted*, so it loses its first column, as labels do.
#
# We score all 100 pairs, and `chunk(2)` cuts the scores into the chosen half and the rejected half.
# Then we make two slips that leave every shape as it was. One takes the mask's last column off
# instead. The other lays the rows out pair by pair: chosen, rejected, chosen, rejected.


# %%
def token_log_probs(model, input_ids, **inputs):
    """Of each token but the first, given those before it: [B, T - 1]."""
    log_probs = model(input_ids, **inputs).logits[:, :-1].log_softmax(dim=-1)
    return log_probs.gather(2, input_ids[:, 1:, None])[:, :, 0]


# %% tags=["nbval-ignore-output"]
both = collate_pairs(pairs, END)
per_token = token_log_probs(llama, both["input_ids"], attention_mask=both["attention_mask"])
per_reply = (per_token * both["completion_mask"][:, 1:]).sum(dim=1)

scores = {
    "sound": per_reply,
    "mask not shifted": (per_token * both["completion_mask"][:, :-1]).sum(dim=1),
    "pair by pair": torch.stack(per_reply.chunk(2), dim=1).flatten(),  # interleaved
}
margins = {}
for name, score in scores.items():
    chosen, rejected = score.chunk(2)
    margins[name] = (chosen - rejected).mean()

plot_bars(margins, title="Is the chosen reply preferred?", xlabel="mean margin", fmt="{:.2f}")
assert margins["sound"] > max(margins["mask not shifted"], margins["pair by pair"]) + 0.5

# %% [markdown]
# It is the same model each time, and it does prefer the right author. Both slips hide that. The
# unshifted mask leaves out each reply's first token, which here is the one that decides. In a
# padded row it also takes in the first pad. With long replies it would do less harm. Rows laid out
# pair by pair are always fatal: `chunk(2)` then compares replies to different prompts, and what
# margin is left is chance. DPO would train on either without complaint.
#
# Truncation has a trap of its own here. If the limit falls before the two replies differ, both rows
# are the same, and the margin is 0 whatever the weights. Such a pair teaches nothing:

# %%
for limit in (12, 16, 24):
    chosen, rejected = collate_pairs(pairs, END)["input_ids"][:, :limit].chunk(2)
    print(
        f"limit {limit}: {(chosen == rejected).all(dim=1).sum():2} of 100 pairs are one row twice"
    )

# %% [markdown]
# So shorten the prompt, by the same amount in both rows, or drop the pair.
#
# ## 5. Padding on both sides (20 minutes)
#
# In reinforcement learning, such as PPO or GRPO, the model writes replies, they are rated, and it
# is trained on them. A prompt with its generated reply is a **rollout**. Prompts are padded on the
# left to generate. Replies end at different times, so `generate` pads them on the right. What comes
# back has padding on both sides, and no mask.


# %% tags=["nbval-ignore-output"]
def roll_out(model, prompt_batch):
    torch.manual_seed(0)
    options = {"output_logits": True, "return_dict_in_generate": True, "pad_token_id": END}
    return model.generate(**prompt_batch, do_sample=True, max_new_tokens=6, **options)


questions = ["Who?", "The whale!", "The federal tax budget."]
asked = left_padded([make_prompt(tokenizer, [{"role": "user", "content": q}]) for q in questions])
written = roll_out(llama, asked).sequences
show_tokens({"sequences": written})

# %% [markdown]
# `<end>` has four jobs in that picture: left padding, the end of the question, the end of the reply
# and right padding. No test of the id can tell them apart. But we still have the prompts' mask, and
# a reply is over at its *first* `<end>`.
#
# ### Exercise: `rollout-masks`
#
# `sequences` is int64 `[B, P + R]`: `P` columns of left-padded prompts, then `R` columns from
# `generate`. `prompt_mask` is the prompts' int64 attention mask, `[B, P]`. A reply runs up to and
# including its first `end_id`, or to the last column if it has none. What follows it is padding,
# whatever its id.
#
# Return `(attention_mask, completion_mask)`, both int64 `[B, P + R]` and on the inputs' device. The
# first is 1 on the real tokens of prompt and reply, and the second on those of the reply only.
#
# ```python
# rollout_masks(torch.tensor([[3, 5, 3, 8, 3, 3], [6, 7, 3, 8, 9, 9]]),
#               torch.tensor([[0, 1, 1], [1, 1, 1]]), end_id=3)
# # ([[0, 1, 1, 1, 1, 0], [1, 1, 1, 1, 1, 1]],
# #  [[0, 0, 0, 1, 1, 0], [0, 0, 0, 1, 1, 1]])
# ```


# %% exercise="rollout-masks"
def rollout_masks(sequences, prompt_mask, end_id):
    # BEGIN ANSWER
    is_end = (sequences[:, prompt_mask.shape[1] :] == end_id).long()
    ends_before = is_end.cumsum(dim=1) - is_end
    reply_mask = (ends_before == 0).long()
    attention_mask = torch.cat([prompt_mask, reply_mask], dim=1)
    completion_mask = torch.cat([torch.zeros_like(prompt_mask), reply_mask], dim=1)
    return attention_mask, completion_mask
    # END ANSWER


# %% tags=["nbval-ignore-output"]
make_masks = yours_or_worked("rollout-masks", rollout_masks)

is_real, in_reply = make_masks(written, asked["attention_mask"], END)
show_tokens({"sequences": written, "completion_mask": in_reply}, mask=is_real)

# %% [markdown]
# There is an exact test for such a batch. Training reads the rollout again, and must find the same
# log-probabilities that the model had as it wrote. We try four ways to call the model, on our Llama
# and on an untrained GPT-2, and print the largest gap for any token of a reply.

# %% tags=["nbval-ignore-output"]
from transformers import GPT2Config, GPT2LMHeadModel

torch.manual_seed(0)
gpt2 = GPT2LMHeadModel(GPT2Config(n_embd=32, n_layer=1, n_head=2, **special_ids))
models = {"Llama": llama, "GPT-2": gpt2.eval().requires_grad_(False)}
sixteen = left_padded(prompts[:16])
start = sixteen["input_ids"].shape[1]

gaps = {}
for model_name, model in models.items():
    rollout = roll_out(model, sixteen)
    ids = rollout.sequences
    as_it_wrote = torch.stack(rollout.logits, dim=1).log_softmax(dim=-1)
    as_it_wrote = as_it_wrote.gather(2, ids[:, start:, None])[:, :, 0]

    mask, reply = make_masks(ids, sixteen["attention_mask"], END)
    positions = (mask.cumsum(dim=1) - 1).clamp(min=0)  # as in lesson 10
    calls = {
        "no mask": {},
        "ids != pad": {"attention_mask": (ids != END).long()},
        "your mask": {"attention_mask": mask},
        "your mask and positions": {"attention_mask": mask, "position_ids": positions},
    }
    for name, inputs in calls.items():
        read_again = token_log_probs(model, ids, **inputs)[:, start - 1 :]
        gaps[model_name, name] = ((read_again - as_it_wrote) * reply[:, start:]).abs().max()

print(f"{'':23}  Llama  GPT-2")
for name in calls:
    print(f"{name:23}  {gaps['Llama', name]:5.3f}  {gaps['GPT-2', name]:5.3f}")
exact = {key for key, gap in gaps.items() if gap < 1e-3}
assert exact == {("Llama", "your mask"), *((name, "your mask and positions") for name in models)}

# %% [markdown]
# A gap of 0.1 means that a token's probability is off by about 10%. PPO and GRPO weight their
# updates by ratios of these probabilities, so such a gap looks like learning that never happened.
#
# Llama gets by without `position_ids`. Its **rotary** positions depend only on the distance between
# two tokens, and left padding moves them all alike. GPT-2 has a vector for each position, and needs
# them. Pass them, and both are right.
#
# ## 6. `cu_seq_lens` and jagged tensors (20 minutes)
#
# Rollouts hold a lot of padding, so trainers often take it all out, and join the real tokens into
# one row, as in lesson 11. Flash attention needs no block mask for that. It takes the borders as
# **cumulative sequence lengths**, `cu_seq_lens` or `cu_seqlens` for short. Lengths of 3, 1 and 2
# give `[0, 3, 4, 6]`, and sample `i` is `values[cu_seq_lens[i] : cu_seq_lens[i + 1]]`. It also
# wants the longest length, to plan its work.
#
# ### Exercise: `unpad-batch`
#
# `input_ids` and `attention_mask` are int64 `[B, T]`. The padding may be on both sides, and every
# row has a real token. Return `(values, cu_seq_lens, max_length)`:
#
# - `values`, int64 with one axis: the real tokens, row after row.
# - `cu_seq_lens`, `[B + 1]`, in **int32**, since flash attention takes nothing else.
# - `max_length`, a Python int: the most real tokens in any row.
#
# Both tensors are on the inputs' device.
#
# ```python
# unpad_batch(torch.tensor([[3, 5, 6, 3, 3], [3, 3, 7, 3, 3]]),
#             torch.tensor([[0, 1, 1, 1, 0], [0, 0, 1, 1, 0]]))
# # (tensor([5, 6, 3, 7, 3]), tensor([0, 3, 5], dtype=torch.int32), 3)
# ```


# %% exercise="unpad-batch"
def unpad_batch(input_ids, attention_mask):
    # BEGIN ANSWER
    lengths = attention_mask.sum(dim=1)
    cu_seq_lens = F.pad(lengths.cumsum(dim=0), (1, 0)).to(torch.int32)
    return input_ids[attention_mask == 1], cu_seq_lens, lengths.max().item()
    # END ANSWER


# %% [markdown]
# PyTorch has a tensor that is made of just these parts. A **jagged tensor**, one kind of *nested
# tensor*, is values and **offsets**, its word for `cu_seq_lens`. One of its axes has no single
# size, and prints as `j` with a number. We make one from our three questions. `unbind` gives
# the samples back.

# %%
unpad = yours_or_worked("unpad-batch", unpad_batch)
logging.getLogger("torch.fx._symbolic_trace").setLevel("ERROR")  # a notice about torch's own code

values, offsets, longest = unpad(asked["input_ids"], asked["attention_mask"])
jagged = torch.nested.nested_tensor_from_jagged(values, offsets, max_seqlen=longest)

print("offsets:", offsets.tolist())
show_tokens({"jagged.unbind()": list(jagged.unbind())})
print("padded again, its shape is", list(jagged.to_padded_tensor(END).shape))

# %% [markdown]
# It has no padding, so a mean along that axis needs no mask. Here we take the mean of each
# sample's embeddings. Then we leave out the leading 0, as a bare `cumsum` would. The mean raises
# nothing, and one sample is gone.

# %% tags=["nbval-ignore-output"]
embed = llama.get_input_embeddings()
vectors = torch.nested.nested_tensor_from_jagged(embed(values), offsets)
with_mask = course_lib.masked_mean(embed(asked["input_ids"]), asked["attention_mask"])

print("shape:", vectors.shape)
print("its mean is the masked mean:", torch.allclose(vectors.mean(dim=1), with_mask, atol=1e-5))
without_zero = torch.nested.nested_tensor_from_jagged(embed(values), offsets[1:]).mean(dim=1)
print("without the leading 0:", len(without_zero), "means for", len(questions), "samples")
assert torch.allclose(vectors.mean(dim=1), with_mask, atol=1e-5) and len(without_zero) == 2

# %% [markdown]
# Only some operations take jagged tensors, and Hugging Face's models expect plain ones. They take
# the borders as keywords, once for the queries (`_q`) and once for the keys (`_k`).
# `DataCollatorWithFlattening` makes those on request, and they are the same as yours:

# %%
from transformers import DataCollatorWithFlattening

samples = [{"input_ids": ids.tolist()} for ids in jagged.unbind()]
flat = DataCollatorWithFlattening(return_flash_attn_kwargs=True)(samples)

assert torch.equal(flat["cu_seq_lens_q"], offsets) and flat["max_length_q"] == longest
list(flat)

# %%
predict("cu-seq-lens-alone")

# %%
alone = torch.cat([llama(ids[None]).logits for ids in jagged.unbind()], dim=1)

everything = {**flat, "use_cache": False}
for left_out in ("nothing", "position_ids", "cu_seq_lens", "use_cache"):
    inputs = {key: value for key, value in everything.items() if not key.startswith(left_out)}
    logits = llama(**inputs).logits
    print(f"leave out {left_out:12}  same as alone: {torch.allclose(logits, alone, atol=1e-3)}")

# %% [markdown]
# `cu_seq_lens` is a message to flash attention. The default attention, which runs here, does not
# read it, and finds the borders from positions that restart. As in lesson 11, it looks for them
# only with `use_cache=False`, which the collator does not add. So pass all three, and run this test
# on the attention that you train with.
#
# ## 7. Image placeholders (20 minutes)
#
# A **vision-language model** reads pictures inside a chat. The text holds a **placeholder**,
# `<image>`, where each one goes. The model cuts a picture into patches, makes a vector of each, and
# puts those in place of the placeholders' embeddings, one for one. So a picture of four patches
# needs four placeholders, and the single `<image>` has to be expanded first. Real pictures take
# hundreds, and in many models the number depends on the picture's size.
#
# We derive two chats from the fashion pictures, one with two pictures and one with one.

# %%
fashion = data.fashion_images()


def picture_chat(indices):
    answer = " and ".join(fashion.classes[fashion.labels[index]] for index in indices)
    question = {"role": "user", "content": "<image>" * len(indices)}
    ids = encode_chat([question, {"role": "assistant", "content": answer}])["input_ids"]
    labels = label_replies(ids, ASSISTANT, END)
    return {"input_ids": ids, "labels": labels, "images": fashion.images[indices, None] / 255}


dress, coat, shirt = (fashion.labels.index(label) for label in (3, 4, 6))
picture_chats = [picture_chat([dress, coat]), picture_chat([shirt])]
show_tokens({key: [chat[key] for chat in picture_chats] for key in ("input_ids", "labels")})

# %% [markdown]
# Expanding moves every later token to the right. Labels or masks that were made beforehand have to
# move with them, and several libraries have had the bug that they did not.
#
# ### Exercise (stretch): `expand-images`
#
# `input_ids` and `labels` are lists of the same length. `counts` has one number, at least 1, for
# each `image_id` in `input_ids`, in order. Return two new lists, `(input_ids, labels)`, in which
# each placeholder appears that many times. A model does not write pictures, so every placeholder
# gets the label -100, whatever it had. Every other token keeps its label. Leave the arguments
# unchanged.
#
# ```python
# expand_images([4, 5, 4, 7], [4, -100, 4, 7], image_id=4, counts=[2, 3])
# # ([4, 4, 5, 4, 4, 4, 7], [-100, -100, -100, -100, -100, -100, 7])
# ```


# %% exercise="expand-images"
def expand_images(input_ids, labels, image_id, counts):
    # BEGIN ANSWER
    new_ids, new_labels = [], []
    remaining_counts = iter(counts)
    for token, label in zip(input_ids, labels):
        if token == image_id:
            count = next(remaining_counts)
            new_ids += [image_id] * count
            new_labels += [-100] * count
        else:
            new_ids.append(token)
            new_labels.append(label)
    return new_ids, new_labels
    # END ANSWER


# %% [markdown]
# The text is then padded as usual. The pictures are not stacked by sample, since samples have
# different numbers of them. They are joined with `torch.cat`, in the order of their placeholders,
# so the first axis of `pixel_values` counts pictures and not rows.

# %%
expand = yours_or_worked("expand-images", expand_images)


def collate_pictures(chats):
    texts = []
    for chat in chats:
        ids, labels = expand(chat["input_ids"], chat["labels"], IMAGE, [4] * len(chat["images"]))
        texts.append({"input_ids": ids, "labels": labels, "attention_mask": [1] * len(ids)})
    return {**collator(texts), "pixel_values": torch.cat([chat["images"] for chat in chats])}


seen = collate_pictures(picture_chats)
course_lib.show_images(seen["pixel_values"], ["row 0, first", "row 0, second", "row 1"])
show_tokens({"input_ids": seen["input_ids"]}, mask=seen["attention_mask"])

# %% [markdown]
# Suppose that only the ids had been expanded. Once padded, the old labels would have the right
# shape, and the loss would take them. Here is row 1:

# %%
stale = pad([chat["labels"] for chat in picture_chats], value=-100, width=len(seen["labels"][0]))
is_right = (stale.values == seen["labels"])[stale.values != -100]

compared = {"input_ids": seen["input_ids"], "labels": seen["labels"], "not expanded": stale.values}
show_tokens({name: field[1:, :11] for name, field in compared.items()})
print(f"in both rows, {is_right.sum()} of {len(is_right)} old labels are under their own token")

# %% [markdown]
# Now a real LLaVA, with random weights, which cuts our 28 × 28 pictures into four patches. We give
# it the batch, then the batch with its pictures in the wrong order, and then the batch truncated in
# the middle of a picture.

# %%
predict("images-out-of-order")

# %% tags=["nbval-ignore-output"]
from transformers import CLIPVisionConfig, LlavaConfig, LlavaForConditionalGeneration

torch.manual_seed(0)
eyes = CLIPVisionConfig(image_size=28, patch_size=14, num_channels=1, num_hidden_layers=2, **sizes)
text_config = LlamaConfig(num_hidden_layers=1, **sizes, **special_ids)
llava_config = LlavaConfig(vision_config=eyes, text_config=text_config, image_token_id=IMAGE)
llava = LlavaForConditionalGeneration(llava_config).eval().requires_grad_(False)

by_itself = llava(**collate_pictures(picture_chats[1:])).logits[0]
batches = {
    "as collated": seen,
    "pictures reversed": {**seen, "pixel_values": seen["pixel_values"].flip(0)},
    "truncated": {"input_ids": seen["input_ids"][:, :8], "pixel_values": seen["pixel_values"]},
}
outcomes = []
for name, batch in batches.items():
    try:
        logits = llava(**batch).logits[1, : len(by_itself)]
        outcomes.append(torch.allclose(logits, by_itself, atol=1e-4))
        print(f"{name:17}  row 1 is the same as alone: {outcomes[-1]}")
    except ValueError as problem:
        print(f"{name:17}  ValueError: {problem}")
assert outcomes == [True, False]

# %% [markdown]
# The model compares only the totals for the whole batch. So pictures in the wrong order pass, and
# row 1 is taught to call a dress a shirt. That happens when rows are sorted or filtered after the
# pictures were joined. When you do meet the error, suspect `max_length` first: it cut placeholders,
# and left their picture in. Here 10 placeholders were left for 12 patches. Some versions report
# those as 384 features, since each patch is 32 numbers.
#
# ## The version to use at work
#
# Shorten by rounds, let the template tokenize and mark the replies, and give the result to
# `CausalLMCollator`.

# %%
ready = (
    chats.select(range(64))
    .map(lambda chat: {"messages": fit(chat["messages"], count_tokens, 64)})
    .filter(lambda chat: len(chat["messages"]) > 0)
    .map(lambda chat: encode_chat(chat["messages"]), remove_columns="messages")
)
tables = {"with assistant_masks": ready, "without": ready.remove_columns("assistant_masks")}
for name, table in tables.items():
    batch = next(iter(DataLoader(table, batch_size=16, collate_fn=collator)))
    labelled, real = (batch["labels"] != -100).sum(), batch["attention_mask"].sum()
    print(f"{name:20}  {labelled} of {real} tokens have a label")

# %% [markdown]
# The second line is what you get under `Trainer`, which removes the columns that the model does not
# name, as in lesson 08. Pass `remove_unused_columns=False`.
#
# The collator warns if a batch has nothing to learn from, as with the template that has no tags:

# %%
with warnings.catch_warnings(record=True, action="always") as caught:
    course_lib.CausalLMCollator(tokenizer)([encode_chat(tiny_chat, chat_template=untagged)])
print(caught[0].message)

# %% [markdown]
# `course_lib`'s collators read a `completion_mask` in the same way. So for pairs, hand over the
# chosen samples and then the rejected ones. `PackingCollator` with `block_mask=False` gives the
# batch of section 6. And `explain` finds the doubled BOS, whose id here is 4000.

# %%
as_samples = [
    {
        "input_ids": pair["prompt_ids"] + pair[key],
        "completion_mask": [0] * len(pair["prompt_ids"]) + [1] * len(pair[key]),
    }
    for key in ("chosen_ids", "rejected_ids")
    for pair in pairs
]
assert torch.equal(collator(as_samples)["labels"] != -100, both["completion_mask"] == 1)

packer = course_lib.PackingCollator(tokenizer, width=64, block_mask=False, trim=True)
print("cu_seq_lens, longest sample first:", packer(samples)["cu_seq_lens_q"].tolist())

twice_begun = [tokenizer(tokenizer.apply_chat_template(m, tokenize=False)) for m in some_chats[:4]]
for finding in course_lib.explain(twice_begun, collator, tokenizer=tokenizer).findings:
    print(f"{finding.severity}: {finding.message}")

# %% [markdown]
# Most fine-tuning is done with Hugging Face's TRL, which this workbook does not install. This is
# where you will meet each batch there, going by the source of version 1.20:
#
# | In TRL | What it does |
# |---|---|
# | `assistant_only_loss=True` | Labels from `assistant_masks`, and an error if none is marked |
# | `max_length=1024`, the default | Keeps the start. `SFTTrainer` drops rows left with no label |
# | `DPOTrainer` | The three fields of your `preference_batch`, with the chosen rows first |
# | `GRPOTrainer` | Prompts padded on the left and replies on the right, each up to its first EOS |
#
# For pictures, use the model's **processor**, a tokenizer and an image processor in one. Its
# `apply_chat_template` expands the placeholders and makes `pixel_values`. Look at one row's labels
# all the same.
#
# ## Quiz

# %%
quiz("17")

# %% [markdown]
# ## Recap
#
# | To | Write |
# |---|---|
# | tokenize a chat | `apply_chat_template(messages)`; for its text, `add_special_tokens=False` |
# | ask for a reply | `add_generation_prompt=True` |
# | learn the replies only | `return_assistant_tokens_mask=True`; check that each EOS is marked |
# | shorten a chat | drop the oldest rounds, keep the system message, and count the chats lost |
# | batch preference pairs | `2B` rows, chosen first; sum under `completion_mask[:, 1:]` |
# | mask a rollout | the prompts' mask, then 1 through the first EOS; pass `position_ids` |
# | take the padding out | int32 `cu_seq_lens` from 0, restarting positions, `use_cache=False` |
# | add pictures | a placeholder for each patch, labelled -100; join the pictures in that order |
#
# In the docs:
# [chat templates](https://huggingface.co/docs/transformers/chat_templating),
# [chats with pictures](https://huggingface.co/docs/transformers/chat_templating_multimodal),
# TRL's [SFT](https://huggingface.co/docs/trl/sft_trainer),
# [DPO](https://huggingface.co/docs/trl/dpo_trainer) and
# [GRPO](https://huggingface.co/docs/trl/grpo_trainer) trainers, and
# [nested tensors](https://docs.pytorch.org/docs/stable/nested.html).
#
# Next: [18 · Mixtures, long documents and resuming](18_mixtures_and_resuming.ipynb), on which
# samples reach the collator, and in what order.

# %% tags=["nbval-ignore-output"]
progress("17")

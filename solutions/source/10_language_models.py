# %% [markdown]
# # 10 · Language-model batches
#
# A language model needs no one to label its data: the labels are made from the text itself, and the
# collator makes them. So the collator decides what the model learns. Get one label wrong, and the
# loss still falls, but the model never stops talking, or learns to skip a word.
#
# You will build batches for the three kinds of language model, GPT-2, T5 and BERT, and try them on
# tiny real ones. Allow about two and a half hours, with a place to stop after section 4. The last
# two exercises are a stretch.

# %% tags=["nbval-ignore-output"]
import re
import tempfile
import warnings
from copy import deepcopy

import torch
import torch.nn.functional as F
import transformers
from torch.nn.utils import parameters_to_vector
from torch.utils.data import DataLoader
from transformers import AutoModelForCausalLM, AutoTokenizer, GPT2Config, GPT2LMHeadModel
from transformers import DataCollatorForLanguageModeling, DataCollatorForSeq2Seq

import course_lib
from course_lib import check, hint, judge, predict, progress, quiz, solution, yours_or_worked
from course_lib import data, pick_device, plot_bars, show_batch, to_device

transformers.logging.set_verbosity_error()  # its notices differ from version to version
torch.manual_seed(0)
device = pick_device()
print("device:", device)

# %% [markdown]
# ## Two sentences with no end
#
# Our text is the short sentences of *Persuasion*. The tokenizer puts `[CLS]` before each and
# `[SEP]` after, so `[SEP]` is our **EOS**, the end-of-sequence token. GPT-2 has no pad token, and
# the usual advice is to pad with EOS. We follow it, and use the usual collator,
# `DataCollatorForLanguageModeling`.

# %%
tokenizer = data.english_tokenizer()
tokenizer.pad_token = tokenizer.eos_token = "[SEP]"
EOS = tokenizer.eos_token_id

pieces = [piece for text in data.persuasion() for piece in re.split(r"(?<=[a-z]{3}[.!?]) ", text)]
texts = [t for t in pieces if t.endswith(".") and '"' not in t and 3 <= len(data.encode(t)) <= 16]
features = [tokenizer(text) for text in texts]
training, held_out = features[:768], features[-64:]


def show_tokens(batch, keys=("input_ids", "labels"), words=tokenizer):
    shown = {key: batch[key] for key in keys}
    show_batch(shown, mask=batch.get("attention_mask"), tokens=dict.fromkeys(keys, words))


two = [tokenizer("I went."), tokenizer("She had seen him.")]
usual_collator = DataCollatorForLanguageModeling(tokenizer, mlm=False)
show_tokens(usual_collator(two))

# %% [markdown]
# Two things look odd. The labels are the same as the inputs, as if the task were to copy. And both
# rows have a real `[SEP]` with no label, even the second, which has no padding. One of these is
# right, and the other is a serious bug.
#
# ## 1. Who shifts the labels? (20 minutes)
#
# A **causal** language model, such as GPT-2, reads from left to right. At each position it gives
# **logits**: a score for each of the `V` tokens of the vocabulary, as the one that comes *next*.
# Here is a real GPT-2, with one small layer and random weights.


# %%
def tiny_gpt2():
    torch.manual_seed(0)
    config = GPT2Config(
        vocab_size=len(tokenizer),
        n_positions=64,
        n_embd=32,
        n_layer=1,
        n_head=2,
        bos_token_id=tokenizer.cls_token_id,
        eos_token_id=EOS,
        pad_token_id=EOS,
        attn_pdrop=0.0,
        embd_pdrop=0.0,
        resid_pdrop=0.0,
    )
    return GPT2LMHeadModel(config)


untrained = tiny_gpt2().requires_grad_(False)
ids = torch.tensor([two[1]["input_ids"]])
output = untrained(input_ids=ids, labels=ids)
print("ids:", list(ids.shape), " logits:", list(output.logits.shape))

# %%
predict("who-shifts-labels")

# %%
scores, row = output.logits[0], ids[0]
candidates = {
    "position t against label t": F.cross_entropy(scores, row),
    "position t against label t + 1": F.cross_entropy(scores[:-1], row[1:]),
}
for name, loss in candidates.items():
    print(f"{name:31} is the model's loss: {torch.allclose(loss, output.loss)}")

# %% [markdown]
# The model **shifts** the labels itself. This is what it is really asked:

# %%
show_tokens({"has just read": ids[:, :-1], "must say": ids[:, 1:]}, ("has just read", "must say"))

# %% [markdown]
# So labels that equal the inputs are right. The first label is never used, since nothing comes
# before it. Nor are the last logits, since nothing comes after. Whenever you take the loss
# yourself, to weight it or to score a text, the shift becomes your job.
#
# ### Exercise: `next-token-loss`
#
# Given float `logits` `[B, T, V]` and unshifted int64 `labels` `[B, T]`, score the logits at each
# position against the label at the next. Return the cross-entropy averaged over all such labels of
# the batch that are not -100. There is at least one. Return a 0-d tensor that keeps its gradient,
# and do not call the loss functions of `transformers`.
#
# ```python
# # All that counts here is [2., 0.] against the label 0.
# three_steps = torch.tensor([[[2., 0.], [0., 1.], [0., 9.]]])
# next_token_loss(three_steps, torch.tensor([[1, 0, -100]]))
# # 0.1269
# ```


# %% exercise="next-token-loss"
def next_token_loss(logits, labels):
    # BEGIN ANSWER
    return F.cross_entropy(logits[:, :-1].flatten(0, 1), labels[:, 1:].flatten())
    # END ANSWER


# %%
loss_by_hand = yours_or_worked("next-token-loss", next_token_loss)
print("the model's own loss:", torch.allclose(loss_by_hand(output.logits, ids), output.loss))

# %% [markdown]
# ## 2. When the pad token is EOS (25 minutes)
#
# Now the real bug. The usual collator finds padding by its *id*: any label that equals the pad id
# becomes -100. Our pad id is EOS, so the real EOS goes too. As in lesson 06, only the mask knows
# which positions are padding.
#
# There is one more label to think about. With padding on the left, a row's first token would be
# predicted from a pad, which never happens to the sample alone. So it gets no label.
#
# ### Exercise: `causal-labels`
#
# Given int64 `input_ids` and `attention_mask`, both `[B, T]`, return the unshifted int64 labels:
# the ids, but with -100 on the padding and on each row's first real token. The mask is 1 at real
# tokens, and every row has one. The padding may be on either side. Leave the inputs unchanged.
#
# ```python
# causal_labels(torch.tensor([[2, 7, 3, 3], [3, 3, 2, 3]]),
#               torch.tensor([[1, 1, 1, 0], [0, 0, 1, 1]]))
# # [[-100,    7,    3, -100],
# #  [-100, -100, -100,    3]]
# ```


# %% exercise="causal-labels"
def causal_labels(input_ids, attention_mask):
    # BEGIN ANSWER
    is_first = attention_mask.cumsum(dim=1) == 1
    return input_ids.masked_fill((attention_mask == 0) | is_first, -100)
    # END ANSWER


# %%
make_labels = yours_or_worked("causal-labels", causal_labels)


def correct_collator(features):
    batch = tokenizer.pad(features, return_tensors="pt")
    return {**batch, "labels": make_labels(batch["input_ids"], batch["attention_mask"])}


show_tokens(correct_collator(two))

# %% [markdown]
# ### What the two bugs cost
#
# We train the same model three times: with your labels, with the usual collator, and with labels
# that a helpful collator has already shifted, so that they are shifted twice.


# %%
def shifting_collator(features):
    batch = correct_collator(features)
    return {**batch, "labels": F.pad(batch["labels"][:, 1:], (0, 1), value=-100)}


def train(model, features, collator, epochs):
    optimizer = torch.optim.Adam(model.to(device).train().parameters(), lr=0.005)
    for _ in range(epochs):
        for batch in DataLoader(features, batch_size=16, shuffle=True, collate_fn=collator):
            optimizer.zero_grad()
            model(**to_device(batch, device)).loss.backward()
            optimizer.step()
    optimizer.zero_grad()
    return model.eval()


collators = {
    "correct": correct_collator,
    "no EOS": usual_collator,
    "shifted twice": shifting_collator,
}
models = {
    name: train(tiny_gpt2(), training, collator, epochs=2) for name, collator in collators.items()
}

# %% [markdown]
# Each model now reads 64 sentences that it has not seen. After the last full stop, how likely does
# it think EOS is? And when it writes 32 sentences of its own, how many come to an end?

# %% tags=["nbval-ignore-output"]
unseen = to_device(correct_collator(held_out), device)
full_stops = unseen["attention_mask"].sum(dim=1) - 2
start = to_device(tokenizer(["She was"] * 32, return_tensors="pt"), device)
start = {key: value[:, :-1] for key, value in start.items()}  # without the EOS

eos_probability, ended = {}, {}
for name, model in models.items():
    with torch.no_grad():
        probabilities = model(**unseen).logits[range(len(held_out)), full_stops].softmax(dim=-1)
    eos_probability[name] = probabilities[:, EOS].mean().item()
    written = model.generate(**start, do_sample=True, max_new_tokens=24)
    ended[name] = (written == EOS).any(dim=1).sum().item()
    text = tokenizer.decode(written[0], skip_special_tokens=True)
    print(f"{name:13} {ended[name]:2} of 32 end: {text}")

plot_bars(eos_probability, title="Is the sentence over?", xlabel="probability of EOS", fmt="{:.0%}")
assert eos_probability["correct"] > 0.5 > eos_probability["shifted twice"]
assert eos_probability["no EOS"] < 0.01
assert ended["correct"] > 20 and ended["no EOS"] < 5

# %% [markdown]
# None of them is Jane Austen, after a few seconds of training. But the first has learnt that a
# sentence ends. The second was never once asked for EOS, and writes until it is cut off. The third
# stops sooner or later, but does not know that a full stop is the place.
#
# It was trained for another job: to say the token *after* the next. So let us score the first and
# the third at both jobs, on the unseen sentences. A lower loss is better.

# %% tags=["nbval-ignore-output"]
next_loss, skip_loss = {}, {}
for name in ("correct", "shifted twice"):
    with torch.no_grad():
        logits = models[name](**unseen).logits
    next_loss[name] = loss_by_hand(logits, unseen["labels"]).item()
    skip_loss[name] = loss_by_hand(logits[:, :-1], unseen["labels"][:, 1:]).item()
    print(f"{name:13}  next token: {next_loss[name]:.2f}  the one after: {skip_loss[name]:.2f}")

assert next_loss["correct"] < next_loss["shifted twice"] - 0.2
assert skip_loss["shifted twice"] < skip_loss["correct"] - 0.2

# %% [markdown]
# Each model wins at the job that its labels set. The third has learnt something, so its training
# loss fell and gave no warning. But generation needs the next token, and there it loses.
#
# ### Optional: the same with a pretrained GPT-2
#
# This cell downloads a tokenizer, and moves on if it cannot. GPT-2's has a second trap: it does
# not add EOS, so you must append it yourself.

# %% tags=["nbval-ignore-output", "hub"]
gpt2_tokenizer = data.from_hub(AutoTokenizer, "distilbert/distilgpt2")
if gpt2_tokenizer is not None:
    print("pad token:", gpt2_tokenizer.pad_token, "  tokens:", gpt2_tokenizer.tokenize("I went."))
    gpt2_tokenizer.pad_token = gpt2_tokenizer.eos_token
    with_eos = [gpt2_tokenizer(text + gpt2_tokenizer.eos_token) for text in ("I went.", "No.")]
    gpt2_batch = DataCollatorForLanguageModeling(gpt2_tokenizer, mlm=False)(with_eos)
    show_tokens(gpt2_batch, words=gpt2_tokenizer)  # Ġ stands for a space

# %% [markdown]
# ## 3. Loss on the answer only (20 minutes)
#
# To teach a model to answer, you join a **prompt** and its **answer** into one row. The model must
# read the prompt, but you seldom want it to learn to write prompts. So the prompt keeps its 1s in
# the attention mask, and gets -100 in the labels. This is called **prompt masking**, or a
# **completion-only loss**.
#
# A row that is too long needs care. A tokenizer truncates from the end, and the end is the answer.
# A batch with no label left has nothing to average:

# %%
untrained(input_ids=ids, labels=torch.full_like(ids, -100)).loss

# %% [markdown]
# ### Exercise: `answer-feature`
#
# `prompt` and `answer` are lists of ids. Return a dict of two lists of the same length.
# `input_ids` is the prompt, the answer and `eos_id`. `labels` is the same, unshifted, with -100 in
# place of the prompt.
#
# If that is longer than `max_length`, drop just enough tokens from the *start of the prompt*. There
# is always room for one of them. The answer may be empty. Leave the inputs unchanged.
#
# ```python
# answer_feature([5, 6, 7], [8, 9], eos_id=3, max_length=5)
# # {"input_ids": [6, 7, 8, 9, 3], "labels": [-100, -100, 8, 9, 3]}
# ```


# %% exercise="answer-feature"
def answer_feature(prompt, answer, eos_id, max_length):
    # BEGIN ANSWER
    target = [*answer, eos_id]
    room = max_length - len(target)
    kept = prompt[-room:]
    return {"input_ids": kept + target, "labels": [-100] * len(kept) + target}
    # END ANSWER


# %% [markdown]
# Our prompt is a sentence followed by "by:", and the answer is its source. Look at what the usual
# collator does with labels that you made so carefully. `DataCollatorForSeq2Seq`, despite its name,
# is the one that only pads them.

# %%
make_feature = yours_or_worked("answer-feature", answer_feature)
sentences = data.author_sentences()
answers = [data.encode(name) for name in ("Austen", "Melville", "Congress")]
questions = [
    make_feature(data.encode(f"{text} by:"), answers[label], EOS, 20)
    for text, label in zip(sentences.texts, sentences.labels)
]

seq2seq_collator = DataCollatorForSeq2Seq(tokenizer)
one_question = [questions[232]]
compared = {
    "usual collator's labels": usual_collator(one_question)["labels"],
    "seq2seq collator's labels": seq2seq_collator(one_question)["labels"],
}
show_tokens(compared, list(compared))

# %% [markdown]
# The usual collator threw them away and made its own. Does that matter? The answer is still among
# the labels, after all. We train each way for 40 steps, and then for 70 more. Each time we ask for
# the first token of 400 unseen answers.


# %% tags=["nbval-ignore-output"]
@torch.no_grad()
def answer_accuracy(model):
    batch = to_device(seq2seq_collator(questions[-400:]), device)
    first = batch["attention_mask"].sum(dim=1) - (batch["labels"] != -100).sum(dim=1)
    rows = range(len(first))
    hidden = model.transformer(batch["input_ids"], attention_mask=batch["attention_mask"])[0]
    guesses = model.lm_head(hidden[rows, first - 1]).argmax(dim=-1)
    return (guesses == batch["labels"][rows, first]).float().mean().item()


unlabelled = [{"input_ids": question["input_ids"]} for question in questions]
runs = {"answer only": (questions, seq2seq_collator), "every token": (unlabelled, correct_collator)}
early, late = {}, {}
for name, (given, collator) in runs.items():
    model = train(tiny_gpt2(), given[: 16 * 40], collator, epochs=1)
    early[f"40 steps, {name}"] = answer_accuracy(model)
    model = train(model, given[16 * 40 : 16 * 110], collator, epochs=1)
    late[f"110 steps, {name}"] = answer_accuracy(model)

accuracy = early | late
plot_bars(accuracy, title="Who wrote it?", xlabel="held-out accuracy", fmt="{:.0%}")
assert accuracy["40 steps, answer only"] > accuracy["40 steps, every token"] + 0.1
assert accuracy["110 steps, every token"] > accuracy["110 steps, answer only"] - 0.15

# %% [markdown]
# With every token labelled, most of the loss is about writing prompts, so the answer is learnt
# later. It can start below one in three, since the model guesses from the whole vocabulary. Then it
# catches up, or nearly: on this easy task the lasting damage is small. But the loss that you watch
# is still mostly about the prompts, and says little about the answers.
# [17 · Chat and preference batches](17_chat_and_preferences.ipynb) does the same for conversations
# of several turns.
#
# ## 4. Pad on the left to generate (10 minutes)
#
# To **generate**, a model takes the logits in the last column, picks a token, appends it, and goes
# round again.

# %%
predict("generate-padding-side")

# %%
prompts = [{"input_ids": tokenizer(text)["input_ids"][:-1]} for text in ("She", "It was a very")]
by_side = {
    side: tokenizer.pad(prompts, padding_side=side, return_tensors="pt")
    for side in ("right", "left")
}
show_batch(
    {side: batch["input_ids"] for side, batch in by_side.items()},
    mask={side: batch["attention_mask"] for side, batch in by_side.items()},
    tokens=dict.fromkeys(by_side, tokenizer),
)

# %% [markdown]
# Padded on the right, the short row's last column is padding, and no mask can make it a word.
# Padded on the left it is real, but now "She" has moved three places along. GPT-2 adds a vector for
# each **position**, counted from column 0 unless you pass `position_ids`. These count real tokens
# only:

# %%
left = by_side["left"]
positions = (left["attention_mask"].cumsum(dim=1) - 1).clamp(min=0)
show_batch({"position_ids": positions}, mask=left["attention_mask"])

# %%
writer = models["correct"]
by_itself = to_device(tokenizer.pad(prompts[:1], return_tensors="pt"), device)
ways = {**by_side, "left, with positions": {**left, "position_ids": positions}}

with torch.no_grad():
    logits_alone = writer(**by_itself).logits[0, -1]
    for name, batch in ways.items():
        logits = writer(**to_device(batch, device)).logits[0, -1]
        print(f"{name:21} same as alone: {torch.allclose(logits, logits_alone, atol=1e-3)}")

# %% [markdown]
# `generate` works those positions out from the mask, so there left padding is enough. A plain call
# of the model does not. Hence the habit: **pad on the right to train, and on the left to
# generate.**

# %%
options = {"max_new_tokens": 1, "output_logits": True, "return_dict_in_generate": True}
for side, batch in by_side.items():
    logits = writer.generate(**to_device(batch, device), **options).logits[0][0]
    print(f"generate, {side:5}  same as alone: {torch.allclose(logits, logits_alone, atol=1e-3)}")

# %% [markdown]
# ### Optional: hear it from a pretrained GPT-2
#
# This cell downloads a model of about 350 MB, so skip it if you like. With padding on the left,
# the short prompt goes on as it does alone. With padding on the right, it loses the thread.

# %% tags=["nbval-ignore-output", "hub"]
gpt2 = data.from_hub(AutoModelForCausalLM, "distilbert/distilgpt2")
if gpt2 is not None and gpt2_tokenizer is not None:
    openings = ["She opened the", "It was late in the evening when the ship came round the"]
    for name, count, side in [("alone", 1, "left"), ("left", 2, "left"), ("right", 2, "right")]:
        given = gpt2_tokenizer(openings[:count], padding=True, padding_side=side)
        new = gpt2.generate(**given.convert_to_tensors("pt"), max_new_tokens=8)[0, -8:]
        print(f"{name:5}  {openings[0]}...", repr(gpt2_tokenizer.decode(new)))
del gpt2

# %% [markdown]
# **A good place to stop.** You can label a batch for a causal model, and generate from one. The
# rest covers T5, BERT and gradient accumulation. When you come back, first run the cells above.
#
# ## 5. Decoder inputs (15 minutes)
#
# T5 has two halves. The **encoder** reads the source. The **decoder** writes the target, and in
# training it is fed the true target so far, as `decoder_input_ids`. This is called **teacher
# forcing**. Here it is the *inputs* that are shifted: a start token goes in front, and position `t`
# is scored against label `t`. Give `DataCollatorForSeq2Seq` the model, and it shows you.

# %%
from transformers import T5Config, T5ForConditionalGeneration

translator = data.translation_tokenizer()
t5_config = T5Config(
    vocab_size=len(translator),
    d_model=32,
    d_kv=16,
    d_ff=64,
    num_layers=1,
    num_heads=2,
    pad_token_id=translator.pad_token_id,
    decoder_start_token_id=translator.pad_token_id,  # T5 starts with its pad token
)
t5 = T5ForConditionalGeneration(t5_config).eval().requires_grad_(False)

pairs = [data.translation_pairs()[index] for index in (19, 55, 83)]
translations = [translator(pair.english, text_target=pair.chinese) for pair in pairs]
t5_batch = DataCollatorForSeq2Seq(translator, model=t5)(translations)

decoder_fields = {key: t5_batch[key] for key in ("decoder_input_ids", "labels")}
show_batch(
    decoder_fields,
    mask=t5_batch["labels"] != -100,
    tokens=dict.fromkeys(decoder_fields, translator),
)

# %% [markdown]
# ### Exercise: `decoder-inputs`
#
# Given right-padded int64 `labels` `[B, T]`, return the decoder's inputs in the same shape, dtype
# and device: `start_id`, and then each row without its last element. An embedding cannot look up
# -100, so any that remain become `pad_id`. Leave the labels unchanged.
#
# ```python
# decoder_inputs(torch.tensor([[7, 8, 9, 2], [5, 2, -100, -100]]), start_id=1, pad_id=0)
# # [[1, 7, 8, 9], [1, 5, 2, 0]]
# ```


# %% exercise="decoder-inputs"
def decoder_inputs(labels, start_id, pad_id):
    # BEGIN ANSWER
    shifted = F.pad(labels[:, :-1], (1, 0), value=start_id)
    return shifted.masked_fill(shifted == -100, pad_id)
    # END ANSWER


# %% [markdown]
# Given only `labels`, T5 does the same itself. The danger is in passing the target, unshifted, as
# `decoder_input_ids`. Then each position reads the very token that it must say, and learns to copy.
# To see it without training, change label 1, and ask whether the logits that predict it notice.

# %%
shift = yours_or_worked("decoder-inputs", decoder_inputs)
source = {key: t5_batch[key] for key in ("input_ids", "attention_mask")}
target = t5_batch["labels"]
altered = target.index_fill(1, torch.tensor([1]), 99)

feeds = {"shifted": lambda labels: shift(labels, 0, 0), "unshifted": lambda labels: labels.relu()}
for name, feed in feeds.items():
    before, after = (t5(**source, decoder_input_ids=feed(x)).logits for x in (target, altered))
    print(
        f"{name:9}  sees its own label: {not torch.allclose(before[:, 1], after[:, 1], atol=1e-4)}"
    )

assert torch.equal(shift(target, 0, 0), t5_batch["decoder_input_ids"])
assert torch.allclose(t5(**source, labels=target).loss, t5(**t5_batch).loss)

# %% [markdown]
# ### Optional: a pretrained T5's tokenizer
#
# Unlike GPT-2's, it adds EOS by itself, and has a pad token of its own.

# %% tags=["nbval-ignore-output", "hub"]
t5_tokenizer = data.from_hub(AutoTokenizer, "google-t5/t5-small")
if t5_tokenizer is not None:
    german = {"Thank you.": "Danke.", "The ship is late.": "Das Schiff kommt zu spät."}
    encoded = [t5_tokenizer(english, text_target=german[english]) for english in german]
    wanted = DataCollatorForSeq2Seq(t5_tokenizer)(encoded)["labels"]
    fed = shift(wanted, t5_tokenizer.pad_token_id, t5_tokenizer.pad_token_id)
    fields = {"decoder_input_ids": fed, "labels": wanted}
    show_batch(fields, mask=wanted != -100, tokens=dict.fromkeys(fields, t5_tokenizer))

# %% [markdown]
# ## 6. Masking for BERT (25 minutes)
#
# BERT reads in both directions, so the next token is no secret from it. Instead, about 15% of the
# ordinary tokens are **chosen**, and it must say what they were. Nothing is shifted. This is
# **masked language modelling**, or MLM.
#
# If every chosen token became `[MASK]`, BERT would learn to think hard only where it sees one, and
# real text has none. So 80% do, 10% become a random token, and 10% stay as they are. All of them
# are labelled. We can count this in the library's collator.

# %% tags=["nbval-ignore-output"]
bert_tokenizer = data.english_tokenizer()
MASK = bert_tokenizer.mask_token_id


def outcome_shares(inputs, labels):
    inputs, labels = inputs[labels != -100], labels[labels != -100]
    masked, kept = ((inputs == value).float().mean().item() for value in (MASK, labels))
    return {"[MASK]": masked, "a random token": 1 - masked - kept, "unchanged": kept}


mlm_batch = DataCollatorForLanguageModeling(bert_tokenizer)(features)
shares = outcome_shares(mlm_batch["input_ids"], mlm_batch["labels"])
plot_bars(shares, title="What becomes of a chosen token", xlabel="share", fmt="{:.0%}")
assert torch.allclose(torch.tensor([*shares.values()]), torch.tensor([0.8, 0.1, 0.1]), atol=0.06)

# %% [markdown]
# ### Exercise: `corrupt-tokens`
#
# Given int64 `input_ids` and a bool `chosen`, both `[B, T]`, return two int64 tensors of that
# shape, `(inputs, labels)`. The labels are the original ids where `chosen` is True, and -100
# elsewhere. In `inputs`, each chosen token becomes `mask_id` with probability 0.8, becomes a random
# id with probability 0.1, and otherwise stays. The rest never change.
#
# A random id is any from 0 to `vocab_size - 1`, all equally likely. Draw afresh for every token and
# in every call, from any source of randomness. Leave the arguments unchanged.
#
# ```python
# # The inputs are most often [[7, 4, 9]]. The labels are always the same:
# corrupt_tokens(torch.tensor([[7, 8, 9]]), torch.tensor([[False, True, False]]), 4, 100)[1]
# # [[-100, 8, -100]]
# ```


# %% exercise="corrupt-tokens"
def corrupt_tokens(input_ids, chosen, mask_id, vocab_size):
    # BEGIN ANSWER
    draw = torch.rand(input_ids.shape)  # one number decides among all three outcomes
    random_ids = torch.randint(vocab_size, input_ids.shape)
    inputs = input_ids.masked_fill(chosen & (draw < 0.8), mask_id)
    inputs = torch.where(chosen & (draw >= 0.9), random_ids, inputs)
    return inputs, input_ids.masked_fill(~chosen, -100)
    # END ANSWER


# %% [markdown]
# A real BERT takes the result as it is. Its loss is the plain cross-entropy at the chosen
# positions.

# %%
from transformers import BertConfig, BertForMaskedLM

sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
bert_config = BertConfig(vocab_size=len(bert_tokenizer), num_hidden_layers=1, **sizes)
bert = BertForMaskedLM(bert_config).eval()

clean = bert_tokenizer(texts[:16], padding=True, return_tensors="pt")
ordinary = ~torch.isin(clean["input_ids"], torch.tensor(bert_tokenizer.all_special_ids))
chosen = ordinary & (torch.rand(ordinary.shape) < 0.15)
corrupt = yours_or_worked("corrupt-tokens", corrupt_tokens)
inputs, labels = corrupt(clean["input_ids"], chosen, MASK, len(bert_tokenizer))

result = bert(input_ids=inputs, attention_mask=clean["attention_mask"], labels=labels)
unshifted = F.cross_entropy(result.logits[chosen], clean["input_ids"][chosen])
print("the model's own loss:", torch.allclose(result.loss, unshifted))

# %% [markdown]
# ### Whole words
#
# Hide one piece of "some ##r ##set ##sh ##ire", and the others give it away. That teaches only
# spelling. **Whole-word masking** chooses words, with all their pieces. `word_ids`, from lesson 09,
# says which word each token belongs to.

# %%
county = bert_tokenizer("She lived in Somersetshire.")
show_batch(
    {"input_ids": [county["input_ids"]], "word_ids": [county.word_ids()]}, tokens=bert_tokenizer
)

# %% [markdown]
# ### Exercise (stretch): `choose-words`
#
# `word_ids` is a list with each token's word number, or None for a special token. Return a list of
# bools, one for each token. Each word is chosen with probability `p`, however many pieces it has,
# independently of the others and afresh in every call. All the pieces of a chosen word are True.
# Special tokens are False. Word numbers never fall, but need not start at 0.
#
# ```python
# # One possible result is [False, False, True, True, False, False].
# is_picked = choose_words([None, 0, 1, 1, 2, None], p=0.5)
# is_picked[2] == is_picked[3]  # True
# choose_words([None, 0, 1, 1, 2, None], p=1.0)
# # [False, True, True, True, True, False]
# ```


# %% exercise="choose-words"
def choose_words(word_ids, p):
    # BEGIN ANSWER
    is_chosen = {word: torch.rand(()).item() < p for word in set(word_ids)}
    return [word is not None and is_chosen[word] for word in word_ids]
    # END ANSWER


# %% [markdown]
# The library does this with `whole_word_mask=True`. It finds the words from each token's place in
# the text, so it needs `return_offsets_mapping=True`. It also gives up 80/10/10, with a warning:
# every chosen token becomes `[MASK]`. Here are four draws for one sentence.

# %% tags=["nbval-ignore-output"]
with warnings.catch_warnings(record=True, action="always") as caught:
    by_word = DataCollatorForLanguageModeling(
        bert_tokenizer, whole_word_mask=True, mlm_probability=0.5
    )
for warning in caught:
    print(f"{warning.category.__name__}: {warning.message}")

with_offsets = bert_tokenizer("She lived in Somersetshire then", return_offsets_mapping=True)
whole = by_word([with_offsets] * 64)
show_tokens({"input_ids": whole["input_ids"][:4]}, ["input_ids"], bert_tokenizer)

hidden_pieces = (whole["labels"][:, 4:9] != -100).sum(dim=1)
assert set(hidden_pieces.tolist()) == {0, 5}
assert outcome_shares(whole["input_ids"], whole["labels"])["[MASK]"] == 1

# %% [markdown]
# It does not pad those offsets, so samples of different lengths fail. The message tells you to turn
# padding on, though the collator does pad. The clue is the field that it names, `offset_mapping`.
# With this option, have the tokenizer pad the samples beforehand.

# %% tags=["nbval-ignore-output"]
for padding in (False, "max_length"):
    options = {"padding": padding, "max_length": 20, "truncation": True}
    given = [bert_tokenizer(text, return_offsets_mapping=True, **options) for text in texts[:4]]
    try:
        print(f"padding={padding!r}:", list(by_word(given)["input_ids"].shape))
        assert padding
    except ValueError as problem:
        print(f"padding={padding!r}: ValueError: {problem}")
        assert not padding and "offset_mapping" in str(problem)

# %% [markdown]
# ## 7. Gradient accumulation (30 minutes)
#
# When a batch does not fit in memory, you cut it into **micro-batches**, call `backward` on each,
# and take one step. The gradients add up, so this is **gradient accumulation**. It should give the
# gradient of the whole batch.
#
# The usual recipe divides each micro-batch's loss by the number of micro-batches. But each loss is
# already a mean over its own labels, so that takes a **mean of means**, the trap of lesson 02's
# `epoch-average`. Here are the losses of four tokens, three in one micro-batch and one in another.
# The gradient of the result says how much each token counts.

# %%
token_losses = torch.tensor([1.0, 1.0, 1.0, 5.0], requires_grad=True)
three, one = token_losses[:3], token_losses[3:]
recipes = {
    "the whole batch": token_losses.mean(),
    "mean of means": three.mean() / 2 + one.mean() / 2,
    "sums over the token count": three.sum() / 4 + one.sum() / 4,
}
for name, loss in recipes.items():
    (counts_for,) = torch.autograd.grad(loss, token_losses, retain_graph=True)
    print(f"{name:25}  loss {loss:.1f}, tokens count {[round(x, 2) for x in counts_for.tolist()]}")

# %% [markdown]
# In the mean of means, the token that is alone counts three times as much as each of the others.
# The last line is the cure: *sum* each micro-batch's losses, and divide by the number of labels in
# the *whole* batch.
#
# How much does it matter to a real model? We take the gradient of 16 sentences in one batch, with
# all the parameters laid end to end as one vector. Then we accumulate it by the usual recipe. The
# **relative error** is the length of the difference, divided by the length of the true gradient.


# %% tags=["nbval-ignore-output"]
sixteen = held_out[:16]
cpu_model = deepcopy(writer).cpu()


def split(samples, size):
    return list(DataLoader(samples, batch_size=size, collate_fn=correct_collator))


def accumulate(losses):
    cpu_model.zero_grad()
    for loss in losses:  # given a generator, only one micro-batch is in memory at a time
        loss.backward()
    return parameters_to_vector(parameter.grad for parameter in cpu_model.parameters())


def mean_of_means(batches):
    return accumulate(cpu_model(**batch).loss / len(batches) for batch in batches)


def relative_error(gradient, wanted):
    return ((gradient - wanted).norm() / wanted.norm()).item()


true_gradient = accumulate([cpu_model(**correct_collator(sixteen)).loss])
errors = {}
for size in (8, 2, 1):
    gradient = mean_of_means(split(sixteen, size))
    errors[f"{16 // size} micro-batches of {size}"] = relative_error(gradient, true_gradient)

plot_bars(errors, title="A mean of means", xlabel="relative error of the gradient", fmt="{:.0%}")
assert errors["2 micro-batches of 8"] < errors["16 micro-batches of 1"]
assert errors["8 micro-batches of 2"] > 0.1

# %% [markdown]
# The smaller the micro-batches, the more their label counts differ, and the larger the error. The
# model still trains, but it favours short texts, and the result depends on how you cut the batch.
# With equal counts, as in a classifier with one label for each sample, the recipe is exact:

# %%
micro_batches = split(sixteen, 2)
same_length = [{"input_ids": sample["input_ids"][:5]} for sample in sixteen]

for name, samples in {"as they are": sixteen, "cut to 5 tokens": same_length}.items():
    parts = split(samples, 2)
    exact = relative_error(mean_of_means(parts), mean_of_means(split(samples, 16))) < 1e-3
    counts = [(part["labels"] != -100).sum().item() for part in parts]
    print(f"{name:15}  labels {counts}, exact: {exact}")

# %% [markdown]
# A model hands you its mean, and not its sum. You can still put it right, with a weight.
#
# ### Exercise (stretch): `accumulation-weights`
#
# You are given a list with the unshifted `labels` `[B, T]` of each micro-batch for a causal model.
# Return a list of Python floats, one for each. Multiplying each micro-batch's loss by its weight,
# and adding up, must give the loss of the whole batch. Count only the labels that the model's loss
# uses, as in section 1. Each micro-batch has at least one.
#
# ```python
# accumulation_weights([torch.tensor([[2, 7, 8, 3]]), torch.tensor([[-100, -100, 3]])])
# # [0.75, 0.25]
# ```


# %% exercise="accumulation-weights"
def accumulation_weights(label_batches):
    # BEGIN ANSWER
    counts = [(labels[:, 1:] != -100).sum().item() for labels in label_batches]
    return [count / sum(counts) for count in counts]
    # END ANSWER


# %% [markdown]
# Here are three ways to write the same cure. The second takes the sum itself. The third leaves that
# to the model: given `num_items_in_batch`, Hugging Face's causal models divide their summed loss by
# it, in place of their own count. All three need the total before the first `backward`, so fetch
# all the micro-batches of a step first, and count their labels.

# %%
weigh = yours_or_worked("accumulation-weights", accumulation_weights)
weights = weigh([batch["labels"] for batch in micro_batches])
total = sum((batch["labels"][:, 1:] != -100).sum().item() for batch in micro_batches)


def summed_loss(logits, labels):
    return F.cross_entropy(logits[:, :-1].flatten(0, 1), labels[:, 1:].flatten(), reduction="sum")


remedies = {
    "your weights": (cpu_model(**b).loss * weight for b, weight in zip(micro_batches, weights)),
    "sum / token count": (
        summed_loss(cpu_model(**b).logits, b["labels"]) / total for b in micro_batches
    ),
    "num_items_in_batch": (cpu_model(**b, num_items_in_batch=total).loss for b in micro_batches),
}
for name, losses in remedies.items():
    exact = relative_error(accumulate(losses), true_gradient) < 1e-3
    print(f"{name:18}  same gradient as the whole batch: {exact}")

# %% [markdown]
# ### What `Trainer` does
#
# With `gradient_accumulation_steps=8`, `Trainer` fetches eight micro-batches and counts their
# labels that are not -100. What it does next depends on where the loss comes from:
#
# | The loss comes from | `Trainer` passes `num_items_in_batch` | It divides by 8 |
# |---|---|---|
# | a model whose `forward` takes `**kwargs` | to the model | no |
# | a model without them, or with `accepts_loss_kwargs = False` | no | yes: a mean of means |
# | a `compute_loss_func` that you give it | to your function | no |
#
# We can check that. One step of plain SGD, at a learning rate of 1 and with no clipping, moves the
# parameters by exactly the gradient.


# %%
from transformers import PrinterCallback, Trainer, TrainingArguments


def trainer_gradient(accepts_loss_kwargs=True, compute_loss_func=None):
    model = deepcopy(cpu_model)
    model.zero_grad()
    if not accepts_loss_kwargs:
        model.accepts_loss_kwargs = False
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            output_dir=folder,
            per_device_train_batch_size=2,
            gradient_accumulation_steps=8,
            train_sampling_strategy="sequential",  # the same micro-batches as ours
            max_steps=1,
            optim="sgd",
            learning_rate=1.0,
            max_grad_norm=0,
            use_cpu=True,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        trainer = Trainer(
            model, arguments, correct_collator, sixteen, compute_loss_func=compute_loss_func
        )
        trainer.remove_callback(PrinterCallback)
        trainer.train()
    before, after = (parameters_to_vector(m.parameters()).detach() for m in (cpu_model, model))
    return before - after


# %% tags=["nbval-ignore-output"]
def own_mean(outputs, labels, num_items_in_batch):
    return loss_by_hand(outputs.logits, labels)


def own_sum(outputs, labels, num_items_in_batch):
    return summed_loss(outputs.logits, labels) / num_items_in_batch


gradients = {
    "GPT-2 as it comes": trainer_gradient(),
    "accepts_loss_kwargs = False": trainer_gradient(accepts_loss_kwargs=False),
    "your function: a mean": trainer_gradient(compute_loss_func=own_mean),
    "your function: sum / count": trainer_gradient(compute_loss_func=own_sum),
}
for name, gradient in gradients.items():
    error, size = relative_error(gradient, true_gradient), gradient.norm() / true_gradient.norm()
    print(f"{name:27}  relative error {error:4.0%}, {size:.1f} times the true size")

usual = mean_of_means(micro_batches)
for gradient, wanted in zip(gradients.values(), [true_gradient, usual, 8 * usual, true_gradient]):
    assert relative_error(gradient, wanted) < 1e-3

# %% [markdown]
# So `Trainer` gets it right by itself. For GPT-2 it also counts column 0, which the shift drops,
# but our labels are -100 there.
#
# The third line is the one to remember. `Trainer` trusts your loss to use `num_items_in_batch`. If
# it returns a mean, eight means are added up, and the gradient is about eight times too large. The
# same happens if you override `compute_loss` to return a mean, or if a model of your own takes
# `**kwargs` and ignores them. Adam and gradient clipping hide much of a change of scale, so it is
# easy to miss.
#
# ## The version to use at work
#
# `CausalLMCollator` finds padding by position, so EOS keeps its label. If the samples have labels
# of their own, it keeps those.

# %%
causal_collator = course_lib.CausalLMCollator(tokenizer)

for given, reference in [(training, correct_collator), (questions, seq2seq_collator)]:
    assert torch.equal(causal_collator(given)["labels"][:, 1:], reference(given)["labels"][:, 1:])
show_tokens(causal_collator(two))

# %% [markdown]
# `MaskedLMCollator` chooses and corrupts as you did, token by token. For T5, use
# `PadCollator.for_tokenizer` from lesson 07, and let the model shift.

# %% tags=["nbval-ignore-output"]
masked_batch = course_lib.MaskedLMCollator(bert_tokenizer)(features)
shares = outcome_shares(masked_batch["input_ids"], masked_batch["labels"])

print({outcome: f"{share:.0%}" for outcome, share in shares.items()})
assert torch.allclose(torch.tensor([*shares.values()]), torch.tensor([0.8, 0.1, 0.1]), atol=0.06)

# %% [markdown]
# ## Quiz

# %%
quiz("10")

# %% [markdown]
# ## Recap
#
# | To | Write |
# |---|---|
# | label a causal batch | the ids, unshifted, with -100 where the *mask* says padding |
# | take the loss yourself | `logits[:, :-1]` against `labels[:, 1:]` |
# | teach a model to stop | an EOS in each sample, and check that it has a label |
# | train on answers | -100 on the prompt, and a collator that keeps your labels |
# | generate | padding on the left; for a plain call, `position_ids` too |
# | feed a decoder | `labels` alone, or a start token and the labels shifted right |
# | mask for BERT | choose 15%, label all of those, then 80/10/10 |
# | accumulate gradients | sum the token losses, and divide by the labels in all the micro-batches |
# | write a loss for `Trainer` | a sum, divided by `num_items_in_batch` |
#
# In the Hugging Face docs:
# [causal language modelling](https://huggingface.co/docs/transformers/tasks/language_modeling),
# [masked language modelling](https://huggingface.co/docs/transformers/tasks/masked_language_modeling),
# [text generation](https://huggingface.co/docs/transformers/llm_tutorial),
# [T5](https://huggingface.co/docs/transformers/model_doc/t5).
#
# Next: [11 · Less padding](11_less_padding.ipynb), where these batches stop being mostly padding.

# %% tags=["nbval-ignore-output"]
progress("10")

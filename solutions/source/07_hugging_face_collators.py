# %% [markdown]
# # 07 · Hugging Face collators
#
# You can now pad a batch and mask it by hand. With Hugging Face's `transformers` you seldom have
# to, because it has a **collator** for each common task: something that you call with a list of
# samples, and that returns a batch. It is a `collate_fn` by another name.
#
# Each collator pads some fields, renames others, and has things that it quietly gets wrong. You
# will learn which to choose, train a tagger with `Trainer`, and write collators of your own. Allow
# about two and a half hours, with a place to stop after section 4. The last exercise is a stretch.

# %% tags=["nbval-ignore-output"]
import tempfile
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader
from transformers import DataCollatorForLanguageModeling, DataCollatorForSeq2Seq
from transformers import DataCollatorForTokenClassification, DataCollatorWithPadding
from transformers import PreTrainedTokenizerBase, default_data_collator

import course_lib
from course_lib import check, hint, judge, predict, progress, quiz, solution, yours_or_worked
from course_lib import data, explore, pick_device, plot_curves, show_batch

torch.manual_seed(0)
device = pick_device()
print("device:", device)

# %% [markdown]
# ## 1. The default collator (10 minutes)
#
# Here are two book reviews, each with a rating out of five. We give them to the simplest
# collator, `default_data_collator`.

# %%
reviews = [
    {"input_ids": [5, 8, 3], "text": "A fine book.", "label": 4},
    {"input_ids": [7, 9, 6], "text": "Too much whale.", "label": 2.5},
]
predict("default-data-collator-labels")

# %%
show_batch(default_data_collator(reviews))
assert default_data_collator(reviews)["labels"].tolist() == [4, 2]

# %% [markdown]
# Half a star has gone, and nothing warned us. The name is like that of torch's `default_collate`,
# but the rules are not. This one:
#
# - turns a list of numbers into a row, where torch would transpose it (lesson 04);
# - renames `label` or `label_ids` to `labels`, which is what Hugging Face's models take;
# - drops strings, such as our `text`;
# - takes the labels' dtype from the first sample. Write `4.0` and the half survives.
#
# Sample 0 also decides which fields exist. And this collator does not pad.


# %%
def outcome(collate, samples):
    """The shape of each field of the batch, or the error."""
    try:
        batch = collate(samples)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return {key: list(value.shape) for key, value in batch.items() if value is not None}


plain, weighted = {"input_ids": [5, 8, 3]}, {"input_ids": [7, 9, 6], "weight": 0.5}

print("weight in the first only: ", outcome(default_data_collator, [weighted, plain]))
print("weight in the second only:", outcome(default_data_collator, [plain, weighted]))
print("rows of two lengths:      ", outcome(default_data_collator, [plain, {"input_ids": [7]}]))

# %% [markdown]
# ## 2. What a collator takes (15 minutes)
#
# A **tokenizer** turns text into ids. This one is built like BERT's, so it adds two **special
# tokens**, which stand for no text: `[CLS]` at the start and `[SEP]` at the end. Hugging Face calls
# a tokenized sample a **feature**.

# %%
tokenizer = data.english_tokenizer()
feature = tokenizer("It was late.")

print(dict(feature))
print(tokenizer.convert_ids_to_tokens(feature["input_ids"]))

# %% [markdown]
# A collator wants **a list of features**. Give the tokenizer a list of texts, though, and you get
# the opposite: one mapping, with a column for each field. So does slicing a Hugging Face data set,
# as in `dataset[:2]`. Here are both layouts, given to the four collators that we will use most. The
# columns come twice: as a plain dict, and just as the tokenizer returns them.

# %% tags=["nbval-ignore-output"]
texts = ["It was late.", "It was dark."]
layouts = {
    "a list of features": [tokenizer(text) for text in texts],
    "a dict of columns": dict(tokenizer(texts)),
    "tokenizer(texts)": tokenizer(texts),
}
collators = {
    "default": default_data_collator,
    "padding": DataCollatorWithPadding(tokenizer),
    "tokens": DataCollatorForTokenClassification(tokenizer),
    "seq2seq": DataCollatorForSeq2Seq(tokenizer),
}
for layout, given in layouts.items():
    print(layout)
    for name, collator in collators.items():
        result = outcome(collator, given)
        print(f"    {name:8}", "works" if isinstance(result, dict) else result)
        assert isinstance(result, dict) == (layout == "a list of features" or name == "padding")

assert outcome(default_data_collator, layouts["a dict of columns"]) == "KeyError: 0"
assert outcome(default_data_collator, layouts["tokenizer(texts)"]).startswith("TypeError: vars()")
assert "tokenizers.Encoding" in outcome(collators["tokens"], layouts["tokenizer(texts)"])

# %% [markdown]
# Columns work with one collator, by luck. If you meet `KeyError: 0`, a collator has looked for
# sample 0 in a dict of columns. A `TypeError` about `vars()` or a `tokenizers.Encoding` is the same
# mistake, made with the tokenizer's own result.
#
# The tokenizer is also the place to shorten a long text. It knows that the last token is special,
# and a slice does not.

# %%
long_text = "The ship had not yet come round the point."
cuts = {
    "sliced": [tokenizer(long_text)["input_ids"][:6]],
    "truncated": [tokenizer(long_text, truncation=True, max_length=6)["input_ids"]],
}
show_batch(cuts, tokens=dict.fromkeys(cuts, tokenizer))

# %% [markdown]
# ### Exercise: `text-features`
#
# Turn a list of `texts` and a list of int `labels` into a list of features, in the same order. Each
# is a dict with three keys: the tokenizer's `input_ids` and `attention_mask`, as lists, and
# `label`. A feature has at most `max_length` ids, counting `[CLS]` and `[SEP]`, and keeps both. Do
# not pad: that is the collator's job.
#
# ```python
# # The rows read "[CLS] it was [SEP]" and "[CLS] no [SEP]".
# text_features(["It was late.", "No"], [2, 0], tokenizer, max_length=4)
# # [{"input_ids": [2, 142, 150, 3], "attention_mask": [1, 1, 1, 1], "label": 2},
# #  {"input_ids": [2, 232, 3], "attention_mask": [1, 1, 1], "label": 0}]
# ```
#
# If you are stuck, run `hint("text-features")` in a new cell, up to three times.
# `solution("text-features")` shows a worked answer.


# %% exercise="text-features"
def text_features(texts, labels, tokenizer, max_length):
    # BEGIN ANSWER
    return [
        {**tokenizer(text, truncation=True, max_length=max_length), "label": label}
        for text, label in zip(texts, labels)
    ]
    # END ANSWER


# %% [markdown]
# ## 3. `DataCollatorWithPadding` (20 minutes)
#
# This is the collator for one label a text. It asks the tokenizer for the pad id and the side, and
# pads to the longest row of each batch, which is called **dynamic padding**. Here it is on the
# sentences of lesson 06, made into features by your function if it passes, and by the worked one
# until then.

# %%
sentences = data.author_sentences()
make_features = yours_or_worked("text-features", text_features)
authored = make_features(sentences.texts[:256], sentences.labels[:256], tokenizer, 128)

brief = [feature for feature in authored if len(feature["input_ids"]) <= 11]
batch = next(iter(DataLoader(brief, batch_size=3, collate_fn=collators["padding"])))
show_batch(batch, tokens={"input_ids": tokenizer, "labels": sentences.classes})

# %% [markdown]
# That batch looks like a dict, but it is a `BatchEncoding`, which has extras such as `.to(device)`.
# The default collator gives a real dict. Code that must take either should test for `Mapping`.

# %%
for made in (batch, default_data_collator(reviews)):
    is_dict, is_mapping = isinstance(made, dict), isinstance(made, Mapping)
    print(f"{type(made).__name__:13}  dict: {is_dict!s:5}  Mapping: {is_mapping}")

# %% [markdown]
# Three options set the width: `padding`, `max_length` and `pad_to_multiple_of`.

# %%
ragged = [{"input_ids": [5, 8, 3]}, {"input_ids": [7, 9, 6, 4, 3]}]
predict("collator-max-length")

# %% tags=["nbval-ignore-output"]
settings = [
    dict(padding=True),  # the default; "longest" means the same
    dict(padding=True, pad_to_multiple_of=8),
    dict(padding=True, max_length=4),
    dict(padding="max_length", max_length=7),
    dict(padding="max_length", max_length=4),
    dict(padding=False),
]
results = []
for options in settings:
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = outcome(DataCollatorWithPadding(tokenizer, **options), ragged)
    results.append(result["input_ids"] if isinstance(result, dict) else result)
    print(f"{options}\n    {results[-1]}")
    for warning in caught:
        print(f"    {warning.category.__name__}: {warning.message}")

assert results[:4] == [[2, 5], [2, 8], [2, 5], [2, 7]]
assert all(result.startswith("ValueError: Unable to create tensor") for result in results[4:])

# %% [markdown]
# **This collator never truncates.** With `padding=True` it ignores `max_length`. With
# `padding="max_length"` it pads the short rows and leaves the long ones alone, which raises only if
# the result is ragged, as `padding=False` does. If all rows are too long by the same amount, they
# go straight through:

# %%
outcome(DataCollatorWithPadding(tokenizer, padding="max_length", max_length=4), ragged[1:] * 2)

# %% [markdown]
# A fourth option, `return_tensors`, is `"pt"` for torch or `"np"` for NumPy. Older tutorials also
# use `"tf"`, which is gone. The work is done by `tokenizer.pad`, and if you call that yourself,
# note that it gives lists unless you ask.

# %% tags=["nbval-ignore-output"]
print("tokenizer.pad:", type(tokenizer.pad(ragged)["input_ids"]).__name__)
assert isinstance(tokenizer.pad(ragged)["input_ids"], list)

for kind in ("pt", "np"):
    ids = DataCollatorWithPadding(tokenizer, return_tensors=kind)(ragged)["input_ids"]
    print(f"{kind!r:14}", type(ids).__name__)

result = outcome(DataCollatorWithPadding(tokenizer, return_tensors="tf"), ragged)
print(f"{'tf'!r:14}", result)
assert result.startswith("ValueError: tf is not a valid TensorType")

# %% [markdown]
# ### Exercise: `padding-collator`
#
# Widths that are a multiple of 8 can suit a GPU better, and leave fewer distinct shapes to compile.
# Given a tokenizer, return a collator that pads each batch to the smallest multiple of 8 that holds
# its longest row. It must use that tokenizer's pad id and side, and never cut a row.
#
# Your collator will get features with `input_ids`, an int `label` and perhaps an `attention_mask`.
# It returns int64 tensors: `input_ids` and `attention_mask` `[B, T]`, with 1 at real tokens, and
# `labels` `[B]`. Use the library.
#
# ```python
# padding_collator(tokenizer)([{"input_ids": [2, 7, 3], "label": 1}])
# # {"input_ids":      [[2, 7, 3, 0, 0, 0, 0, 0]],
# #  "attention_mask": [[1, 1, 1, 0, 0, 0, 0, 0]],
# #  "labels": [1]}
# ```


# %% exercise="padding-collator"
def padding_collator(tokenizer):
    # BEGIN ANSWER
    return DataCollatorWithPadding(tokenizer, pad_to_multiple_of=8)
    # END ANSWER


# %%
in_eights = yours_or_worked("padding-collator", padding_collator)(tokenizer)

for name, collator in {"longest": collators["padding"], "in eights": in_eights}.items():
    loader = DataLoader(authored, batch_size=32, collate_fn=collator)
    print(f"{name:9}  widths:", [batch["input_ids"].shape[1] for batch in loader])

# %% [markdown]
# ## 4. A label for every token (25 minutes)
#
# A **tagger** labels each word, a task that Hugging Face calls **token classification**. In these
# questions about the weather, the tags mark places, times and kinds of weather. Tag 0 is for all
# the other words.
#
# The tokenizer may split a word into pieces, and starts the later ones with `##`. We give the tag
# to the first piece. The other pieces and the special tokens get -100, so that the loss skips them
# (lesson 06).

# %%
queries = data.weather_queries()


def tagged_feature(words, tags):
    ids, labels = [], []
    for word, tag in zip(words, tags):
        pieces = data.encode(word)
        ids += pieces
        labels += [tag] + [-100] * (len(pieces) - 1)
    return {
        "input_ids": [tokenizer.cls_token_id, *ids, tokenizer.sep_token_id],
        "labels": [-100, *labels, -100],
    }


tagged = [tagged_feature(words, tags) for words, tags in zip(queries.words, queries.tags)]
three_tagged = [tagged[77], tagged[227], tagged[86]]
three_tagged[0]

# %% [markdown]
# Now the labels are ragged too, and `DataCollatorWithPadding` pads only the fields that a tokenizer
# makes. Its error is worth knowing, because quite different faults all end in it.

# %% tags=["nbval-ignore-output"]
faults = {
    "ragged labels": three_tagged,
    "text left in": reviews,
    "label is a string": [{"input_ids": [5, 8, 3], "label": "Austen"}],
}
for fault, given in faults.items():
    result = outcome(DataCollatorWithPadding(tokenizer, padding=True), given)
    print(f"{fault}\n    {result}")
    assert "activate truncation and/or padding" in result

# %% [markdown]
# Padding is already on, so that advice mends none of them. The useful part is the name of the
# field, in backticks near the end. Text must be taken out, and a string label must become an id.
# Ragged labels need a collator that pads them, which you can write.
#
# ### Exercise: `token-collate`
#
# Each feature is a dict of two lists of the same length, `input_ids` and `labels`. Return a dict of
# three int64 tensors `[B, T]`, in the given order and padded on the right to the longest row:
#
# | Key | At real tokens | At padding |
# |---|---|---|
# | `input_ids` | the ids | `pad_id` |
# | `attention_mask` | 1 | 0 |
# | `labels` | the labels | -100 |
#
# A real token may equal `pad_id`, and may already be labelled -100. Leave the features unchanged.
# Write this one yourself, without Hugging Face's collators, `tokenizer.pad` or `course_lib`'s
# padding. `pad_sequence` is allowed.
#
# ```python
# token_collate([{"input_ids": [101, 234, 456, 102], "labels": [0, 1, 1, 0]},
#                {"input_ids": [101, 789, 102], "labels": [0, 2, 0]}], pad_id=0)
# # {"input_ids": [[101, 234, 456, 102], [101, 789, 102, 0]],
# #  "attention_mask": [[1, 1, 1, 1], [1, 1, 1, 0]],
# #  "labels": [[0, 1, 1, 0], [0, 2, 0, -100]]}
# ```


# %% exercise="token-collate"
def token_collate(features, pad_id):
    # BEGIN ANSWER
    ids = [torch.tensor(feature["input_ids"]) for feature in features]
    labels = [torch.tensor(feature["labels"]) for feature in features]
    ones = [torch.ones_like(row) for row in ids]
    return {
        "input_ids": pad_sequence(ids, batch_first=True, padding_value=pad_id),
        "attention_mask": pad_sequence(ones, batch_first=True),
        "labels": pad_sequence(labels, batch_first=True, padding_value=-100),
    }
    # END ANSWER


# %% [markdown]
# You have written `DataCollatorForTokenClassification`. The two agree on all 301 questions.


# %%
def same_batch(ours, theirs):
    torch.testing.assert_close(dict(ours), dict(theirs), rtol=0, atol=0)  # keys and dtypes too
    return True


by_hand = yours_or_worked("token-collate", token_collate)
assert same_batch(by_hand(tagged, tokenizer.pad_token_id), collators["tokens"](tagged))

show_batch(collators["tokens"](three_tagged), tokens=tokenizer)

# %% [markdown]
# Look at the first row. `##is`, the second piece of "paris", has a 1 in the mask and no label. The
# model reads it, but is not scored on it. So neither field can be made from the other.
#
# The library's collator trusts your labels. If there are too few, say one for each word, it fills
# the gap with -100 and every later tag sits on the wrong token. If they are floats, it cuts them to
# ints, and so does the seq2seq collator that we meet below.

# %%
too_few = [{"input_ids": [5, 8, 3, 9], "labels": [1, 2]}]
scores = [{"input_ids": [5, 8, 3, 9], "labels": [0.9, 0.2, 1.5, 0.7]}]

print("too few:        ", collators["tokens"](too_few)["labels"].tolist())
print("floats:         ", collators["tokens"](scores)["labels"].tolist())
print("floats, seq2seq:", collators["seq2seq"](scores)["labels"].tolist())

# %% [markdown]
# **A good place to stop.** You can batch one label a text, and one label a token. The rest trains
# with `Trainer`, and covers translation, masked language modelling and collators of your own.
#
# ## 5. `Trainer`, and what -100 is worth (15 minutes)
#
# Many hand-written collators pad the tags with 0, as they do the ids. But 0 is a real tag. We can
# make that mistake on purpose, with `label_pad_token_id`.

# %%
pads_with_zero = DataCollatorForTokenClassification(tokenizer, label_pad_token_id=0)
show_batch(pads_with_zero(three_tagged), tokens=tokenizer)

# %%
predict("tags-padded-with-zero")

# %% [markdown]
# To find out, we train a real BERT, though a tiny one: a single layer, with random weights. It is
# scored twice on 61 held-out questions. The *reported* accuracy counts every label that is not
# -100, as such code usually does. The *true* accuracy counts the real words only.

# %%
from transformers import BertConfig, BertForTokenClassification
from transformers import PrinterCallback, Trainer, TrainingArguments

config = BertConfig(
    vocab_size=len(tokenizer),
    num_labels=len(queries.classes),
    hidden_size=32,
    intermediate_size=64,
    num_hidden_layers=1,
    num_attention_heads=2,
    attention_probs_dropout_prob=0.0,
)
training, held_out = tagged[:240], tagged[240:]
is_word = collators["tokens"](held_out)["labels"].numpy() != -100


def accuracies(prediction):
    correct = prediction.predictions.argmax(axis=-1) == prediction.label_ids
    counted = prediction.label_ids != -100
    return {"reported": correct[counted].mean(), "true": correct[is_word].mean()}


# %% [markdown]
# `Trainer` is Hugging Face's training loop. It builds the `DataLoader` with your `data_collator` as
# the `collate_fn`, moves each batch to the device, and calls `model(**batch)`. That is why the keys
# matter: they are the names of the model's arguments. Given `labels`, the model returns its loss.


# %%
def train(collator):
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            output_dir=folder,
            num_train_epochs=5,
            learning_rate=5e-3,
            lr_scheduler_type="constant",
            per_device_train_batch_size=32,
            per_device_eval_batch_size=len(held_out),  # one batch, so that is_word fits it
            eval_strategy="epoch",
            use_cpu=device.type == "cpu",  # otherwise Trainer finds the GPU itself
            dataloader_pin_memory=device.type == "cuda",
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        arguments._n_gpu = min(arguments.n_gpu, 1)  # several GPUs would multiply the batch size
        trainer = Trainer(
            BertForTokenClassification(config),
            arguments,
            data_collator=collator,
            train_dataset=training,
            eval_dataset=held_out,
            compute_metrics=accuracies,
        )
        trainer.remove_callback(PrinterCallback)  # we plot the log instead
        trainer.train()
    assert trainer.model.device.type == device.type
    epochs = [entry for entry in trainer.state.log_history if "eval_loss" in entry]
    return {key: [epoch[f"eval_{key}"] for epoch in epochs] for key in ("reported", "true", "loss")}


# %% tags=["nbval-ignore-output"]
proper, buggy = train(collators["tokens"]), train(pads_with_zero)

plot_curves(
    {
        "-100: reported and true": proper["true"],
        "0: reported": buggy["reported"],
        "0: true": buggy["true"],
    },
    title="Tags padded with -100, and with 0",
    xlabel="epoch",
    ylabel="held-out accuracy",
)
for name, run in {"-100": proper, "0": buggy}.items():
    reported, true, loss = (values[-1] for values in run.values())
    print(f"padded with {name:>4}: reported {reported:.0%}, true {true:.0%}, loss {loss:.2f}")

assert proper["reported"] == proper["true"]
assert buggy["true"][0] < proper["true"][0] - 0.03
assert abs(buggy["true"][-1] - proper["true"][-1]) < 0.06
assert buggy["reported"][-1] > buggy["true"][-1] + 0.03 and buggy["loss"][-1] < proper["loss"][-1]

# %% [markdown]
# The damage to the model is small. It starts more slowly, and then it catches up, because "padding
# gets tag 0" is an easy rule to learn.
#
# The damage is to your numbers. Each padded position is a free right answer, so the buggy run
# reports a higher accuracy and a lower loss, with no better model behind them. Compare the two logs
# and you would keep the bug. And the more padding there is, the more free answers there are:

# %%
for size in (1, 8, len(held_out)):
    loader = DataLoader(held_out, batch_size=size, collate_fn=pads_with_zero)
    counted = sum((batch["labels"] != -100).sum().item() for batch in loader)
    print(f"batch size {size:2}: {1 - is_word.sum() / counted:.0%} of the labels are padding")

# %% [markdown]
# ## 6. Labels with a length of their own (15 minutes)
#
# In translation the labels are the ids of another sentence, the **target**, and its length has
# nothing to do with that of the **source**. Such tasks are called sequence to sequence, or seq2seq.
# Pass the target as `text_target`, and the tokenizer files its ids under `labels`. This tokenizer
# ends every text with `[EOS]`, for "end of sequence", which is how a model learns to stop.

# %%
translator = data.translation_tokenizer()
pairs = [(pair.english, pair.chinese) for pair in data.translation_pairs()[:128]]

source, target = pairs[19]
print(source, target)
dict(translator(source, text_target=target))

# %% [markdown]
# It is tempting to let the tokenizer pad as well. But it pads the labels as it pads any text, with
# the pad id, and that is the bug that we have just measured.

# %%
three_pairs = [pairs[19], pairs[55], pairs[83]]
sources, targets = map(list, zip(*three_pairs))

translator(sources, text_target=targets, padding=True, return_tensors="pt")["labels"]

# %% [markdown]
# `DataCollatorForSeq2Seq` pads the sources and the labels separately, each to its own longest row,
# and the labels with -100.
#
# ### Exercise: `seq2seq-batch`
#
# Given a list of `(source, target)` strings and a tokenizer, return a batch of three int64 tensors:
# the sources' `input_ids` and `attention_mask`, `[B, S]`, and the targets' ids as `labels`,
# `[B, T]`. `S` and `T` are the longest source and the longest target. Pad the sources with the
# tokenizer's pad id, and the labels with -100. Use the library if you like.
#
# The tokenizer pads on the right. Its pad token may be `[EOS]` itself, and the real `[EOS]` of each
# row must survive that.
#
# ```python
# # Each character of a target is one token, and [EOS] is 2.
# seq2seq_batch([("Yes.", "是的。"), ("I caught the flu.", "我感冒了。")], translator)["labels"]
# # [[917, 1232,  59,   2, -100, -100],
# #  [770,  758, 243, 110,   59,    2]]
# ```


# %% exercise="seq2seq-batch"
def seq2seq_batch(pairs, tokenizer):
    # BEGIN ANSWER
    features = [tokenizer(source, text_target=target) for source, target in pairs]
    return DataCollatorForSeq2Seq(tokenizer)(features)
    # END ANSWER


# %%
translation_batch = yours_or_worked("seq2seq-batch", seq2seq_batch)(three_pairs, translator)

show_batch(
    {key: translation_batch[key] for key in ("input_ids", "labels")},
    mask={"input_ids": translation_batch["attention_mask"]},
    tokens={"input_ids": translator, "labels": translator},
)

# %% [markdown]
# ## 7. Collators that do more than pad (35 minutes)
#
# BERT was trained by hiding some tokens and asking for them back, which is called **masked language
# modelling**. The samples have no labels at all: `DataCollatorForLanguageModeling` makes them. Most
# chosen tokens become `[MASK]`, and a few become a random token or stay as they are. Their true ids
# go into `labels`, and every other label is -100. It usually chooses 15%. We take more, so that
# there is something to see.

# %% tags=["nbval-ignore-output"]
hides_tokens = DataCollatorForLanguageModeling(tokenizer, mlm_probability=0.4)

torch.manual_seed(0)
masked = hides_tokens([tokenizer(long_text)] * 3)
show_batch(
    {key: masked[key] for key in ("input_ids", "labels")},
    tokens={"input_ids": tokenizer, "labels": tokenizer},
)

# %% [markdown]
# One sentence gave three different puzzles. A collator runs afresh for every batch, so the model
# gets new ones in each epoch. Since this collator makes the labels, it throws away any of yours:

# %%
hides_nothing = DataCollatorForLanguageModeling(tokenizer, mlm_probability=0.0)
hides_nothing([{"input_ids": [2, 8, 9, 3], "labels": [1, 1, 1, 1]}])["labels"]

# %% [markdown]
# To hide whole words, older tutorials use `DataCollatorForWholeWordMask`. That is now an option of
# this collator, `whole_word_mask=True`. Language models get a lesson of their own in Part II.
#
# ### A collator is a small dataclass
#
# There is no magic in these classes. A **dataclass** writes its own `__init__` from the fields that
# you list, and `__call__` lets you call the object like a function. So the fields hold the
# settings, and `__call__` makes the batch. Often it hands most of the work to another collator.


# %%
@dataclass
class WithLengths:
    collator: Callable

    def __call__(self, features):
        batch = self.collator(features)
        return {**batch, "lengths": batch["attention_mask"].sum(dim=1)}


WithLengths(collators["padding"])(ragged)["lengths"]

# %% [markdown]
# ### Exercise: `keeping-collator`
#
# When you study a model's mistakes, you want each row's text or id beside its tensors. But one
# collator drops strings, and the others raise. Finish a wrapper that carries them round.
#
# `keep` is a tuple of keys that every feature has. Give `collator` the features without those keys.
# Return all that it returns, and for each kept key a plain list of the values, as they were and in
# order. Leave the features unchanged.
#
# ```python
# KeepingCollator(DataCollatorWithPadding(tokenizer), keep=("text",))(
#     [{"input_ids": [5], "text": "a"}, {"input_ids": [7, 4], "text": "b c"}])
# # {"input_ids": [[5, 0], [7, 4]], "attention_mask": [[1, 0], [1, 1]], "text": ["a", "b c"]}
# ```


# %% exercise="keeping-collator"
@dataclass
class KeepingCollator:
    collator: Callable
    keep: tuple[str, ...]

    def __call__(self, features):
        # BEGIN ANSWER
        kept = {key: [feature[key] for feature in features] for key in self.keep}
        rest = [
            {key: value for key, value in feature.items() if key not in self.keep}
            for feature in features
        ]
        return {**self.collator(rest), **kept}
        # END ANSWER


# %%
keeps_words = yours_or_worked("keeping-collator", KeepingCollator)(collators["tokens"], ("words",))
with_words = keeps_words([{**tagged[i], "words": queries.words[i]} for i in (77, 227)])

print(with_words["words"])
print(with_words["labels"])

# %% [markdown]
# This is for loops of your own, where you take the kept fields out before `model(**batch)`.
# `Trainer` by default removes the fields that the model does not take, before any collator sees
# them.
#
# ### Exercise (stretch): `token-dropout`
#
# To **augment** data is to change it a little, at random, so that a model cannot learn it by heart.
# Write a collator that hides some tokens behind `[UNK]`, the token for an unknown word.
#
# The features have `input_ids` and an int `label`. Return what `DataCollatorWithPadding(tokenizer)`
# would, except that each ordinary token becomes `tokenizer.unk_token_id` with probability `p`,
# independently of the others and afresh in every call. An ordinary token is one that is not in
# `tokenizer.all_special_ids`, a list that includes the pad id. Leave the features unchanged.
#
# You will need to combine bool masks, which the [warm-up](00a_warm_up.ipynb) covers. Any source of
# randomness will do. The check tests properties, with margins too wide for bad luck to fail you.
#
# ```python
# # [UNK] is 1.
# TokenDropout(tokenizer, p=1.0)([{"input_ids": [2, 7, 9, 3], "label": 0},
#                                 {"input_ids": [2, 8, 3], "label": 1}])
# # {"input_ids":      [[2, 1, 1, 3], [2, 1, 3, 0]],
# #  "attention_mask": [[1, 1, 1, 1], [1, 1, 1, 0]],
# #  "labels": [0, 1]}
# ```


# %% exercise="token-dropout"
@dataclass
class TokenDropout:
    tokenizer: PreTrainedTokenizerBase
    p: float

    def __call__(self, features):
        # BEGIN ANSWER
        batch = DataCollatorWithPadding(self.tokenizer)(features)
        ids = batch["input_ids"]
        special = torch.isin(ids, torch.tensor(self.tokenizer.all_special_ids))
        dropped = (torch.rand(ids.shape) < self.p) & ~special
        batch["input_ids"] = ids.masked_fill(dropped, self.tokenizer.unk_token_id)
        return batch
        # END ANSWER


# %% tags=["nbval-ignore-output"]
drops_tokens = yours_or_worked("token-dropout", TokenDropout)(tokenizer, 0.3)

epochs = {f"epoch {number}": drops_tokens(brief[:2])["input_ids"] for number in (1, 2)}
real = collators["padding"](brief[:2])["attention_mask"]
show_batch(epochs, mask=real, tokens=dict.fromkeys(epochs, tokenizer))

# %% [markdown]
# Augment the training batches only. `Trainer` has one `data_collator` for both training and
# evaluation, so with this one your held-out scores would be taken on damaged text.
#
# ## Which collator?
#
# Look at the labels.
#
# | Each sample has | Choose | What happens to the labels |
# |---|---|---|
# | the same length as every other | `default_data_collator` | stacked, in the first one's dtype |
# | one label | `DataCollatorWithPadding` | stacked, never padded |
# | a label for each token | `DataCollatorForTokenClassification` | padded to the inputs' width |
# | a target sequence | `DataCollatorForSeq2Seq` | padded to their own width |
# | text alone, for a language model | `DataCollatorForLanguageModeling` | made from the inputs |
# | extra fields, or a need for randomness | a dataclass round one of these | as you decide |
#
# Try them on sentences of your own. Pad on the left: do the labels follow? Give `ForSeq2Seq` the
# line `I am here. => 我在这里。` with the English and Chinese tokenizer. And what does it take for
# `default_data_collator` not to fail?

# %%
explore("collators")

# %% [markdown]
# ## The version to use at work
#
# The three padding collators differ mainly in what they do with the labels, and the labels
# themselves show what is needed. `PadCollator.for_tokenizer` stacks a number and pads a list of
# ints, so it stands in for all three. Here it is against each, on real data and on either side.

# %%
translated = [translator(source, text_target=target) for source, target in pairs]
tasks = {
    DataCollatorWithPadding: (data.english_tokenizer, authored),
    DataCollatorForTokenClassification: (data.english_tokenizer, tagged),
    DataCollatorForSeq2Seq: (data.translation_tokenizer, translated),
}
for kind, (load_tokenizer, features) in tasks.items():
    for side, multiple in [("right", None), ("left", 8)]:
        its_tokenizer = load_tokenizer(padding_side=side)
        ours = course_lib.PadCollator.for_tokenizer(its_tokenizer, multiple_of=multiple)
        theirs = kind(its_tokenizer, pad_to_multiple_of=multiple)
        chunks = DataLoader(features, batch_size=32, collate_fn=list)
        assert all(same_batch(ours(chunk), theirs(chunk)) for chunk in chunks)
    print(f"equal to {kind.__name__} on {len(features)} samples")

# %% [markdown]
# Like them, it trusts you to give a tag for every token. But it loses less: the reviews from the
# start keep their text and their half star.

# %%
show_batch(course_lib.PadCollator.for_tokenizer(tokenizer)(reviews))

# %% [markdown]
# ## A bug hunt
#
# So far you have been told where each bug is. At work the code is someone else's, and all that you
# have is a symptom. A **bug hunt** is a notebook like that. The first is guided: it takes a
# classifier with a Hugging Face collator, and shows how to corner a fault by halving.
#
# Set `WRITE_HUNT` to `True` and run the cell. It writes the hunt beside this lesson, and links to
# it. Allow another 30 minutes, now or later.

# %%
WRITE_HUNT = False

if WRITE_HUNT:
    course_lib.hunt("guided-07")

# %% [markdown]
# ## Quiz

# %%
quiz("07")

# %% [markdown]
# ## Recap
#
# | To | Write |
# |---|---|
# | feed a collator | a list of features, not a dict of columns |
# | truncate | `tokenizer(text, truncation=True, max_length=n)`, before the collator |
# | choose a collator | by the labels: one a text, one a token, or a sequence of their own |
# | pad labels | with -100, never with 0 or the pad id |
# | keep float labels | floats in every sample, and not the token or seq2seq collator |
# | answer "Unable to create tensor" | look for text, string labels or ragged labels |
# | keep fields, or augment | a dataclass with `__call__`, round another collator |
#
# In the Hugging Face docs:
# [data collators](https://huggingface.co/docs/transformers/main_classes/data_collator),
# [padding and truncation](https://huggingface.co/docs/transformers/pad_truncation),
# [Trainer](https://huggingface.co/docs/transformers/main_classes/trainer).
#
# That completes Part I. You can follow a sample from a `Dataset` to a model, and say what each
# number in its batch is for.
#
# Next: [08 · Debugging a batch](08_debugging.ipynb), where batches go wrong, and you trace each
# fault to the sample, the collator or the loader.

# %% tags=["nbval-ignore-output"]
progress("07")

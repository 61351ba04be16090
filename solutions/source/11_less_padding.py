# %% [markdown]
# # 11 · Less padding
#
# A mask keeps padding out of the result, but not out of the bill. The model still computes every
# position, and then throws the padded ones away. On real text that is often most of the work.
#
# You will measure the waste, and then cut it in three ways: by grouping samples of similar length,
# by giving each batch a budget of tokens, and by packing several samples into one row. Each brings
# a silent bug of its own. The last exercise is a stretch. Allow about two and a quarter hours, with
# a place to stop after section 3.

# %% tags=["nbval-ignore-output"]
import tempfile
import time

import torch
import torch.nn.functional as F
import transformers
from torch import nn
from torch.utils.data import DataLoader
from transformers import BertConfig, BertModel, GPT2Config, GPT2LMHeadModel
from transformers import DataCollatorWithFlattening, Trainer, TrainingArguments

import course_lib
from course_lib import check, hint, judge, predict, progress, quiz, solution, yours_or_worked
from course_lib import data, explore, pick_device, plot_bars, plot_histogram, show_batch, to_device

transformers.logging.set_verbosity_error()  # its notices differ from version to version
torch.manual_seed(0)
device = pick_device()
print("device:", device)

# %% [markdown]
# ## One long sentence
#
# Here are our 3,000 sentences by three authors, and a batch of five of them. Each is padded only to
# the longest of its batch, as lesson 05 advised.

# %%
tokenizer = data.english_tokenizer()
sentences = data.author_sentences()
features = [
    {"input_ids": ids, "labels": label}
    for ids, label in zip(tokenizer(sentences.texts)["input_ids"], sentences.labels)
]
lengths = [len(feature["input_ids"]) for feature in features]
collator = course_lib.PadCollator.for_tokenizer(tokenizer)

five = collator([features[index] for index in (25, 63, lengths.index(60), 232, 287)])
show_batch(five["input_ids"], mask=five["attention_mask"], tokens=tokenizer, max_columns=12)

# %% [markdown]
# That was bad luck, picked on purpose. But text has a long tail: most sentences are short, and a
# few are very long. It takes only one of those to widen a whole batch.

# %%
plot_histogram(lengths, title="3,000 sentences", xlabel="length in tokens")
print(f"median {sorted(lengths)[len(lengths) // 2]}, longest {max(lengths)}")

# %% [markdown]
# ## 1. Measure the waste (10 minutes)
#
# You need no tensors for this. Write each batch as a list of indices into the data set. A list of
# such batches is what a `DataLoader` takes as its `batch_sampler`. A batch's **padded size** is its
# number of tokens, padding included: its rows times its longest length.
#
# ### Exercise: `padding-share`
#
# `lengths[i]` is the length of sample `i`, at least 1. `batches` is a list of lists of indices,
# which may differ in size. They may leave a sample out, or use it twice. Return the share of their
# total padded size that is padding, as a float from 0 to 1.
#
# ```python
# # The padded sizes are 6 and 4. Of those 10 tokens, 2 are padding.
# padding_share([1, 3, 2, 2], [[0, 1], [2, 3]])
# # 0.2
# ```


# %% exercise="padding-share"
def padding_share(lengths, batches):
    # BEGIN ANSWER
    real = sum(lengths[index] for batch in batches for index in batch)
    padded = sum(len(batch) * max(lengths[index] for index in batch) for batch in batches)
    return 1 - real / padded
    # END ANSWER


# %%
predict("padding-and-batch-size")

# %%
waste = yours_or_worked("padding-share", padding_share)


def shuffled(items, seed):
    generator = torch.Generator().manual_seed(seed)
    return [items[index] for index in torch.randperm(len(items), generator=generator)]


def cut(order, size):
    return [order[start : start + size] for start in range(0, len(order), size)]


everyone = range(len(lengths))
order = shuffled(everyone, seed=0)
plot_bars(
    {f"batches of {size}": waste(lengths, cut(order, size)) for size in (1, 4, 32, 256)},
    title="Shuffled, and padded batch by batch",
    xlabel="share of tokens that are padding",
    fmt="{:.0%}",
)
print(f"batches of 32: {waste(lengths, cut(order, 32)):.0%} padding")

# %% [markdown]
# The larger the batch, the surer it is to catch a long sentence. At 32, the model computes about
# three positions for each real token.
#
# ## 2. Group by length (40 minutes)
#
# Sort the whole data set by length, and nearly all the padding goes. But so does the shuffle: every
# epoch has the same batches, in the same order.
#
# The usual compromise is to shuffle, cut the order into large **pools**, and sort only within each
# pool. This is called **bucketing**, or grouping by length.
#
# ### Exercise: `pooled-batches`
#
# `order` is a list of indices, already shuffled. Cut it into pools of `pool_size` indices. Sort
# each pool by length, longest first, with equal lengths left in their given order. Cut each pool
# into batches of `batch_size`, and return all the batches as one list of lists, pool after pool.
# Keep a short last pool, and any short batch at the end of a pool. Leave the inputs unchanged.
#
# ```python
# pooled_batches([4, 0, 1, 2, 3], lengths=[9, 1, 8, 5, 2], batch_size=2, pool_size=4)
# # [[0, 2], [4, 1], [3]]
# ```


# %% exercise="pooled-batches"
def pooled_batches(order, lengths, batch_size, pool_size):
    # BEGIN ANSWER
    batches = []
    for start in range(0, len(order), pool_size):
        pool = sorted(order[start : start + pool_size], key=lambda index: -lengths[index])
        batches += [pool[i : i + batch_size] for i in range(0, len(pool), batch_size)]
    return batches
    # END ANSWER


# %% [markdown]
# The pool size is a dial. A larger pool wastes less, but the same samples end up together more
# often. We count how many of the pairs that share a batch in one epoch meet again in the next.

# %%
in_pools = yours_or_worked("pooled-batches", pooled_batches)


def pairs(batches):
    return {(one, other) for batch in batches for one in batch for other in batch if one != other}


for pool_size in (32, 128, 640, 3000):
    first, second = (in_pools(shuffled(everyone, seed), lengths, 32, pool_size) for seed in (0, 1))
    again = len(pairs(first) & pairs(second)) / len(pairs(first))
    print(f"pools of {pool_size:4}: {waste(lengths, first):3.0%} padding, {again:3.0%} meet again")

# %% [markdown]
# Pools of 20 batches take most of the gain and keep most of the variety. One step remains:
# shuffle the *batches*, so that training does not run from long to short in every pool.
#
# ### What it buys
#
# Does less padding save time, and does it cost accuracy? We train a tiny BERT to name the author.
# One short run can mislead, so we steady it in two usual ways: the classifier averages over the
# real tokens, as in lesson 06, and the learning rate falls to 0.


# %%
class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
        no_dropout = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
        config = BertConfig(vocab_size=len(tokenizer), num_hidden_layers=1, **sizes, **no_dropout)
        self.bert = BertModel(config, add_pooling_layer=False)
        self.head = nn.Linear(32, 3)

    def forward(self, input_ids, attention_mask):
        hidden = self.bert(input_ids, attention_mask=attention_mask).last_hidden_state
        return self.head(course_lib.masked_mean(hidden, attention_mask.bool()))


def train(batches, seed):
    torch.manual_seed(seed)
    model = Classifier().to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, total_iters=len(batches))
    for batch in DataLoader(features, batch_sampler=batches, collate_fn=collator):
        batch = to_device(batch, device)
        optimizer.zero_grad()
        logits = model(batch["input_ids"], batch["attention_mask"])
        F.cross_entropy(logits, batch["labels"]).backward()
        optimizer.step()
        schedule.step()
    return model.eval().cpu()  # the copy waits for a GPU to finish


held_out, truth = features[2400:], torch.tensor(sentences.labels[2400:])
in_order = cut(list(range(len(held_out))), 32)


@torch.no_grad()
def held_out_logits(model, batches):
    loader = DataLoader(held_out, batch_sampler=batches, collate_fn=collator)
    return [model(batch["input_ids"], batch["attention_mask"]) for batch in loader]


def accuracy(logits):
    return (torch.cat(logits).argmax(dim=1) == truth).float().mean().item()


# %% [markdown]
# We batch the same 2,400 sentences in three ways, and train for one epoch on each. Then we do it
# all twice more, with other seeds. That shows how far chance alone moves the accuracy. It also lets
# us keep the fastest of three times, the one least disturbed by other programs.


# %% tags=["nbval-ignore-output"]
def three_ways(seed):
    training = shuffled(range(2400), seed)
    return {
        "shuffled": cut(training, 32),
        "pooled": shuffled(in_pools(training, lengths, 32, 640), seed),
        "sorted": cut(sorted(training, key=lambda index: lengths[index]), 32),
    }


def padded_size(batch):
    return len(batch) * max(lengths[index] for index in batch)


tokens, seconds, scores = ({name: [] for name in three_ways(0)} for _ in range(3))
for seed in range(3):
    for name, batches in three_ways(seed).items():
        started = time.perf_counter()
        classifier = train(batches, seed)
        seconds[name].append(time.perf_counter() - started)
        tokens[name].append(sum(map(padded_size, batches)))
        scores[name].append(accuracy(held_out_logits(classifier, in_order)))

print("          padded tokens  seconds  accuracy by seed")
for name in scores:
    by_seed = "  ".join(f"{score:.0%}" for score in scores[name])
    print(f"{name:8}  {min(tokens[name]):13,}  {min(seconds[name]):7.2f}  {by_seed}")

fastest = {name: min(times) for name, times in seconds.items()}
plot_bars(fastest, title="One epoch of a tiny BERT", xlabel="seconds, best of 3", fmt="{:.2f}")
assert max(tokens["pooled"] + tokens["sorted"]) < 0.4 * min(tokens["shuffled"])
assert min(scores["pooled"] + scores["shuffled"]) > 0.8
assert abs(sum(scores["pooled"]) - sum(scores["shuffled"])) / 3 < 0.03

# %% [markdown]
# Grouping leaves the model less than 40% of the tokens to compute, on any machine. The seconds
# depend on yours, and seldom fall as far, because each step has a fixed cost that less padding
# cannot touch. On a GPU or many cores, a model this small is mostly fixed cost, and the bars may be
# nearly level. The larger the model, the closer the time follows the tokens.
#
# Pooled and shuffled batches both score over 80% with every seed, and their averages are within
# three points. So here pooling costs little or nothing. Compare several seeds on your own task too.
# One epoch cannot show what pools have over a full sort, which is new batches in the next.
#
# The batches really are different. Melville wrote a third of the sentences, but his are longer, so
# a grouped batch is a less fair sample of the data.

# %%
for name, batches in three_ways(0).items():
    melville = [sum(sentences.labels[i] == 1 for i in batch) / len(batch) for batch in batches]
    print(f"{name:8}  Melville's share of a batch: {min(melville):.0%} to {max(melville):.0%}")

# %% [markdown]
# ### In `Trainer`
#
# One argument turns grouping on. Older tutorials write `group_by_length=True`, and get this:

# %%
try:
    TrainingArguments(group_by_length=True)
except TypeError as error:
    print(f"TypeError: {error}")

# %% [markdown]
# In transformers 5, it is a value of `train_sampling_strategy`.


# %%
def trainer_batches(strategy):
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            output_dir=folder,
            train_sampling_strategy=strategy,
            per_device_train_batch_size=32,
            use_cpu=True,  # we only look at the batches
            report_to="none",
        )
        trainer = Trainer(classifier, arguments, data_collator=collator, train_dataset=features)
        return [batch["attention_mask"] for batch in trainer.get_train_dataloader()]


# %% tags=["nbval-ignore-output"]
shares = {}
for strategy in ("random", "group_by_length"):
    masks = trainer_batches(strategy)
    shares[strategy] = 1 - sum(lengths) / sum(mask.numel() for mask in masks)
    widths = [mask.shape[1] for mask in masks[:8]]
    print(f"{strategy:15}  {shares[strategy]:.0%} padding, first widths {widths}")

assert shares["group_by_length"] < shares["random"] / 2 and widths[0] == max(lengths)

# %% [markdown]
# It does not shuffle the batches, so the widths fall through each pool, and your loss curve may
# show the same saw-tooth. The longest sample comes first on purpose: if you are going to run out of
# memory, it is better to know at once.
#
# ### Sorting to predict
#
# When you only predict, variety does not matter, so sort everything. Here is the last classifier
# again, on the same sentences.

# %% tags=["nbval-ignore-output"]
by_length = cut(sorted(range(len(held_out)), key=lambda i: len(held_out[i]["input_ids"])), 32)
sorted_logits = held_out_logits(classifier, by_length)
unsorted_logits = held_out_logits(classifier, in_order)

as_given, scrambled = accuracy(unsorted_logits), accuracy(sorted_logits)
print(f"accuracy {as_given:.0%} in the given order, {scrambled:.0%} sorted")
assert scrambled < 0.45 and as_given > 0.7

# %% [markdown]
# That is no better than guessing. The predictions are fine, but row `i` is no longer sample `i`.
# With no labels to compare against, nothing would have told you.
#
# ### Exercise: `restore-order`
#
# `batches` is a list of lists of indices, with each index from 0 to `N - 1` once. `outputs` has a
# tensor for each batch, with a row for each of its samples. Return one tensor whose row `i` belongs
# to sample `i`, with the outputs' dtype and device. A row may be a single number, or have any fixed
# shape.
#
# ```python
# restore_order([torch.tensor([20, 0]), torch.tensor([10])], batches=[[2, 0], [1]])
# # [0, 10, 20]
# ```


# %% exercise="restore-order"
def restore_order(outputs, batches):
    # BEGIN ANSWER
    order = torch.tensor([index for batch in batches for index in batch])
    return torch.cat(outputs)[order.argsort()]
    # END ANSWER


# %%
restored = yours_or_worked("restore-order", restore_order)(sorted_logits, by_length)
unsorted = torch.cat(unsorted_logits)

print("same logits as without sorting:", torch.allclose(restored, unsorted, atol=1e-3))

# %% [markdown]
# ## 3. A budget of tokens (20 minutes)
#
# After grouping, one batch is 32 rows of 6 tokens and another is 32 rows of 170. You must choose
# the batch size so that the widest fits in memory, and then the others leave it mostly empty.
#
# A **token budget** limits the padded size and lets the number of rows vary: many short samples, or
# a few long ones. This is also called **dynamic batching**. Memory holds the padding too, so the
# budget must count it.
#
# ### Exercise: `token-batches`
#
# Go through the indices in `order`. Add each to the current batch if the batch's padded size, its
# rows times its longest length, would then be at most `max_tokens`. Otherwise start a new batch
# with it. Return the list of batches. A sample that is over the budget by itself gets a batch of
# its own. No batch may be empty, and `order` need not be sorted.
#
# ```python
# # The batch [0, 1, 2] would have a padded size of 3 * 5.
# token_batches([0, 1, 2, 3], lengths=[2, 2, 5, 1], max_tokens=10)
# # [[0, 1], [2, 3]]
# ```


# %% exercise="token-batches"
def token_batches(order, lengths, max_tokens):
    # BEGIN ANSWER
    batches = []
    for index in order:
        grown = [*batches[-1], index] if batches else None
        if grown and len(grown) * max(lengths[i] for i in grown) <= max_tokens:
            batches[-1] = grown
        else:
            batches.append([index])
    return batches
    # END ANSWER


# %%
pooled = in_pools(order, lengths, 32, 640)
pooled_order = [index for batch in pooled for index in batch]
budgeted = yours_or_worked("token-batches", token_batches)(pooled_order, lengths, 1200)

for name, batches in {"32 rows": pooled, "1,200 tokens": budgeted}.items():
    rows = [len(batch) for batch in batches]
    print(
        f"{name:12}  {len(batches)} batches of {min(rows)} to {max(rows)} rows, "
        f"{waste(lengths, batches):.0%} padding, largest {max(map(padded_size, batches)):,} tokens"
    )

# %% [markdown]
# About as many steps, and the largest batch is less than a quarter of the size. Attention grows
# with the square of the length, so leave some room for the long batches all the same.
#
# The rows now vary, which matters for a loss that is a mean over samples: a sample in a batch of 7
# counts for more than one in a batch of 100. The remedy is a weight, as in lesson 10: multiply
# each batch's loss by its number of rows, and divide by the average number of rows in a batch. For
# a loss over tokens, a budget makes the batches *more* alike.
#
# **A good place to stop.** You can measure padding, and cut most of it with a batch sampler. The
# rest removes nearly all of it, by packing. When you come back, first run the cells above.
#
# ## 4. Packing (20 minutes)
#
# The last step is to stop giving each sample a row. **Packing** lays several samples end to end in
# a row of fixed `width`. (It is not the `PackedSequence` of lesson 06.) Choosing who shares a row
# is the **bin packing** problem, and a simple rule called **first-fit decreasing** does well: put
# the big things in first.
#
# ### Exercise: `first-fit`
#
# Take the samples from longest to shortest, and equal lengths by index. Put each in the first row
# that still has room for it, or else in a new row at the end. A row holds `width` tokens, and no
# sample is longer than that. Return the rows as lists of indices, in the order they were put in.
#
# ```python
# first_fit([2, 5, 4, 3], width=7)
# # [[1, 0], [2, 3]]
# ```


# %% exercise="first-fit"
def first_fit(lengths, width):
    # BEGIN ANSWER
    rows, used = [], []
    for index in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        fits = (row for row, tokens in enumerate(used) if tokens + lengths[index] <= width)
        row = next(fits, len(rows))
        if row == len(rows):
            rows.append([])
            used.append(0)
        rows[row].append(index)
        used[row] += lengths[index]
    return rows
    # END ANSWER


# %% [markdown]
# Try it on the paragraphs of *Persuasion*, with the few that are too long cut into pieces.

# %%
WIDTH = 256
passages = [piece for text in data.persuasion() for piece in cut(data.encode(text), WIDTH)]
passage_lengths = [len(passage) for passage in passages]
packing = yours_or_worked("first-fit", first_fit)(passage_lengths, WIDTH)

for name, count in {"one to a row": len(passages), "first fit": len(packing)}.items():
    print(f"{name:12}  {count:4} rows, {1 - sum(passage_lengths) / (count * WIDTH):5.1%} padding")

# %% [markdown]
# Pretraining often takes a cruder way: join all the text, with EOS between documents, and cut it
# every `width` tokens. That wastes nothing, but it cuts samples in two, which will not do for a
# prompt and its answer.
#
# Here are the ways side by side, on our 3,000 sentences. The packed rows are made batch by batch,
# as a collator would make them. Which ways waste more as the batch grows, and which wastes less?
# What is left of bucketing when a pool is one batch?

# %%
explore("waste")

# %% [markdown]
# ## 5. Keeping packed samples apart (40 minutes)
#
# The rule from lesson 06 still stands: a sample's result must not depend on the rest of its batch.
# We test it on a real GPT-2, briefly trained on the novel so that it has something to lose.


# %%
torch.manual_seed(0)
dropouts = {"attn_pdrop": 0.0, "embd_pdrop": 0.0, "resid_pdrop": 0.0}
config = GPT2Config(vocab_size=len(tokenizer), n_embd=32, n_layer=1, n_head=2, **dropouts)
gpt2 = GPT2LMHeadModel(config).to(device)

pieces = tokenizer([piece + "." for text in data.persuasion() for piece in text.split(". ")])
short = [ids for ids in pieces["input_ids"] if len(ids) <= 20]
causal_collator = course_lib.CausalLMCollator(tokenizer)

optimizer = torch.optim.Adam(gpt2.parameters(), lr=0.005)
for rows in cut(shuffled(short[:-32], seed=0), 16):
    optimizer.zero_grad()
    gpt2(**to_device(causal_collator([{"input_ids": r} for r in rows]), device)).loss.backward()
    optimizer.step()
gpt2 = gpt2.eval().requires_grad_(False).cpu()

# %% [markdown]
# Three things can cross the boundary between two samples in a row:
#
# 1. **Positions.** The second sample would seem to start in the middle of a text.
# 2. **Labels.** The model shifts them, so the end of one sample would be asked for the start of
#    the next.
# 3. **Attention.** The second sample can read the first.
#
# ### Exercise: `packed-row`
#
# Given a list of samples, each a non-empty list of ids, return a dict of three int64 tensors of
# shape `[1, T]`. `input_ids` is the samples end to end. `position_ids` count from 0 in each sample.
# `labels` are the ids, unshifted, with -100 on each sample's first token. Leave the samples
# unchanged, and do not use a ready-made collator.
#
# ```python
# packed_row([[5, 6, 7], [8, 9]])
# # {"input_ids":    [[   5, 6, 7,    8, 9]],
# #  "position_ids": [[   0, 1, 2,    0, 1]],
# #  "labels":       [[-100, 6, 7, -100, 9]]}
# ```


# %% exercise="packed-row"
def packed_row(samples):
    # BEGIN ANSWER
    ids = torch.tensor([[token for sample in samples for token in sample]])
    positions = torch.tensor([[step for sample in samples for step in range(len(sample))]])
    labels = ids.masked_fill(positions == 0, -100)
    return {"input_ids": ids, "position_ids": positions, "labels": labels}
    # END ANSWER


# %%
pack = yours_or_worked("packed-row", packed_row)

tiny = pack(tokenizer(["Yes.", "No", "I went."])["input_ids"])
show_batch(tiny, tokens={"input_ids": tokenizer, "labels": tokenizer})

# %% [markdown]
# That leaves attention. A mask of shape `[B, T]` can only say that a token is hidden from everyone.
# We need one entry for each pair of query and key, `[B, T, T]`. It is called a **block-diagonal
# mask**, or block mask, because each sample makes a block on the diagonal.
#
# ### Exercise (stretch): `block-mask`
#
# Given int64 `position_ids` `[B, T]`, return a bool tensor `[B, T, T]` on the same device. Element
# `[b, q, k]` is True if query `q` may look at key `k`: they belong to the same sample, and `k` is
# not after `q`. Positions count up from 0 in each sample, and every row starts with a new one.
#
# ```python
# block_mask(torch.tensor([[0, 1, 0]]))
# # [[[ True, False, False],
# #   [ True,  True, False],
# #   [False, False,  True]]]
# ```


# %% exercise="block-mask"
def block_mask(position_ids):
    # BEGIN ANSWER
    sample = (position_ids == 0).cumsum(dim=1)  # which sample each token belongs to
    same_sample = sample[:, :, None] == sample[:, None, :]
    return same_sample.tril()
    # END ANSWER


# %%
make_blocks = yours_or_worked("block-mask", block_mask)

blocks = make_blocks(tiny["position_ids"])[0]
show_batch({"may look": blocks}, mask=blocks, max_rows=12)

# %% [markdown]
# Each row of the picture is a query. Compare it with the masks of a padded and a causal batch, in
# real models. Then take the mask away. One kind of batch, padded on one side, gets by without it.

# %%
explore("attention")

# %% [markdown]
# Hugging Face's models take a block mask with an axis for the heads, `[B, 1, T, T]`, and use it as
# it is. Some kinds of attention simply add it to the scores, so the safe choice is an **additive
# mask**: 0 to keep, and a huge negative number to hide.
#
# Now the test. We run 32 unseen sentences one by one, and then packed in one row, four ways.

# %%
predict("packing-needs")


# %% tags=["nbval-ignore-output"]
def additive(allowed):
    return torch.where(allowed[:, None], 0.0, torch.finfo(torch.float32).min)


unseen = short[-32:]
alone = torch.cat([gpt2(torch.tensor([ids])).logits for ids in unseen], dim=1)
loss_alone = gpt2(**causal_collator([{"input_ids": ids} for ids in unseen])).loss.item()

row = pack(unseen)
restarting = row["position_ids"]
running = torch.arange(restarting.shape[1])[None]
separate, shared = additive(make_blocks(restarting)), additive(make_blocks(running))
ways = {
    "neither": (running, shared),
    "positions only": (restarting, shared),
    "block mask only": (running, separate),
    "both": (restarting, separate),
}

gaps, losses = {}, {}
print(f"{'alone':15}  loss {loss_alone:.3f}")
for name, (positions, mask) in ways.items():
    output = gpt2(**{**row, "position_ids": positions}, attention_mask=mask)
    gaps[name], losses[name] = (output.logits - alone).abs().max().item(), output.loss.item()
    print(f"{name:15}  loss {losses[name]:.3f}")

plot_bars(gaps, title="Packed against alone", xlabel="largest change in a logit", fmt="{:.2f}")
assert gaps["both"] < 1e-3 and abs(losses["both"] - loss_alone) < 1e-3
assert all(gap > 0.1 for name, gap in gaps.items() if name != "both")

# %% [markdown]
# Only with both are the logits those of the samples alone, and then so is the loss. The other
# three raise nothing, and their losses look believable.
#
# ### `DataCollatorWithFlattening`
#
# This is Hugging Face's packing collator. It puts the whole batch into one row with no padding at
# all, exactly as you did.

# %%
flattened = DataCollatorWithFlattening()([{"input_ids": ids} for ids in unseen])

torch.testing.assert_close(flattened, row)
{key: list(value.shape) for key, value in flattened.items()}

# %% [markdown]
# There is no mask in it. It is meant for flash attention, a GPU routine that finds the boundaries
# from the positions and never computes the attention scores between samples. Without that, it is up
# to the model to notice. GPT-2 builds the block mask itself, but only if it is given no mask and
# keeps no **KV cache**, the store of past keys that speeds up generation. The cache is on by
# default. `Trainer` turns it off, but a loop of your own does not.

# %%
all_ones = torch.ones_like(flattened["input_ids"])
calls = {
    "as it comes": {},
    "use_cache=False": {"use_cache": False},
    "use_cache=False, mask of 1s": {"use_cache": False, "attention_mask": all_ones},
}
for name, options in calls.items():
    logits = gpt2(**flattened, **options).logits
    print(f"{name:27}  same as alone: {torch.allclose(logits, alone, atol=1e-3)}")

# %% [markdown]
# Such rules differ from model to model, so do not learn them by heart. Run this test once on your
# own model, with the settings that you train with.
#
# An explicit mask has a price too. It hides the attention scores between samples, but they are
# still computed, and their number grows with the square of the row's width.

# %%
for count in (2, 8, 32):
    allowed = make_blocks(pack(unseen[:count])["position_ids"])
    width, used = allowed.shape[1], allowed.float().mean()
    print(f"{count:2} samples, width {width:3}: {used:3.0%} of {allowed.numel():,} scores are used")

# %% [markdown]
# So without flash attention, pack into several rows of modest width, and not into one long one.
#
# ## The version to use at work
#
# `BucketBatchSampler` shuffles, sorts in pools, cuts by rows or by a budget, and shuffles the
# batches. Call `set_epoch` before each epoch, or every epoch has the same batches.

# %%
sampler = course_lib.BucketBatchSampler(lengths, max_tokens=1200, pool_batches=20)
loader = DataLoader(features, batch_sampler=sampler, collate_fn=collator)

for epoch in range(2):
    sampler.set_epoch(epoch)
    shapes = [tuple(batch["input_ids"].shape) for batch in loader]
    assert sum(rows for rows, _ in shapes) == len(features)
    assert max(rows * width for rows, width in shapes) <= 1200
    print(f"epoch {epoch}: {waste(lengths, list(sampler)):.0%} padding, first shapes {shapes[:4]}")

# %% [markdown]
# `PackingCollator` is sections 4 and 5 in one: first fit, positions, labels and an additive block
# mask. Each pad token is a sample of its own, with no label. A model takes that mask as it is, so
# tell the collator which model it is for: the mask needs its dtype, and any sliding window.

# %%
packed = course_lib.PackingCollator(tokenizer, width=64, model=gpt2)(unseen)

print({key: list(value.shape) for key, value in packed.items()})
print("same loss as alone:", abs(gpt2(**packed).loss.item() - loss_alone) < 1e-3)

# %% [markdown]
# ## Quiz

# %%
quiz("11")

# %% [markdown]
# ## Recap
#
# | To | Write |
# |---|---|
# | measure waste | 1 - real tokens / padded size, over the whole epoch |
# | train with less padding | shuffle, sort within pools, cut, shuffle the batches |
# | do so in `Trainer` | `train_sampling_strategy="group_by_length"` |
# | predict with less padding | sort everything, then restore the order |
# | keep memory level | a budget on rows times the longest length |
# | pack | positions that restart, -100 on each first token, and a block mask |
# | test packing | compare the logits with those of each sample alone |
#
# In the docs:
# [batch_sampler](https://docs.pytorch.org/docs/stable/data.html#automatic-batching-default),
# [TrainingArguments](https://huggingface.co/docs/transformers/main_classes/trainer#transformers.TrainingArguments),
# [DataCollatorWithFlattening](https://huggingface.co/docs/transformers/main_classes/data_collator#transformers.DataCollatorWithFlattening).
#
# [18 · Mixtures, long documents and resuming](18_mixtures_and_resuming.ipynb) takes bucketing to a
# stream, whose lengths you cannot know beforehand.
#
# Next: [12 · Images](12_images.ipynb), where samples are ragged in two directions at once.

# %% tags=["nbval-ignore-output"]
progress("11")

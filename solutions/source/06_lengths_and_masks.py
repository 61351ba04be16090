# %% [markdown]
# # 06 · `pad_sequence`, lengths and masks
#
# Padding makes a batch rectangular, but the model cannot tell your padding from your data. Unless
# you say which is which, a sentence gets a different answer depending on who it shares a batch
# with. This lesson has one rule: **padding must not change a result.**
#
# You will pad with torch's own function, turn lengths into a mask, and keep padding out of a mean,
# a loss, an LSTM and attention. This is the steepest lesson of Part I, so take it in two sittings.
# Allow about 90 minutes for sections 1 to 4, which are all that lesson 07 needs, and an hour for
# the rest, on LSTMs and attention. The last two exercises are a stretch.

# %% tags=["nbval-ignore-output"]
from functools import partial

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence
from torch.utils.data import DataLoader

import course_lib
from course_lib import check, hint, judge, predict, progress, quiz, solution, yours_or_worked
from course_lib import data, pick_device, plot_curves, show_batch, to_device

torch.manual_seed(0)
device = pick_device()
print("device:", device)

# %% [markdown]
# ## One sentence, two answers
#
# Here is a tiny sentence encoder. It looks up a vector for each token in an `nn.Embedding`, which
# the [warm-up](00a_warm_up.ipynb) introduces, and averages them. That is called **mean pooling**.
# We give it the same sentence twice: once alone, and once padded to fit beside a longer one.

# %%
vocabulary = data.vocabulary()
short = torch.tensor(data.encode("It was late."))
long = torch.tensor(data.encode("The ship had not yet come round the point."))
both = pad_sequence([short, long], batch_first=True)

show_batch(both, lengths=[len(short), len(long)], tokens=vocabulary)

# %%
torch.manual_seed(0)
embed = nn.Embedding(len(vocabulary), 4).requires_grad_(False)

alone = embed(short[None]).mean(dim=1)[0]
in_batch = embed(both).mean(dim=1)[0]

print("alone:     ", alone.round(decimals=2))
print("in a batch:", in_batch.round(decimals=2))
assert not torch.allclose(alone, in_batch)

# %% [markdown]
# Nothing raised, and both results have the right shape. But the second is mostly the vector for
# `[PAD]`. We will mend this, and then measure what it costs a real classifier.
#
# Throughout, `B` is the number of samples, `T` the number of steps after padding, and `D` the size
# of the vector at each step.
#
# ## 1. `pad_sequence` (20 minutes)
#
# In lesson 05 you padded by hand. torch has a function for it, which takes a list of tensors.

# %%
rows = [torch.tensor([5, 8]), torch.tensor([7, 0, 4, 9, 2]), torch.tensor([3, 6, 1, 8])]
predict("pad-sequence-shape")

# %%
pad_sequence(rows)

# %% [markdown]
# Each sample runs *down a column*. That `[T, B]` layout is the default of torch's recurrent layers.
# Most other code, and all of this course, wants `[B, T]`, so ask for it. You can also choose the
# padding value.

# %%
pad_sequence(rows, batch_first=True, padding_value=-1)

# %% [markdown]
# And you can choose the side. Right is usual. Left is for a model that generates text, which
# carries on from the last column and needs a real token there.

# %%
pad_sequence(rows, batch_first=True, padding_value=-1, padding_side="left")

# %% [markdown]
# What `pad_sequence` does not return is how long each row was. It is tempting to get that back by
# counting the ids that are not the pad id:

# %%
padded_rows = pad_sequence(rows, batch_first=True)

print("counted:", (padded_rows != 0).sum(dim=1).tolist())
print("true:   ", [len(row) for row in rows])

# %% [markdown]
# The middle row holds a real 0, and it was taken for padding. This is not far-fetched: 0 is a real
# tag in most tag sets, and GPT-2 is usually padded with its own end-of-text token. **Write the
# lengths down before you pad.**
#
# ### Exercise: `pad-collate`
#
# Write a collate function for `(ids, label)` samples, where `ids` is a 1-D int64 tensor and
# `label` an int. Return three int64 tensors, with the samples in their given order:
#
# | | Shape | Holds |
# |---|---|---|
# | `padded` | `[B, T]` | the ids, padded on the right with `pad_id` to the longest |
# | `lengths` | `[B]` | each row's length before padding |
# | `labels` | `[B]` | the labels |
#
# ```python
# pad_collate([(torch.tensor([5]), 1), (torch.tensor([7, 0, 4]), 0)], pad_id=9)
# # ([[5, 9, 9], [7, 0, 4]],  # padded
# #  [1, 3],                  # lengths
# #  [1, 0])                  # labels
# ```
#
# If you are stuck, run `hint("pad-collate")` in a new cell, up to three times.
# `solution("pad-collate")` shows a worked answer.


# %% exercise="pad-collate"
def pad_collate(samples, pad_id):
    # BEGIN ANSWER
    sequences, labels = zip(*samples)
    lengths = [len(sequence) for sequence in sequences]
    padded = pad_sequence(sequences, batch_first=True, padding_value=pad_id)
    return padded, torch.tensor(lengths), torch.tensor(labels)
    # END ANSWER


# %% [markdown]
# Now for real text: 3,000 sentences by Jane Austen, by Herman Melville, and from State of the
# Union addresses, each labelled with its source. A `DataLoader` passes only the samples to its
# collate function, so `partial` fixes `pad_id` beforehand.
#
# `yours_or_worked` gives your function if it passes, and the worked answer until then.

# %%
sentences = data.author_sentences()
samples = [
    (torch.tensor(data.encode(text)), label)
    for text, label in zip(sentences.texts, sentences.labels)
]
collate = partial(yours_or_worked("pad-collate", pad_collate), pad_id=0)

brief_samples = [sample for sample in samples if len(sample[0]) <= 10]
batch = next(iter(DataLoader(brief_samples, batch_size=4, collate_fn=collate)))
show_batch(
    batch,
    names=["padded", "lengths", "labels"],
    tokens={"padded": vocabulary, "labels": sentences.classes},
)

# %% [markdown]
# ## 2. From lengths to a mask (15 minutes)
#
# A **mask**, or padding mask, says the same as the lengths, in the shape of the batch: one bool for
# each position, True where the token is real. That shape lets it take part in arithmetic.
#
# Broadcasting builds one without a loop. Combine a row with a column, and torch tries every pair.
# Indexing with `None` adds an axis of size 1, which turns `[B]` into the column `[B, 1]`. The rest
# of this lesson leans on broadcasting, indexing and bool masks, so if this goes too fast, take the
# [warm-up](00a_warm_up.ipynb) first.

# %%
ones, tens = torch.arange(4), torch.tensor([10, 20, 30])

ones + tens[:, None]  # [4] with [3, 1] gives [3, 4]

# %% [markdown]
# ### Exercise: `length-mask`
#
# Given int64 `lengths` of shape `[B]`, return a bool tensor `[B, max_len]` that is True at the
# real tokens of right-padded rows. `max_len` may be more than the longest length.
#
# The mask must be on the same device as `lengths`. A new tensor starts on the CPU unless you give
# it a `device=`. The check tries this even if you have no GPU.
#
# ```python
# length_mask(torch.tensor([1, 3]), max_len=4)
# # [[True, False, False, False],
# #  [True,  True,  True, False]]
# ```


# %% exercise="length-mask"
def length_mask(lengths, max_len):
    # BEGIN ANSWER
    positions = torch.arange(max_len, device=lengths.device)
    return positions < lengths[:, None]
    # END ANSWER


# %%
make_mask = yours_or_worked("length-mask", length_mask)

row_lengths = torch.tensor([len(row) for row in rows])
row_mask = make_mask(row_lengths, padded_rows.shape[1])
show_batch({"padded": padded_rows, "mask": row_mask})

# %% [markdown]
# The real 0 in the middle row is kept, and the zeros that we added are not.
#
# ## 3. A mean that ignores padding (25 minutes)
#
# Back to the encoder from the start. A popular remedy is `padding_idx=0`, which keeps the vector
# for `[PAD]` at zero. Does it work?

# %%
zero_pad_embed = nn.Embedding(len(vocabulary), 4, padding_idx=0).requires_grad_(False)

ratio = zero_pad_embed(both).mean(dim=1)[0] / zero_pad_embed(short[None]).mean(dim=1)[0]
print(f"{len(short)} real tokens of {both.shape[1]}; in a batch / alone =", ratio)
assert torch.allclose(ratio, torch.tensor(len(short) / both.shape[1]))

# %% [markdown]
# Only by half. The padding is out of the sum, but it is still in the count, so the result shrinks
# with the width of the batch. And after one layer with a bias, the zeros are not zeros any more.
#
# ### Exercise: `masked-mean`
#
# Given float `x` of shape `[B, T, D]` and a bool `mask` `[B, T]`, True at real tokens, return the
# mean of each row's real steps, as `[B, D]`. The padding may be on either side, and may hold any
# finite values. Every row has at least one real token. Leave `x` unchanged.
#
# ```python
# x = torch.tensor([[[2., 4.], [6., 8.], [9., 9.]]])
# masked_mean(x, torch.tensor([[True, True, False]]))
# # [[4., 6.]]
# ```


# %% exercise="masked-mean"
def masked_mean(x, mask):
    # BEGIN ANSWER
    real = mask[:, :, None]  # [B, T, 1]
    return (x * real).sum(dim=1) / real.sum(dim=1)
    # END ANSWER


# %%
mean_of_real = yours_or_worked("masked-mean", masked_mean)

both_mask = make_mask(torch.tensor([len(short), len(long)]), both.shape[1])
mended = mean_of_real(embed(both), both_mask)[0]

print("alone:     ", alone.round(decimals=2))
print("in a batch:", mended.round(decimals=2))
assert torch.allclose(alone, mended, atol=1e-4)

# %% [markdown]
# ### What the mask is worth
#
# Put a linear layer on that encoder and it can guess who wrote a sentence. We train it twice, from
# the same weights and on the same batches. The only difference is the mean.


# %%
class AuthorClassifier(nn.Module):
    def __init__(self, use_mask):
        super().__init__()
        self.use_mask = use_mask
        self.embed = nn.Embedding(len(vocabulary), 32)
        self.head = nn.Linear(32, len(sentences.classes))

    def forward(self, padded, lengths):
        x = self.embed(padded)
        if self.use_mask:
            return self.head(mean_of_real(x, make_mask(lengths, padded.shape[1])))
        return self.head(x.mean(dim=1))


training, held_out = samples[:2400], samples[2400:]
truth = torch.tensor([label for _, label in held_out])


@torch.no_grad()
def guesses(model, batch_size):
    loader = DataLoader(held_out, batch_size=batch_size, collate_fn=collate)
    logits = [model(padded.to(device), lengths.to(device)) for padded, lengths, _ in loader]
    return torch.cat(logits).argmax(dim=1).cpu()


# %% [markdown]
# The loop is the usual one. `to_device` moves every tensor of a batch, and after each epoch we
# score the model on 600 sentences that it has not seen.


# %% tags=["nbval-ignore-output"]
def train(use_mask, epochs=6):
    torch.manual_seed(0)
    model = AuthorClassifier(use_mask).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    accuracies = []
    for _ in range(epochs):
        for batch in DataLoader(training, batch_size=64, shuffle=True, collate_fn=collate):
            padded, lengths, labels = to_device(batch, device)
            optimizer.zero_grad()
            F.cross_entropy(model(padded, lengths), labels).backward()
            optimizer.step()
        accuracies.append((guesses(model, 64) == truth).float().mean().item())
    return model, accuracies


masked_model, with_mask = train(use_mask=True)
plain_model, without_mask = train(use_mask=False)

plot_curves(
    {"with the mask": with_mask, "without": without_mask},
    title="Who wrote this sentence?",
    xlabel="epoch",
    ylabel="held-out accuracy",
)
print(f"after 1 epoch:  {with_mask[0]:.0%} with the mask, {without_mask[0]:.0%} without")
print(f"after 6 epochs: {with_mask[-1]:.0%} with the mask, {without_mask[-1]:.0%} without")
assert with_mask[0] > without_mask[0] + 0.1
assert 0.75 < without_mask[-1] < with_mask[-1] + 0.02

# %% [markdown]
# Without the mask the model learns much more slowly, but in the end the gap is small. Seen by
# itself, the lower curve looks healthy. That is how this bug survives.
#
# Accuracy also hides a second cost. Ask each model about the same sentences again, this time one
# by one, as a web service would.

# %% tags=["nbval-ignore-output"]
changed_with = (guesses(masked_model, 1) != guesses(masked_model, 64)).sum().item()
changed_without = (guesses(plain_model, 1) != guesses(plain_model, 64)).sum().item()

print(f"answers that depend on the batch size, out of {len(held_out)}:")
print(f"{changed_with} with the mask, {changed_without} without")
assert changed_with == 0 < changed_without

# %% [markdown]
# This is the test to remember: **run a sample alone, then in a padded batch, and compare.** It
# needs no labels and no training.
#
# ## 4. A loss that ignores padding (20 minutes)
#
# A tagger or a language model predicts something at every step. Its targets are padded too, and
# each padded target is one more thing that it is trained to predict. How much of a batch is that?

# %%
lengths_by_batch = [batch[1] for batch in DataLoader(samples, batch_size=64, collate_fn=collate)]
padded_size = sum(len(lengths) * lengths.max() for lengths in lengths_by_batch)
real_tokens = sum(lengths.sum() for lengths in lengths_by_batch)

print(f"{1 - real_tokens / padded_size:.0%} of all positions are padding")

# %% [markdown]
# So most of an unmasked loss would be about padding. `F.cross_entropy` takes logits `[N, C]`, one
# score for each of `C` classes, and targets `[N]`. It has a way out built in: a target of **-100**,
# its default `ignore_index`, is left out of both the sum and the count.

# %%
three_logits = torch.tensor([[2.0, 0.0], [0.0, 1.0], [0.0, 9.0]])

print("first two only:", F.cross_entropy(three_logits[:2], torch.tensor([0, 1])))
print("third is 0:    ", F.cross_entropy(three_logits, torch.tensor([0, 1, 0])))
print("third is -100: ", F.cross_entropy(three_logits, torch.tensor([0, 1, -100])))

# %% [markdown]
# The other way is to drop the padding first. Indexing with a mask keeps the elements where it is
# True, and merges the batch and time axes into one.

# %%
padded_rows[row_mask]

# %% [markdown]
# ### Exercise: `masked-loss`
#
# Given float `logits` `[B, T, C]`, int64 `targets` `[B, T]` and a bool `mask` `[B, T]`, True at
# real tokens, return the cross-entropy averaged over all real tokens of the batch. Return it as a
# 0-d tensor that keeps its gradient. The targets under the padding are valid class ids, so only
# the mask tells you what to skip. Leave the inputs unchanged.
#
# ```python
# logits = torch.tensor([[[2., 0.], [0., 1.], [0., 9.]]])
# masked_loss(logits, torch.tensor([[0, 1, 0]]), torch.tensor([[True, True, False]]))
# # 0.2201
# ```


# %% exercise="masked-loss"
def masked_loss(logits, targets, mask):
    # BEGIN ANSWER
    return F.cross_entropy(logits[mask], targets[mask])
    # END ANSWER


# %% [markdown]
# Hugging Face models take the first way. Their batches carry the mask twice: as `attention_mask`
# for the model, and as -100 in `labels` for the loss. Both ways give the same number.

# %%
row_logits = torch.randn(3, 5, 10)
row_labels = padded_rows.masked_fill(~row_mask, -100)  # ~ flips the mask

loss_by_mask = yours_or_worked("masked-loss", masked_loss)(row_logits, padded_rows, row_mask)
loss_by_label = F.cross_entropy(row_logits.flatten(0, 1), row_labels.flatten())
assert torch.allclose(loss_by_mask, loss_by_label, atol=1e-3)

show_batch({"input_ids": padded_rows, "attention_mask": row_mask.long(), "labels": row_labels})

# %% [markdown]
# **A good place to stop.** You can pad, make a mask, and keep padding out of a mean and a loss.
# That is enough to go on to [lesson 07](07_hugging_face_collators.ipynb), where the library's
# models deal with the mask. Come back for the rest when you need it:
#
# - Section 5, to take one vector from each row's last real token, in an LSTM or a model like GPT.
# - Section 6, to pass a mask to torch's attention layers, and before lesson 11 builds one.
# - Section 7, only for recurrent layers such as a bidirectional LSTM.
#
# ## 5. Where a row really ends (15 minutes)
#
# An LSTM reads a row from left to right and gives an output at each step. The output at the last
# step sums up the sentence, so many tutorials take `outputs[:, -1]`. Watch one number of the
# output as the LSTM reads our short sentence and then its padding.

# %%
forward_lstm = nn.LSTM(4, 6, batch_first=True).requires_grad_(False)
steps, _ = forward_lstm(embed(both))  # [B, T, 6]

plot_curves(
    {"short sentence": steps[0, :, 0].tolist()},
    x=range(both.shape[1]),
    title=f"The sentence ends at position {len(short) - 1}, but the LSTM goes on",
    xlabel="position",
    ylabel="first output value",
)
assert not torch.allclose(steps[0, -1], steps[0, len(short) - 1], atol=0.01)

# %% [markdown]
# We need a different position from each row. Index with two tensors, and torch pairs them up:

# %%
padded_rows[torch.tensor([0, 1, 2]), torch.tensor([0, 3, 2])]  # at (0, 0), (1, 3) and (2, 2)

# %% [markdown]
# ### Exercise: `last-state`
#
# Given right-padded `outputs` `[B, T, D]` and int64 `lengths` `[B]`, return each row's last real
# step, as `[B, D]`. Every length is at least 1, and both inputs are on the same device.
#
# ```python
# outputs = torch.tensor([[[1., 2.], [3., 4.], [9., 9.]]])
# last_state(outputs, torch.tensor([2]))
# # [[3., 4.]]
# ```


# %% exercise="last-state"
def last_state(outputs, lengths):
    # BEGIN ANSWER
    row_numbers = torch.arange(len(outputs), device=outputs.device)
    return outputs[row_numbers, lengths - 1]
    # END ANSWER


# %%
both_lengths = both_mask.sum(dim=1)
summary = yours_or_worked("last-state", last_state)(steps, both_lengths)[0]
summary_alone = forward_lstm(embed(short[None]))[0][0, -1]

print("same as alone:", torch.allclose(summary, summary_alone, atol=1e-5))

# %% [markdown]
# ## 6. Attention, and two kinds of True (25 minutes)
#
# In attention every position looks at every other. The one that looks is the **query**, and the
# one looked at is the **key**. Padding must not be looked at, so torch's attention takes a mask.

# %%
predict("mask-polarity")

# %%
torch.manual_seed(0)
attention = nn.MultiheadAttention(4, num_heads=1, batch_first=True).requires_grad_(False)
vectors = embed(both[:1])  # the short sentence, padded
real = both_mask[:1]

_, weights_with_mask = attention(vectors, vectors, vectors, key_padding_mask=real)
_, weights_with_flipped = attention(vectors, vectors, vectors, key_padding_mask=~real)

# How the first query shares out its attention among the keys:
first_query = {"given mask": weights_with_mask[:, 0], "given ~mask": weights_with_flipped[:, 0]}
show_batch({name: row.round(decimals=2) for name, row in first_query.items()}, mask=real)

# %% [markdown]
# Given our mask, it put *all* of its attention on the padding. torch uses both meanings of True,
# and never complains about the wrong one.
#
# | Where | True means |
# |---|---|
# | `F.scaled_dot_product_attention(attn_mask=...)` | keep |
# | Hugging Face's `attention_mask` (as 1), and this course | keep |
# | `nn.MultiheadAttention(key_padding_mask=...)` | **hide** |
# | `nn.TransformerEncoder(src_key_padding_mask=...)` | **hide** |
# | `tensor.masked_fill(mask, value)` | **overwrite** |
#
# When in doubt, test: alone, then in a padded batch.

# %%
layer = nn.TransformerEncoderLayer(4, 1, dropout=0, batch_first=True).requires_grad_(False)


def attend(x, mask):
    return F.scaled_dot_product_attention(x, x, x, attn_mask=mask[:, None, :])


def encode_layer(x, mask):
    return layer(x, src_key_padding_mask=mask)


unpadded = vectors[:, : len(short)]
references = {
    attend: F.scaled_dot_product_attention(unpadded, unpadded, unpadded),
    encode_layer: layer(unpadded),
}
for function, by_itself in references.items():
    for name, given in {"mask": real, "~mask": ~real}.items():
        agrees = torch.allclose(function(vectors, given)[:, : len(short)], by_itself, atol=1e-5)
        print(f"{function.__name__:12} given {name:5}  same as alone: {agrees}")

# %% [markdown]
# Inside, attention has a score for each pair of positions, and a **softmax** turns each query's
# scores into weights that add up to 1. A score of 0 still gets some weight. Minus infinity gets
# none.

# %%
for last_score in (0.0, -torch.inf):
    print(f"last score {last_score:4}:", torch.tensor([1.0, 1.0, last_score]).softmax(dim=-1))

# %% [markdown]
# ### Exercise (stretch): `masked-attention`
#
# Write the step from scores to weights.
#
# `scores` is float `[B, T, T]`, and `scores[b, q, k]` is how much query `q` likes key `k`. `mask`
# is bool `[B, T]`, True at real tokens. Return the weights, `[B, T, T]`: for every query, the
# softmax over the real keys, and 0 at padded keys however high their scores. Treat a padded query
# like any other. Every row of the batch has a real token. Leave `scores` unchanged.
#
# ```python
# masked_attention(torch.zeros(1, 3, 3), torch.tensor([[True, True, False]]))
# # [[[0.5, 0.5, 0.], [0.5, 0.5, 0.], [0.5, 0.5, 0.]]]
# ```


# %% exercise="masked-attention"
def masked_attention(scores, mask):
    # BEGIN ANSWER
    padded_keys = ~mask[:, None, :]  # [B, 1, T]: the same for every query
    return scores.masked_fill(padded_keys, -torch.inf).softmax(dim=-1)
    # END ANSWER


# %% [markdown]
# ## 7. Packing (20 minutes)
#
# A *bidirectional* LSTM also reads each row from right to left, so it starts in the padding. No
# choice of outputs can undo that: even the first real position has been changed.

# %%
two_way_lstm = nn.LSTM(4, 3, batch_first=True, bidirectional=True).requires_grad_(False)

first_alone = two_way_lstm(embed(short[None]))[0][0, 0]
first_in_batch = two_way_lstm(embed(both))[0][0, 0]

agreement = torch.isclose(first_alone, first_in_batch, atol=1e-5)
print("forward half agrees: ", agreement[:3].tolist())
print("backward half agrees:", agreement[3:].tolist())

# %% [markdown]
# The cure is to never show it the padding. A `PackedSequence` holds only the real steps: all the
# first steps, then all the second steps, and so on. `batch_sizes` counts the rows that are still
# going at each step.

# %%
packed_rows = pack_padded_sequence(padded_rows, row_lengths, batch_first=True, enforce_sorted=False)

print("data:       ", packed_rows.data.tolist())
print("batch_sizes:", packed_rows.batch_sizes.tolist())

# %% [markdown]
# An LSTM that is given a packed sequence returns one. `pad_packed_sequence` makes it a rectangle
# again, in the original order, and returns the lengths beside it.

# %%
pad_packed_sequence(packed_rows, batch_first=True, total_length=6)

# %% [markdown]
# ### Exercise (stretch): `packed-lstm`
#
# `lstm` is a bidirectional, batch-first `nn.LSTM`; calling it gives a pair, of which the first
# item is the outputs. `x` is right-padded `[B, T, D]`, and may be wider than its longest row.
# `lengths` is int64 `[B]`, at least 1 and in no particular order.
#
# Return the outputs as one tensor with the same `B` and `T` as `x`. Each row must be what the LSTM
# gives for that row alone, followed by zeros. All three inputs may be on a GPU, but packing wants
# its lengths on the CPU.
#
# ```python
# lstm_outputs = packed_lstm(two_way_lstm, torch.ones(2, 5, 4), torch.tensor([2, 3]))
# lstm_outputs.shape  # [2, 5, 6]
# (lstm_outputs == 0).all(dim=2)
# # [[False, False,  True, True, True],
# #  [False, False, False, True, True]]
# ```


# %% exercise="packed-lstm"
def packed_lstm(lstm, x, lengths):
    # BEGIN ANSWER
    packed = pack_padded_sequence(x, lengths.cpu(), batch_first=True, enforce_sorted=False)
    outputs, _ = lstm(packed)
    padded, _ = pad_packed_sequence(outputs, batch_first=True, total_length=x.shape[1])
    return padded
    # END ANSWER


# %%
run_packed = yours_or_worked("packed-lstm", packed_lstm)
first_packed = run_packed(two_way_lstm, embed(both), both_lengths)[0, 0]

print("both halves agree:", torch.allclose(first_packed, first_alone, atol=1e-5))

# %% [markdown]
# ## The version to use at work
#
# `course_lib.pad` returns the values, the lengths and the mask together, so they cannot disagree.
# It takes lists as well as tensors, and puts the batch first. You now know enough to read it: the
# whole idea is `pad_plainly`, in `course_lib/batching/padding.py`.

# %%
show_batch(course_lib.pad(rows, side="left", multiple_of=4))

# %% [markdown]
# `PadCollator` does it for whole samples. Here it pads field 0 with 0, stacks the labels, and adds
# the lengths and the mask at the end. The library has the masked mean and loss too.

# %%
collator = course_lib.PadCollator({0: 0}, lengths=True, mask=True)
ids, authors, ids_lengths, ids_mask = collator(samples[:8])

assert all(map(torch.equal, (ids, ids_lengths, authors), collate(samples[:8])))
course_lib.masked_mean(embed(ids), ids_mask).shape

# %% [markdown]
# ## Quiz

# %%
quiz("06")

# %% [markdown]
# ## Recap
#
# | To | Write |
# |---|---|
# | pad | `pad_sequence(rows, batch_first=True, padding_value=pad_id)`, after noting the lengths |
# | make a mask | compare positions with lengths, on the same device |
# | average | keep padding out of the sum *and* the count |
# | take a loss | index with the mask, or set padded targets to -100 |
# | end a row | use position `length - 1`; pack for a bidirectional LSTM |
# | attend | hide padded keys before the softmax, and check what True means |
# | test any of these | run a sample alone, then in a padded batch |
#
# In the torch docs:
# [pad_sequence](https://docs.pytorch.org/docs/stable/generated/torch.nn.utils.rnn.pad_sequence.html),
# [pack_padded_sequence](https://docs.pytorch.org/docs/stable/generated/torch.nn.utils.rnn.pack_padded_sequence.html),
# [cross_entropy](https://docs.pytorch.org/docs/stable/generated/torch.nn.functional.cross_entropy.html),
# [MultiheadAttention](https://docs.pytorch.org/docs/stable/generated/torch.nn.MultiheadAttention.html).
#
# Next: [07 · Hugging Face collators](07_hugging_face_collators.ipynb), which build these masks and
# labels for you, and have surprises of their own.

# %% tags=["nbval-ignore-output"]
progress("06")

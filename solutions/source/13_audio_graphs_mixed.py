# %% [markdown]
# # 13 · Audio, graphs and mixed inputs
#
# Every collator answers two questions. How do the samples fit into one tensor? And what must be
# written down, so that they can be told apart again? For sentences the answers were padding and a
# length. Other kinds of data have other answers.
#
# You will batch recordings, whose lengths change on the way through a model, graphs, which need no
# padding, pictures with captions, and multiple-choice questions. Allow about two and a quarter
# hours, with a place to stop after section 3. The last exercise is a stretch.

# %% tags=["nbval-ignore-output"]
from functools import partial
from itertools import pairwise
from random import Random

import torch
import torch.nn.functional as F
from IPython.display import Audio
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

import course_lib
from course_lib import check, hint, judge, predict, progress, quiz, solution, yours_or_worked
from course_lib import data, length_mask, pick_device, to_device
from course_lib import plot_bars, plot_curves, show_batch, show_images

torch.manual_seed(0)
device = pick_device()
print("device:", device)

# %% [markdown]
# ## A mask that hides nothing
#
# The workbook has recordings of one speaker saying 28 numbers. Press play to hear one, and change
# the word to hear another.

# %%
recordings = data.spoken_numbers()
spoken = dict(zip(recordings.transcripts, recordings.waveforms))

Audio(spoken["ten"].numpy(), rate=recordings.sample_rate)

# %% [markdown]
# A recording is a **waveform**: a row of measurements of the air pressure, called **audio
# samples**. Ours have 8,000 a second, which is their **sample rate**. ("Sample" by itself still
# means one item of a dataset.) We pad three recordings.

# %%
three = ["ten", "twenty", "nineteen"]
waves, wave_lengths, _ = course_lib.pad([spoken[word] for word in three])

plot_curves(
    {word: wave.abs()[:9900].view(-1, 100).amax(dim=1) for word, wave in zip(three, waves)},
    x=range(0, 9900, 100),
    title="Three words, padded to the longest",
    xlabel="audio sample",
    ylabel="loudness",
)
print(list(waves.shape), "with lengths", wave_lengths.tolist())

# %% [markdown]
# That is too many steps for a model, so the first thing it does is to cut them into **frames**:
# short stretches that each become one vector. A frame is `window` audio samples long, and a new one
# starts every `hop` of them. Libraries call these `win_length` and `hop_length`. We make a mask for
# the frames, just as in lesson 06.

# %%
WINDOW, HOP = 400, 320
frames = waves.unfold(1, WINDOW, HOP)  # [B, T, WINDOW]
hasty_mask = length_mask(wave_lengths, frames.shape[1])

print(f"{hasty_mask.sum()} of {hasty_mask.numel()} frames count as real")
assert hasty_mask.all()

# %% [markdown]
# Nearly half of "ten" is padding, and the mask hides none of it. The lengths count audio samples,
# and the axis now counts frames. **When a step changes the time axis, it must change the lengths
# too.**
#
# Throughout, `B` is the number of samples and `T` the number of steps after padding.
#
# ## 1. From audio samples to frames (10 minutes)
#
# Here are 11 audio samples, with a window of 4 and a hop of 3. Only whole windows count.

# %%
torch.arange(11).unfold(0, 4, 3)

# %% [markdown]
# ### Exercise: `frame-lengths`
#
# Given int64 `lengths` `[B]` in audio samples, and positive ints `window` and `hop`, return int64
# `[B]` on the same device: how many whole frames each recording has. The first frame starts at
# index 0. A recording that is shorter than the window has none. Leave `lengths` unchanged.
#
# ```python
# frame_lengths(torch.tensor([11, 4, 3]), window=4, hop=3)
# # [3, 1, 0]
# ```
#
# If you are stuck, run `hint("frame-lengths")` in a new cell, up to three times.
# `solution("frame-lengths")` shows a worked answer.


# %% exercise="frame-lengths"
def frame_lengths(lengths, window, hop):
    # BEGIN ANSWER
    return ((lengths - window) // hop + 1).clamp(min=0)
    # END ANSWER


# %% [markdown]
# The same rule holds for a convolution without padding, with its kernel size as the window and its
# stride as the hop. Apply it once for each such layer. `yours_or_worked` gives your function if it
# passes, and the worked answer until then.

# %%
count_frames = partial(yours_or_worked("frame-lengths", frame_lengths), window=WINDOW, hop=HOP)
convolution = nn.Conv1d(1, 1, kernel_size=WINDOW, stride=HOP)

print("by the rule:     ", count_frames(wave_lengths).tolist())
print("each word, alone:", [convolution(spoken[word][None]).shape[1] for word in three])

# %% [markdown]
# Our vector for a frame will be its loudness in each of 40 frequency bands. Side by side, these
# vectors make a **spectrogram**. Frames past the end are set to zero. Below, frequency rises
# upwards and time runs to the right.


# %%
def features(waveforms, lengths):
    frames = waveforms.unfold(1, WINDOW, HOP) * torch.hann_window(WINDOW)
    bands = torch.fft.rfft(frames).abs()[:, :, :200].unflatten(2, (40, 5)).mean(dim=3)
    counts = count_frames(lengths)
    return (10 * bands).log1p() * length_mask(counts, bands.shape[1])[:, :, None], counts


three_bands, three_counts = features(waves, wave_lengths)  # [B, T, 40] and [B]
real_frames = length_mask(three_counts)[:, None].expand(-1, 40, -1)
show_images(three_bands.mT.flip(1), three, mask=real_frames)

# %% [markdown]
# ## 2. Batches for CTC (20 minutes)
#
# To spell "ten" from 16 frames, a model would like to know which frames belong to which letter.
# Nobody has marked that. **CTC**, connectionist temporal classification, is a loss that does
# without. The model picks a letter or a **blank** in every frame. To read the result, merge repeats
# and then drop the blanks, which is called **greedy decoding**. The loss rewards every way of
# picking that reads as the right word.

# %%
alphabet = "".join(sorted(set("".join(recordings.transcripts))))
symbols = "_" + alphabet  # id 0 is the blank


def read(ids):
    return "".join(symbols[i] for i in ids.unique_consecutive().tolist() if i != 0)


for picks in ["tt_ee_n", "__t_enn", "thrreee", "thre_ee"]:
    print(picks, "reads as", read(torch.tensor([symbols.index(pick) for pick in picks])))

# %% [markdown]
# So a CTC batch has two ragged things, the sound and the text, and each needs its own lengths. The
# text need not be padded. torch takes all the targets joined end to end, and uses the lengths to
# cut them apart.
#
# ### Exercise: `ctc-collate`
#
# Each sample is `(waveform, transcript)`: a 1-D float32 tensor and a string. `alphabet` is a string
# that holds every character in use. Its first character has id 1, its second id 2, and so on, since
# 0 is the blank. A transcript may be empty, even in every sample. Leave the samples unchanged, and
# return a tuple, in this order:
#
# | | Shape | dtype | Holds |
# |---|---|---|---|
# | `waveforms` | `[B, T]` | float32 | padded on the right with 0, to the longest |
# | `lengths` | `[B]` | int64 | each waveform's number of audio samples |
# | `targets` | `[all characters]` | int64 | the ids of all the transcripts, joined in order |
# | `target_lengths` | `[B]` | int64 | each transcript's number of characters |
#
# ```python
# samples = [(torch.tensor([0.5]), "ba"), (torch.tensor([0.25, 0.]), "b")]
# ctc_collate(samples, alphabet="ab")
# # ([[0.5, 0.], [0.25, 0.]],  # waveforms
# #  [1, 2],                   # lengths
# #  [2, 1, 2],                # targets
# #  [2, 1])                   # target_lengths
# ```


# %% exercise="ctc-collate"
def ctc_collate(samples, alphabet):
    # BEGIN ANSWER
    waveforms, transcripts = zip(*samples)
    ids = [alphabet.index(character) + 1 for character in "".join(transcripts)]
    return (
        pad_sequence(waveforms, batch_first=True),
        torch.tensor([len(waveform) for waveform in waveforms]),
        torch.tensor(ids, dtype=torch.int64),
        torch.tensor([len(transcript) for transcript in transcripts]),
    )
    # END ANSWER


# %%
collate_speech = partial(yours_or_worked("ctc-collate", ctc_collate), alphabet=alphabet)

show_batch(
    collate_speech([(spoken[word], word) for word in ["ten", "zero", "three"]])[1:],
    names=["lengths", "targets", "target_lengths"],
    tokens={"targets": list(symbols)},
)

# %% [markdown]
# ## 3. The CTC loss (20 minutes)
#
# The two lengths have to suit each other. Suppose that a large hop leaves "three" only five frames.

# %%
predict("ctc-too-short")

# %%
spelling = torch.tensor([symbols.index(letter) for letter in "three"])

for count in (5, 6):
    undecided = torch.zeros(count, 1, len(symbols)).log_softmax(dim=2)  # [T, B, symbols]
    print(f"{count} frames: loss {F.ctc_loss(undecided, spelling, [count], [5]):.2f}")

# %% [markdown]
# A double letter needs a blank in between, so there is no way to spell the word, and one such
# sample makes the loss of its whole batch infinite. `zero_infinity=True` silences it, but it is
# better to find those samples before you train.
#
# Notice what `F.ctc_loss` was given: log-probabilities, not logits, and time first. Both differ
# from `cross_entropy`. `log_softmax` turns logits into log-probabilities. After them come the
# targets, each row's number of frames, and each target's length.
#
# ### Exercise: `speech-loss`
#
# `logits` is a model's output, float `[B, T, C]`, with a score for each of `C` symbols in every
# frame. `frame_counts` is int64 `[B]`: each row's real frames, which come first. `targets` and
# `target_lengths` are as above. Return the loss that `F.ctc_loss` gives for the real frames, with
# its default blank and reduction, as a 0-d tensor that keeps its gradient. Every word fits in its
# frames. Leave the inputs unchanged.
#
# ```python
# # One real frame, and an even chance of the right letter, so the loss is -log(1/2).
# one = torch.tensor([1])
# speech_loss(torch.zeros(1, 3, 2), one, one, one)
# # 0.6931
# ```


# %% exercise="speech-loss"
def speech_loss(logits, frame_counts, targets, target_lengths):
    # BEGIN ANSWER
    log_probs = logits.log_softmax(dim=2).transpose(0, 1)  # [T, B, C]
    return F.ctc_loss(log_probs, targets, frame_counts, target_lengths)
    # END ANSWER


# %% [markdown]
# What if we repeat the mistake from the start, and give it lengths in audio samples?

# %% tags=["nbval-ignore-output"]
loss_of = yours_or_worked("speech-loss", speech_loss)
waveforms, lengths, targets, target_lengths = collate_speech([(spoken[w], w) for w in spoken])
bands, counts = features(waveforms, lengths)
some_logits = torch.randn(*bands.shape[:2], len(symbols))

try:
    loss_of(some_logits, lengths, targets, target_lengths)
except RuntimeError as error:
    print("RuntimeError:", error)
    assert "at most 30" in str(error)

# %% [markdown]
# `input_lengths` is torch's name for the frame counts, and 30 is `T`. The quick way to make that
# error go away is to pass `T` for every row. We train a small speech recogniser both ways. With so
# few words it can only learn them by heart, which is a good first test of any pipeline. The loss is
# taken on the CPU, because not every kind of GPU has a routine for it.


# %% tags=["nbval-ignore-output"]
def spellings(counts_for_loss):
    torch.manual_seed(0)
    layers = nn.Conv1d(40, 64, 9, padding=4), nn.ReLU(), nn.Conv1d(64, len(symbols), 1)
    speller, inputs = nn.Sequential(*layers).to(device), bands.mT.to(device)
    optimizer = torch.optim.Adam(speller.parameters(), lr=0.01)
    for _ in range(200):
        logits = speller(inputs).mT.cpu()
        optimizer.zero_grad()
        loss_of(logits, counts_for_loss, targets, target_lengths).backward()
        optimizer.step()
    return [read(row[:count]) for row, count in zip(logits.argmax(dim=2), counts)]


spelt = {"true counts": spellings(counts), "T for all": spellings(counts.max().repeat(len(counts)))}
right = {name: sum(map(str.__eq__, words, spoken)) for name, words in spelt.items()}

for name, words in spelt.items():
    print(f"{name:12} {right[name]:2} of 28 right:", *words[:10])
assert right["true counts"] >= 22 and right["T for all"] <= right["true counts"] - 8

# %% [markdown]
# The second model's words break off. It was told that the padding is part of the recording, so it
# puts letters there. A word that arrives alone has no padding, and loses them.
#
# **A good place to stop.** That is all for audio. When you come back, run the cells above again,
# and go on from here.
#
# ## 4. Graphs: join, don't pad (20 minutes)
#
# A **graph** is a set of **nodes**, some pairs of which are linked by **edges**: atoms and bonds,
# or towns and roads. The workbook has no such data, so we derive a graph from each sentence. Every
# distinct token is a node, and an edge leads from each token to the one that follows it.
#
# The edges are a tensor `[2, E]`. Each column is one edge, from the node numbered in the top row to
# the node numbered in the bottom row. A link that goes both ways would be two edges.


# %%
def word_graph(ids):
    number = {token: n for n, token in enumerate(dict.fromkeys(ids))}
    edges = sorted({(number[a], number[b]) for a, b in pairwise(ids)})
    return torch.tensor(list(number)), torch.tensor(edges, dtype=torch.int64).reshape(-1, 2).T


vocabulary = data.vocabulary()
two_graphs = [word_graph(data.encode(text)) for text in ("it was late", "the whale and the sea")]

show_batch(two_graphs[1], names=["nodes", "edges"], tokens=vocabulary)

# %% [markdown]
# We could pad each graph to an **adjacency matrix**, a square table of who is linked to whom. But
# for `N` nodes that has `N * N` elements, and few of them hold an edge.

# %%
sentences = data.author_sentences()
all_ids = [data.encode(text) for text in sentences.texts]
graphs = [(*word_graph(ids), label) for ids, label in zip(all_ids, sentences.labels)]

groups = DataLoader(graphs, batch_size=64, collate_fn=list)
elements = sum(len(group) * max(len(nodes) for nodes, _, _ in group) ** 2 for group in groups)
edge_count = sum(edges.shape[1] for _, edges, _ in graphs)
print(f"{elements:,} elements for {edge_count:,} edges: {edge_count / elements:.1%} in use")

# %% [markdown]
# There is a neater way. Several graphs side by side are one larger graph, in which no edge happens
# to cross between them. So join the nodes end to end, and the edges too.

# %%
predict("joined-edges")

# %%
joined_nodes = torch.cat([nodes for nodes, _ in two_graphs])
joined_edges = torch.cat([edges for _, edges in two_graphs], dim=1)

print("nodes:", [vocabulary[token] for token in joined_nodes])
print("links:", [[vocabulary[t] for t in joined_nodes[e]] for e in joined_edges.T])

# %% [markdown]
# The whale has lost its links, and the first sentence has gained some. The second graph's edges
# still count its nodes from 0, but those nodes have moved along. Each graph's edges need an
# **offset**: the number of nodes that come before it.
#
# ### Exercise: `graph-collate`
#
# Each sample is `(nodes, edges, label)`: int64 `[n]`, int64 `[2, e]` and an int. A graph has at
# least one node. A node may have no edge, and a graph may have none at all. Leave the samples
# unchanged, and return a tuple of four int64 tensors, with everything in its given order:
#
# | | Shape | Holds |
# |---|---|---|
# | `nodes` | `[all nodes]` | the nodes, joined |
# | `edges` | `[2, all edges]` | the edges, joined, and renumbered to point into `nodes` |
# | `graph_ids` | `[all nodes]` | for each node, the number of the sample that it came from |
# | `labels` | `[B]` | the labels |
#
# ```python
# edge = torch.tensor([[0], [1]])
# graph_collate([(torch.tensor([7, 8, 9]), edge, 1), (torch.tensor([5, 6]), edge, 0)])
# # ([7, 8, 9, 5, 6],   # nodes
# #  [[0, 3], [1, 4]],  # edges
# #  [0, 0, 0, 1, 1],   # graph_ids
# #  [1, 0])            # labels
# ```


# %% exercise="graph-collate"
def graph_collate(samples):
    # BEGIN ANSWER
    all_nodes, all_edges, labels = zip(*samples)
    sizes = torch.tensor([len(nodes) for nodes in all_nodes])
    offsets = sizes.cumsum(dim=0) - sizes
    edges = torch.cat([edges + offset for edges, offset in zip(all_edges, offsets)], dim=1)
    graph_ids = torch.arange(len(samples)).repeat_interleave(sizes)
    return torch.cat(all_nodes), edges, graph_ids, torch.tensor(labels)
    # END ANSWER


# %%
collate_graphs = yours_or_worked("graph-collate", graph_collate)

joined = collate_graphs([(*graph, 0) for graph in two_graphs])
show_batch(joined[:3], names=["nodes", "edges", "graph_ids"], tokens=vocabulary)

# %% [markdown]
# Nothing is padded. But the batch axis has gone, and `graph_ids` is all that is left of
# it.
#
# ## 5. Pooling by graph (15 minutes)
#
# A label belongs to a whole graph, so the model has to **pool** each graph's node vectors into one.
# `x.mean(dim=0)` would pool the whole batch. The tool for this is `index_add`, which adds each row
# into the place that an index names.

# %%
torch.zeros(2).index_add(0, torch.tensor([0, 1, 1]), torch.tensor([5.0, 10.0, 20.0]))

# %% [markdown]
# ### Exercise: `graph-mean`
#
# `x` is float32 `[N, D]`, a vector for each node. `graph_ids` is int64 `[N]`, in any order, and
# every id from 0 to `num_graphs - 1` occurs in it. Return `[num_graphs, D]`, the mean of each
# graph's nodes, with its gradient and on the device of the inputs. Leave the inputs unchanged.
#
# ```python
# graph_mean(torch.tensor([[5.], [10.], [20.]]), torch.tensor([0, 1, 1]), num_graphs=2)
# # [[5.], [15.]]
# ```


# %% exercise="graph-mean"
def graph_mean(x, graph_ids, num_graphs):
    # BEGIN ANSWER
    sums = x.new_zeros(num_graphs, x.shape[1]).index_add(0, graph_ids, x)
    return sums / graph_ids.bincount()[:, None]
    # END ANSWER


# %% [markdown]
# That is enough for a **graph neural network**. Each node adds up the vectors of the nodes that
# lead to it, which is called **message passing**. A layer combines that sum with the node's own
# vector, and the mean over the graph goes to a classifier. Beside your collator we keep one that
# leaves the offsets out.

# %%
pool = yours_or_worked("graph-mean", graph_mean)


class GraphClassifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(len(vocabulary), 32)
        self.combine, self.head = nn.Linear(64, 32), nn.Linear(32, 3)
        nn.init.normal_(self.embed.weight, std=0.1)

    def forward(self, nodes, edges, graph_ids, labels):
        x = self.embed(nodes)
        around = torch.zeros_like(x).index_add(0, edges[1], x[edges[0]])
        x = self.combine(torch.cat([x, around], dim=1)).relu()
        return self.head(pool(x, graph_ids, len(labels)))


def without_offsets(samples):
    nodes, _, graph_ids, labels = collate_graphs(samples)
    return nodes, torch.cat([edges for _, edges, _ in samples], dim=1), graph_ids, labels


# %% [markdown]
# We try both on two tasks. One is to say who wrote a sentence. For the other we shuffle the tokens
# of every second sentence, which changes its edges and not its nodes, and ask which were shuffled.


# %% tags=["nbval-ignore-output"]
def graph_accuracy(samples, collate_fn):
    torch.manual_seed(0)
    model = GraphClassifier().to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(4):
        for batch in DataLoader(samples[:2400], 64, shuffle=True, collate_fn=collate_fn):
            batch = to_device(batch, device)
            optimizer.zero_grad()
            F.cross_entropy(model(*batch), batch[3]).backward()
            optimizer.step()
    held_out = collate_fn(samples[2400:])
    return (model.cpu()(*held_out).argmax(dim=1) == held_out[3]).float().mean().item()


rng = Random(0)
half_shuffled = [
    (*word_graph(rng.sample(ids, len(ids)) if n % 2 else ids), n % 2)
    for n, ids in enumerate(all_ids)
]
graph_collators = {"offsets": collate_graphs, "no offsets": without_offsets}
scores = {
    f"{task} {name}": graph_accuracy(samples, collate_fn)
    for task, samples in {"Who wrote it?": graphs, "Shuffled?": half_shuffled}.items()
    for name, collate_fn in graph_collators.items()
}

plot_bars(scores, title="What the offsets are worth", xlabel="held-out accuracy", fmt="{:.0%}")
assert abs(scores["Who wrote it? offsets"] - scores["Who wrote it? no offsets"]) < 0.08
assert scores["Shuffled? offsets"] > 0.65 > 0.6 > scores["Shuffled? no offsets"]

# %% [markdown]
# On the first task the bug costs nothing. The words alone give the author away, so the network
# does as well with nonsense for edges. On the second, the edges are all there is, and it is left
# guessing.
#
# So do not wait for accuracy to tell you. Test the batch itself: in a right one, every graph owns
# as many edges as it came with.

# %%
print("as they came:", [edges.shape[1] for _, edges, _ in graphs[:5]])
for name, collate_fn in graph_collators.items():
    _, edges, graph_ids, _ = collate_fn(graphs[:5])
    print(f"{name + ':':13}", graph_ids[edges[0]].bincount(minlength=5).tolist())

# %% [markdown]
# ## 6. Pictures with captions (15 minutes)
#
# A sample with two kinds of input needs no new trick. Each field gets its own treatment: stack the
# pictures, and pad the text. Our captions are derived, from each picture's class and brightness.

# %%
fashion = data.fashion_images()


def caption(image, label):
    brightness = image[image > 0].float().mean()
    shade = "dark " if brightness < 110 else "pale " if brightness > 180 else ""
    return shade + fashion.classes[label]


captioned = [(x[None] / 255, caption(x, y)) for x, y in zip(fashion.images, fashion.labels)]
[text for _, text in captioned[:6]]

# %% [markdown]
# What is new is how such pairs are used. A **contrastive** model, such as CLIP, scores every
# picture of a batch against every caption of that batch. Picture `i` should pick caption `i`, and
# the other captions are its wrong answers, or **in-batch negatives**. So the batch is part of the
# task. If two captions are the same, a right answer is marked wrong: a **false negative**. The
# collator sees all the captions, and can say so.
#
# ### Exercise: `caption-collate`
#
# Each sample is `(image, caption)`: a float32 tensor, the same shape in all, and a string. `encode`
# turns one string into a list of one or more ids. `pad_id` may also be a real token. Leave the
# samples unchanged, and return a dict:
#
# | Key | Shape | dtype | Holds |
# |---|---|---|---|
# | `pixel_values` | `[B, C, H, W]` | float32 | the images |
# | `input_ids` | `[B, T]` | int64 | the ids, padded on the right with `pad_id` to the longest |
# | `attention_mask` | `[B, T]` | int64 | 1 at real tokens, and 0 at padding |
# | `matches` | `[B, B]` | bool | True at `[i, j]` if captions `i` and `j` have the same ids |
#
# ```python
# x = torch.zeros(1, 2, 2)
# samples = [(x, "bag"), (x, "dark bag"), (x, "Bag")]
# caption_collate(samples, data.encode, pad_id=0)["matches"]
# # [[True, False, True], [False, True, False], [True, False, True]]
# ```


# %% exercise="caption-collate"
def caption_collate(samples, encode, pad_id):
    # BEGIN ANSWER
    images, captions = zip(*samples)
    rows = [encode(caption) for caption in captions]
    text = course_lib.pad(rows, pad_id)
    return {
        "pixel_values": torch.stack(images),
        "input_ids": text.values,
        "attention_mask": text.mask.long(),
        "matches": torch.tensor([[mine == other for other in rows] for mine in rows]),
    }
    # END ANSWER


# %%
collate_captions = partial(
    yours_or_worked("caption-collate", caption_collate), encode=data.encode, pad_id=0
)

batch = collate_captions(captioned[:6])
real_tokens = dict.fromkeys(["input_ids", "attention_mask"], batch["attention_mask"])
show_batch(batch, mask=real_tokens, tokens=vocabulary)

# %% [markdown]
# How much does it matter? Take a perfect model, which scores every fitting caption top. Among `k`
# equal captions it can only guess which is "its own", so it is marked right one time in `k`.

# %%
ceilings = {}
for size in (4, 16, 64):
    batches = DataLoader(captioned[:512], size, collate_fn=collate_captions)
    equals = torch.cat([batch["matches"].sum(dim=1) for batch in batches])
    ceilings[f"batches of {size}"] = (1 / equals).mean().item()

plot_bars(ceilings, title="A perfect model, if only i matches i", xlabel="accuracy", fmt="{:.0%}")
assert ceilings["batches of 4"] > 0.85 and ceilings["batches of 64"] < 0.5

# %% [markdown]
# Our captions repeat far more than real ones do, so this is a bad case. The remedy is the same in a
# mild one: count any caption in `matches` as right, or leave the duplicates out of the loss.
#
# ## 7. Multiple choice (25 minutes)
#
# In a multiple-choice task, one sample holds several texts, and its label says which is right. We
# derive some questions: which of these has its tokens in the order that the author wrote them?


# %%
def question(ids, rng):
    choices = [rng.sample(ids, len(ids)) for _ in range(rng.randint(1, 3))]
    label = rng.randint(0, len(choices))
    choices.insert(label, ids)
    return {"input_ids": choices, "label": label}


rng = Random(0)
questions = [question(ids, rng) for ids in all_ids[2400:]]
brief = [q for q in questions if 5 <= len(q["input_ids"][0]) <= 8]
short_questions = [next(q for q in brief if len(q["input_ids"]) == count) for count in (3, 2)]

show_batch({"input_ids": short_questions[0]["input_ids"]}, tokens=vocabulary)
print("label:", short_questions[0]["label"])

# %% [markdown]
# The batch gains an axis, `[B, K, T]` for `K` choices, and both `K` and `T` can be ragged. A text
# model takes only two axes. So it is given `[B * K, T]`, gives one score for each row, and the
# scores are reshaped to `[B, K]`. The order of the rows has to be the one that the reshape expects.

# %%
by_question = torch.tensor([10, 11, 12, 20, 21, 22])  # the tens are the question
by_choice = torch.tensor([10, 20, 11, 21, 12, 22])

show_batch({"by question": by_question.view(2, 3), "by choice": by_choice.view(2, 3)})

# %% [markdown]
# ### Exercise (stretch): `choice-collate`
#
# Each sample is a dict. Its `input_ids` is a list of one or more choices, each a list of one or
# more ids, and its `label` is an int. `K` is the most choices in any sample, and `T` the longest
# choice in the batch. A sample with fewer choices gets dummy choices after its own, made of
# nothing but padding. `pad_id` may also be a real token. Leave the samples unchanged, and return a
# dict:
#
# | Key | Shape | dtype | Holds |
# |---|---|---|---|
# | `input_ids` | `[B, K, T]` | int64 | the ids, padded on the right with `pad_id` |
# | `attention_mask` | `[B, K, T]` | int64 | 1 at real tokens, and 0 at padding |
# | `choice_mask` | `[B, K]` | bool | True at real choices |
# | `labels` | `[B]` | int64 | the labels |
#
# ```python
# samples = [{"input_ids": [[5], [6, 7]], "label": 1}, {"input_ids": [[8]], "label": 0}]
# choice_collate(samples, 0)
# # {"input_ids":      [[[5, 0], [6, 7]], [[8, 0], [0, 0]]],
# #  "attention_mask": [[[1, 0], [1, 1]], [[1, 0], [0, 0]]],
# #  "choice_mask": [[True, True], [True, False]],
# #  "labels": [1, 0]}
# ```


# %% exercise="choice-collate"
def choice_collate(samples, pad_id):
    # BEGIN ANSWER
    groups = [sample["input_ids"] for sample in samples]
    most = max(len(choices) for choices in groups)
    rows = [row for choices in groups for row in choices + [[]] * (most - len(choices))]
    ids, lengths, mask = course_lib.pad(rows, pad_id)  # [B * K, T]
    shape = len(samples), most
    return {
        "input_ids": ids.unflatten(0, shape),
        "attention_mask": mask.long().unflatten(0, shape),
        "choice_mask": lengths.view(shape) > 0,
        "labels": torch.tensor([sample["label"] for sample in samples]),
    }
    # END ANSWER


# %%
collate_choices = partial(yours_or_worked("choice-collate", choice_collate), pad_id=0)

batch = collate_choices(short_questions)
flat = {key: batch[key].flatten(0, 1) for key in ("input_ids", "attention_mask")}
show_batch(
    {"input_ids": flat["input_ids"], "choice_mask": batch["choice_mask"]},
    mask={"input_ids": flat["attention_mask"], "choice_mask": batch["choice_mask"]},
    tokens=vocabulary,
)

# %% [markdown]
# To answer the questions we use the simplest of language models, a **bigram model**. It counts how
# often each token follows each other in the training sentences, and scores a text by adding up the
# logs of those probabilities. Every real text scores below 0. A dummy choice has nothing to add up.

# %%
pair_counts = torch.full((len(vocabulary), len(vocabulary)), 0.01)
known = torch.tensor(data.encode(" ".join(sentences.texts[:2400])))
pair_counts.index_put_((known[:-1], known[1:]), torch.tensor(1.0), accumulate=True)
bigram_log_probs = pair_counts.div_(pair_counts.sum(dim=1, keepdim=True)).log_()

batch = collate_choices(questions)
ids, real = batch["input_ids"].flatten(0, 1), batch["attention_mask"].flatten(0, 1)
row_scores = (bigram_log_probs[ids[:, :-1], ids[:, 1:]] * real[:, 1:]).sum(dim=1)  # [B * K]
reshaped = row_scores.view(len(questions), -1)
mixed_up = row_scores.view(-1, len(questions)).T

ways = {
    "dummy choices hidden": reshaped.masked_fill(~batch["choice_mask"], -torch.inf),
    "choice_mask ignored": reshaped,
    "reshaped in the wrong order": mixed_up.masked_fill(~batch["choice_mask"], -torch.inf),
}
marks = {name: (way.argmax(dim=1) == batch["labels"]).float().mean() for name, way in ways.items()}

plot_bars(marks, title="The same scores, read three ways", xlabel="accuracy", fmt="{:.0%}")
assert marks["dummy choices hidden"] > 0.9 > 0.5 > sorted(marks.values())[1]

# %% [markdown]
# A dummy choice scores 0, and so wins every question that has one. Padding on a new axis needs a
# mask on that axis.
#
# ## The version to use at work
#
# `PadCollator` gives each field its own padding value and its own lengths. torch's CTC loss also
# takes its targets padded, a row for each, and reads only as far as `target_lengths` says, so this
# is a whole collator for speech.

# %%
for_speech = course_lib.PadCollator({"audio": 0, "labels": -100}, lengths=("audio", "labels"))
speech = for_speech(
    [{"audio": wave, "labels": [symbols.index(c) for c in word]} for word, wave in spoken.items()]
)

log_probs = some_logits.log_softmax(dim=2).transpose(0, 1)
from_padded = F.ctc_loss(
    log_probs, speech["labels"], count_frames(speech["audio_lengths"]), speech["labels_lengths"]
)
assert torch.allclose(from_padded, loss_of(some_logits, counts, targets, target_lengths), atol=1e-3)
{key: list(value.shape) for key, value in speech.items()}

# %% [markdown]
# `padding_invariance` runs each sample alone and then in a batch. That test needs no padding: it
# finds the missing offsets too, in a model that has never been trained.

# %%
untrained = GraphClassifier()

for name, collate_fn in graph_collators.items():
    report = course_lib.padding_invariance(untrained, graphs[:8], collate_fn)
    errors = [finding for finding in report.findings if finding.severity == "error"]
    print(f"{name:10}  output depends on the batch: {bool(errors)}")
    assert bool(errors) == (name == "no offsets")

# %% [markdown]
# Outside the workbook, PyTorch Geometric's loader joins graphs as you did, and calls the results
# `edge_index` and `batch`. Hugging Face has a `DataCollatorForMultipleChoice`, for questions that
# all have the same number of choices.
#
# ## Quiz

# %%
quiz("13")

# %% [markdown]
# ## Recap
#
# | For | Fit together by | Write down |
# |---|---|---|
# | waveforms | padding | lengths, then frames: `(length - window) // hop + 1`, and at least 0 |
# | CTC targets | joining or padding; id 0 is the blank | their own lengths |
# | graphs | joining; offset edges by the nodes before | a graph id for each node |
# | pictures with captions | stacking one, padding the other | a mask, and which captions match |
# | multiple choice | padding to `[B, K, T]` | a mask for tokens, and one for choices |
#
# In the docs:
# [CTCLoss](https://docs.pytorch.org/docs/stable/generated/torch.nn.CTCLoss.html),
# [unfold](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.unfold.html),
# [index_add_](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.index_add_.html),
# [batching in PyTorch Geometric](https://pytorch-geometric.readthedocs.io/en/latest/advanced/batching.html),
# [multiple choice](https://huggingface.co/docs/transformers/tasks/multiple_choice).
#
# Next: [14 · Streams, workers and ranks](14_streams_workers_ranks.ipynb), where several processes
# make batches at once, and must not make the same ones.

# %% tags=["nbval-ignore-output"]
progress("13")

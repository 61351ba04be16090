# %% [markdown]
# # 19 · An open project
#
# Every exercise so far gave you a function to fill in, and said what each tensor should hold. At
# work you get some awkward data and a goal, and the design is up to you. So it is here.
#
# There are three things to build. For each you get a list of promises and an empty cell. The checks
# test the promises, so your layout need not be ours. Use any library.
#
# Do the [capstone](16_capstone.ipynb) first. Lessons 17 and 18 are not needed. Allow two to three
# hours.

# %%
import random
from pprint import pprint

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, Dataset

import course_lib
from course_lib import check, hint, judge, predict, progress, quiz, solution, yours_or_worked
from course_lib import BucketBatchSampler, PadCollator, masked_mean, pad
from course_lib import data, plot_bars, plot_histogram, show_batch
from course_lib.data.scrapbook import SOURCES, scrapbook

# %% [markdown]
# ## The data (15 minutes)
#
# A library has scanned a scrapbook of quotations. Each page holds a few sentences, from any mix of
# three sources. 500 pages have been catalogued, and 300 have not. **The goal: say which sources
# each new page quotes.**
#
# The scrapbook is made up. Its pages are derived from the real sentences of lesson 06, dealt out at
# random, and we added the dirt. No sentence is on both a catalogued page and a new one. The text is
# tokenized already, with ids from 1 to 3,999, so 0 is free for padding.

# %%
training, new, truth = scrapbook()
vocabulary = data.vocabulary()

with_a_gap = [page for page in training if None in page["sentences"][1:-1]]
example = min(with_a_gap, key=lambda page: len(str(page)))

print("SOURCES =", SOURCES)
pprint(example, sort_dicts=False, compact=True)
show_batch({"sentences": [ids or [] for ids in example["sentences"]]}, tokens=vocabulary)

# %% [markdown]
# A page is a dict. The None above is a sentence that the scanner could not read.
#
# | Key | Holds | But |
# |---|---|---|
# | `page` | its number, an int | the numbers are in no order, and have gaps |
# | `heading` | a list of ids | it may be None, and mostly the key is not there |
# | `sentences` | a list of lists of ids | an unreadable one is None or `[]`; there may be none |
# | `sources` | a list of names | case and spaces vary, names repeat, and new pages lack the key |
#
# Count before you design. A rare kind of page is one that your first test batch will not hold.


# %%
def size_of(page):
    return sum(len(ids or []) for ids in [page.get("heading"), *page["sentences"]])


print("with a heading:             ", sum(bool(page.get("heading")) for page in training))
print("with an unreadable sentence:", sum(not all(page["sentences"]) for page in training))
print("blank, with no token at all:", sum(size_of(page) == 0 for page in training))
print("spellings of the 3 sources: ", len({name for page in training for name in page["sources"]}))

plot_histogram(
    [size_of(page) for page in training], title="Pages differ widely in size", xlabel="tokens"
)

# %% [markdown]
# A page is ragged twice over: in its number of sentences, and in their lengths.

# %%
predict("project-block-padding")

# %%
block_size = in_sentences = row_size = 0
for start in range(0, len(training), 32):  # the pages are in random order already
    group = training[start : start + 32]
    parts = [[ids for ids in [p.get("heading"), *p["sentences"]] if ids] for p in group]
    longest = max(len(ids) for page_parts in parts for ids in page_parts)
    block_size += len(group) * max(map(len, parts)) * longest
    in_sentences += sum(map(len, parts)) * longest
    row_size += len(group) * max(map(size_of, group))

tokens = sum(map(size_of, training))
print(f"along S, {in_sentences / block_size:.0%} of the block is rows that are in use")
print(f"along T, {tokens / in_sentences:.0%} of those rows is tokens")
assert in_sentences / block_size < 0.5 and tokens / in_sentences < 0.5

padding = {
    "a block [B, S, T]": 1 - tokens / block_size,
    "a row for each page [B, T]": 1 - tokens / row_size,
    "your budget": 0.3,
}
plot_bars(padding, title="Shuffled batches of 32 pages", xlabel="padding", fmt="{:.0%}")
assert 0.75 < 1 - tokens / block_size < 0.85 and 1 - tokens / row_size > 0.5

# %% [markdown]
# Neither will do as it stands. Sketch your batch on paper before you write any code.
#
# ### How the checks work
#
# - Each makes a scrapbook of its own, like this one but with other pages. A verdict shows the call
#   that makes it, names the first promise that is broken, and gives the evidence.
# - One promise holds throughout. **Pages unchanged:** leave the list, and all that is in it, as you
#   found it.
# - A check stops after 300,000 lines of your code, or 3 seconds in loops. The training pages hold
#   about 40,000 tokens, so do not loop over them one by one in every epoch. A small model on the
#   CPU needs under a second, while an LSTM or a transformer may not finish in time.
# - Put all that an answer needs in its cell, in as many functions and classes as you like. A later
#   answer may call what you wrote for an earlier one. The worked answers repeat a few lines
#   instead, so that each runs by itself.
#
# ## 1. Batches to train on (45 minutes)
#
# ### Exercise: `project-loader`
#
# Make `project_loader`. Called with a list of catalogued pages, it gives something that can be
# looped over once for each epoch, such as a `DataLoader`. If that or its sampler has a `set_epoch`,
# the check calls it.
#
# So that the check can read it, a batch is a dict with these three keys, and any others you want:
#
# | Key | Holds |
# |---|---|
# | `page` | the numbers of its `B` pages, as a list or a tensor |
# | `input_ids` | their tokens, in one tensor of ints, of any shape and in any order |
# | `targets` | `[B, 3]`: for each page and each name in `SOURCES`, 1 if it is quoted, else 0 |
#
# The promises:
#
# - **Every page once** in each epoch, the blank ones too.
# - **Nothing cut:** every token of a page's heading and sentences is in `input_ids`.
# - **True targets,** however the names are spelt.
# - **Real batches:** the average one holds 5 to 100 pages.
# - **Little padding:** over an epoch, at most 30% of the positions in `input_ids` are padding.
# - **A new order** of batches in each epoch.
#
# ```python
# sum(len(one_batch["page"]) for one_batch in project_loader(training))
# # 500
# ```
#
# Try for a good while before you run `hint("project-loader")`, since the hints give a design away.


# %% exercise="project-loader"
# BEGIN ANSWER
# BLANK: project_loader = ...
def regular_sample(page):
    """All the dirt is dealt with here, once, so that nothing later meets it."""
    ids = []
    for part in [page.get("heading"), *page["sentences"]]:
        ids += part or []
    names = {name.strip().lower() for name in page["sources"]}
    targets = [float(name.lower() in names) for name in SOURCES]
    return {"page": page["page"], "input_ids": ids, "targets": torch.tensor(targets)}


def project_loader(pages):
    samples = [regular_sample(page) for page in pages]
    batches = BucketBatchSampler([len(sample["input_ids"]) for sample in samples], batch_size=32)
    collate = PadCollator({"input_ids": 0}, mask=True)
    # The order changes when the training loop calls loader.batch_sampler.set_epoch(epoch).
    return DataLoader(samples, batch_sampler=batches, collate_fn=collate)


# END ANSWER


# %% [markdown]
# The check counts tokens, and cannot tell whether each sits in the right row. So draw a batch of
# yours with `show_batch`, and read a page back from it. The next cell fetches one. Until your
# loader passes, it uses the worked one, whose shapes give that design away.

# %% tags=["nbval-ignore-output"]
first_batch = next(iter(yours_or_worked("project-loader", project_loader)(training)))

for key, value in first_batch.items():
    print(f"{key:>10}:", getattr(value, "shape", type(value).__name__))

# %% [markdown]
# ## 2. A model, and its answers (60 minutes)
#
# ### Exercise: `project-classifier`
#
# Make `project_classifier`. Called with a list of catalogued pages, it trains a new model and gives
# back a predictor. That is called with a list of `N` new pages, one or more, and gives `[N, 3]`:
# the probability that each page quotes each name in `SOURCES`.
#
# - **An answer for each** page, from 0 to 1, even if it is blank.
# - **In order:** row `i` is for page `i` of the list.
# - **The same in any batch:** a page gets the same answer alone as among others, to within 0.001.
# - **Real batches** of at least 5 pages on average, in training and for a long list of new pages.
# - **Any mix of sources:** for some of the new pages it says yes to two or three.
# - **A useful score** of at least 70%. A probability above 0.5 counts as yes, and the score is the
#   share of the `N * 3` answers that are right.
#
# This check does not read your training batches, so train on the loader that has passed.
#
# ```python
# project_classifier(training)(new[:2]).shape
# # [2, 3]
# ```


# %% exercise="project-classifier"
# BEGIN ANSWER
# BLANK: project_classifier = ...
def page_sample(page):
    ids = []
    for part in [page.get("heading"), *page["sentences"]]:
        ids += part or []
    names = {name.strip().lower() for name in page.get("sources", [])}
    targets = [float(name.lower() in names) for name in SOURCES]
    return {"input_ids": ids, "targets": torch.tensor(targets)}


class PageModel(nn.Module):
    """Each token has a vote for each source, and a page's logits are the mean of its votes."""

    def __init__(self):
        super().__init__()
        # Starting at zero, a token that training never met has no opinion.
        self.votes = nn.Embedding.from_pretrained(torch.zeros(4000, len(SOURCES)), freeze=False)

    def forward(self, batch):
        # masked_mean gives zeros for a blank page, and not 0 / 0.
        return masked_mean(self.votes(batch["input_ids"]), batch["mask"])


def project_classifier(pages):
    collate = PadCollator({"input_ids": 0}, mask=True)
    samples = [page_sample(page) for page in pages]
    batches = BucketBatchSampler([len(sample["input_ids"]) for sample in samples], batch_size=32)
    model = PageModel()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.3)
    for epoch in range(2):
        batches.set_epoch(epoch)
        for batch in DataLoader(samples, batch_sampler=batches, collate_fn=collate):
            optimizer.zero_grad()
            F.binary_cross_entropy_with_logits(model(batch), batch["targets"]).backward()
            optimizer.step()

    @torch.no_grad()
    def predictor(new_pages):
        # Unsorted batches hold more padding, but their answers come out in order.
        loader = DataLoader(list(map(page_sample, new_pages)), batch_size=64, collate_fn=collate)
        return torch.cat([model(batch) for batch in loader]).sigmoid()

    return predictor


# END ANSWER


# %% [markdown]
# A score means little without a baseline beside it. `truth` holds the right answers for `new`.

# %% tags=["nbval-ignore-output"]
make_predictor = yours_or_worked("project-classifier", project_classifier)

torch.manual_seed(0)
rows = make_predictor(training)(new)
says_yes = torch.stack([torch.as_tensor(row).cpu() for row in rows]) > 0.5

scores = {
    "always yes": truth.float().mean().item(),
    "always no": (~truth).float().mean().item(),
    "the goal": 0.7,
    "the model": (says_yes == truth).float().mean().item(),
}
plot_bars(scores, title="Which sources does a new page quote?", xlabel="score", fmt="{:.0%}")
assert max(scores["always yes"], scores["always no"]) < 0.55 < scores["the model"]

# %% [markdown]
# ## 3. The requirements change (45 minutes)
#
# Now the library wants a source for each *sentence*. A colleague has a model for that, which you
# may not change. It takes padded rows of one sentence each, and it runs on a machine with little
# memory. Here is a stand-in, which adds up how typical each token is of each source.


# %%
class SentenceModel(nn.Module):
    def __init__(self, texts, labels):
        super().__init__()
        counts = torch.ones(len(vocabulary), len(SOURCES))
        for text, label in zip(texts, labels):
            counts[data.encode(text), label] += 1
        self.embed = nn.Embedding.from_pretrained((counts / counts.sum(dim=0)).log())

    def forward(self, input_ids, attention_mask):
        return masked_mean(self.embed(input_ids), attention_mask)


known = data.author_sentences()
sentence_model = SentenceModel(known.texts[:2400], known.labels[:2400])  # none is on a new page

# %% [markdown]
# ### Exercise: `project-labeller`
#
# Make `project_labeller`. It is called with a list of new pages and such a model.
# `model(input_ids, attention_mask)` takes two tensors `[N, T]` on the CPU, with the mask True or 1
# at real tokens. It gives `[N, 3]`: a score for each name in `SOURCES`.
#
# - **In place:** the result has a list for each page, with an item for each entry of its
#   `sentences`. That is the name with the highest score, or None if the sentence is unreadable.
# - **Whole sentences:** each row that the model gets is one readable sentence. Headings are not
#   sent.
# - **Fits in memory:** no call has more than 512 positions, `N * T`. A sentence has at most 60
#   tokens.
# - **Real batches:** the average call has at least 12 rows.
# - **Little padding:** at most 30% of all the positions that the model gets.
#
# ```python
# torn = {"page": 1, "sentences": [None, data.encode("The whale struck the boat.")]}
# project_labeller([torn, {"page": 2, "sentences": []}], sentence_model)
# # [[None, "Melville"], []]
# ```


# %% exercise="project-labeller"
# BEGIN ANSWER
# BLANK: project_labeller = ...
def project_labeller(pages, model):
    # The sample is a sentence, and it carries the place that its answer goes back to.
    rows, places = [], []
    for page_index, page in enumerate(pages):
        for position, ids in enumerate(page["sentences"]):
            if ids:
                rows.append(ids)
                places.append((page_index, position))

    names = [[None] * len(page["sentences"]) for page in pages]
    for indices in BucketBatchSampler([len(ids) for ids in rows], max_tokens=512):
        padded = pad([rows[i] for i in indices])
        with torch.no_grad():
            best = model(padded.values, padded.mask).argmax(dim=1)
        for i, label in zip(indices, best.tolist()):
            page_index, position = places[i]
            names[page_index][position] = SOURCES[label]
    return names


# END ANSWER


# %%
labelled = yours_or_worked("project-labeller", project_labeller)(new, sentence_model)

for page, page_names in zip(new[:3], labelled):
    print("page", page["page"])
    for ids, name in zip(page["sentences"], page_names):
        words = " ".join(vocabulary[i] for i in ids or []).replace(" ##", "")
        print(f"{name!s:>20}  {words[:70]}")

# %% [markdown]
# ## Other designs
#
# Once you pass, read the worked answers with `solution("project-loader")` and so on. They are one
# design of several, and each of these can keep the promises of the first two parts:
#
# | `input_ids` | Good | The price |
# |---|---|---|
# | a padded row for each page | any layer takes it | batch mates must be of like size |
# | all pages end to end | no padding, and a plain shuffle | the layers must take offsets |
# | a row for each sentence | the model sees where each ends | each row must name its page |
# | a jagged nested tensor | no padding, and it keeps its offsets | not every layer takes it |
#
# **Offsets** are the positions at which the pages start in the joined row, and `nn.EmbeddingBag`
# takes them. A **jagged nested tensor** holds that row and its offsets as one object. Make one with
# `torch.nested.nested_tensor(rows, layout=torch.jagged)`, or see section 6 of
# [lesson 17](17_chat_and_preferences.ipynb).
#
# To go further, build a second one and time the two. Or give your loader to `course_lib.audit`, or
# see how far above the goal you can get.
#
# ## Quiz

# %%
quiz("19")

# %% [markdown]
# ## Recap
#
# | With data of your own | Because |
# |---|---|
# | count the odd records first | a test batch will not hold them, and an epoch will |
# | make each record regular, once | the collator and the model then have no special cases |
# | decide what a sample is | it was a page for one job, and a sentence for another |
# | work out the padding before you choose a layout | the waste of two ragged axes compounds |
# | keep each sample's number with it | you can then count an epoch, and put answers back |
# | write the promises down, and test them | they still hold when the design changes |
#
# In the torch docs:
# [EmbeddingBag](https://docs.pytorch.org/docs/stable/generated/torch.nn.EmbeddingBag.html),
# [BCEWithLogitsLoss](https://docs.pytorch.org/docs/stable/generated/torch.nn.BCEWithLogitsLoss.html),
# [nested tensors](https://docs.pytorch.org/docs/stable/nested.html).
#
# That is the last lesson. You have built a pipeline from nothing. The other half of the job is to
# mend one that someone else built, with only a symptom to go on. For that, open a terminal in the
# workbook's folder and run `python3 start.py hunt`.

# %% tags=["nbval-ignore-output"]
progress("19")

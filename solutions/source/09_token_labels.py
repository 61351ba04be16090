# %% [markdown]
# # 09 · Token labels
#
# People label words, and models read tokens. Between the two stands a tokenizer that cuts some
# words into pieces and adds tokens of its own. If the labels do not follow, the batch still has the
# right shape and the loss still falls.
#
# You will carry tags from words to tokens and back again, train a tagger in English and in
# Cantonese, and score it without counting padding. The task is called **token classification**, and
# named entity recognition (NER) is its best-known case. Allow a little over two hours, with a place
# to stop after section 3. The last two exercises are a stretch.

# %% tags=["nbval-ignore-output"]
from collections import Counter
from itertools import accumulate

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader
from transformers import AutoTokenizer, DataCollatorForTokenClassification

import course_lib
from course_lib import check, hint, judge, predict, progress, quiz, solution, yours_or_worked
from course_lib import data, pick_device, plot_bars, plot_curves, show_batch, to_device

torch.manual_seed(0)
device = pick_device()
print("device:", device)

# %% [markdown]
# ## Seven tags for eleven tokens
#
# Here is one of the 301 questions about the weather, with a tag for each word. A run of words that
# names a place, a time or a kind of weather is a **span**. `B-` marks the first word of a span,
# `I-` a later word, and `O` a word outside any. These are called **BIO tags**.

# %%
queries = data.weather_queries()
tokenizer = data.english_tokenizer()
words, tags = queries.words[6], queries.tags[6]

[(word, queries.classes[tag]) for word, tag in zip(words, tags)]

# %% [markdown]
# The text is already cut into words, and `is_split_into_words=True` tells the tokenizer so.
# Without it, a list of strings means a batch of texts. We remember to put a -100 in front for
# `[CLS]`, and leave the rest to the collator.


# %%
def by_position(tokenizer, words, tags):
    return {**tokenizer(words, is_split_into_words=True), "labels": [-100, *tags]}


collator = DataCollatorForTokenClassification(tokenizer)
predict("word-tags-by-position")


# %%
def show_tags(batch, tokenizer, classes):
    """One sample, with each label under its token."""
    tokens = tokenizer.convert_ids_to_tokens(batch["input_ids"][0])
    names = [-100 if label == -100 else classes[label] for label in batch["labels"][0].tolist()]
    show_batch({"tokens and labels": [tokens, names]})


show_tags(collator([by_position(tokenizer, words, tags)]), tokenizer, queries.classes)

# %% [markdown]
# "chillier" became three **subwords**, or pieces, and every later tag is two places early. The time
# has moved from "next week" to "##ill ##ier", and "week" has no label at all. Nothing raised.
#
# ## 1. Which word is this token from? (30 minutes)
#
# It is tempting to go by the `##` that marks a later piece, and count every other token as a new
# word. The tokenizer has a better answer. `word_ids()` gives each token the index of its word, and
# gives `None` to a special token.

# %%
clock = tokenizer(["foggy", "at", "six", "o'clock"], is_split_into_words=True)

show_batch({"tokens and word ids": [clock.tokens(), clock.word_ids()]})

# %% [markdown]
# "o'clock" is three tokens with no `##` among them, so the tempting rule would find six words.
# Other tokenizers mark pieces in other ways, too. `word_ids` works for them all.
#
# The usual approach is to give a word's tag to its **first piece**, and -100 to everything else.
# Each word then counts once in the loss, however many pieces it has. Two things can surprise you.
# With truncation, the last words have no tokens. And a word can vanish from the middle, if it holds
# only characters that the tokenizer throws away, such as the zero-width space of scraped text.

# %%
cut = tokenizer(words, is_split_into_words=True, truncation=True, max_length=7)
gap = tokenizer(["rain", "\u200b", "today"], is_split_into_words=True)

print("7 words, truncated: ", cut.word_ids())
print("3 words, one unseen:", gap.word_ids())

# %% [markdown]
# ### Exercise: `align-labels`
#
# `word_ids` is a list as above, for one text, and `tags` has an int for each word. Return a list
# with a label for each token: the word's tag at its first piece, and -100 at later pieces and at
# `None`. Any word may have no tokens, and there may be any number of `None` at either end.
#
# ```python
# align_labels([None, 0, 1, 1, 2, None], tags=[0, 3, 4])
# # [-100, 0, 3, -100, 4, -100]
# ```
#
# If you are stuck, run `hint("align-labels")` in a new cell, up to three times.
# `solution("align-labels")` shows a worked answer.


# %% exercise="align-labels"
def align_labels(word_ids, tags):
    # BEGIN ANSWER
    labels, previous = [], None
    for word in word_ids:
        is_first_piece = word is not None and word != previous
        labels.append(tags[word] if is_first_piece else -100)
        previous = word
    return labels
    # END ANSWER


# %% [markdown]
# `yours_or_worked` gives your function if it passes, and the worked answer until then. Align in the
# Dataset, while you still have the tokenizer's own result: a plain dict has no `word_ids`.

# %%
align = yours_or_worked("align-labels", align_labels)


def by_word(tokenizer, words, tags):
    encoding = tokenizer(words, is_split_into_words=True)
    return {**encoding, "labels": list(align(encoding.word_ids(), tags))}


show_tags(collator([by_word(tokenizer, words, tags)]), tokenizer, queries.classes)

# %% [markdown]
# ### A tag on every piece
#
# The other approach is to label all the pieces. That gives the model more to learn from, and gives
# long words more weight. But you cannot just copy the tag. `B-` means that a span *begins*, so the
# two pieces of "paris" would turn into two places.
#
# ### Exercise: `spread-labels`
#
# Do as before, but label the later pieces too. `classes` lists the names of the tags, in no special
# order. After a `B-` tag, later pieces get the `I-` tag of the same kind, which is always in the
# list. Any other tag is repeated. `None` still gets -100. A kind may have a hyphen of its own, as
# in `B-job-title`.
#
# ```python
# classes = ["O", "I-place", "B-place"]
# spread_labels([None, 0, 0, 1, 1, None], tags=[0, 2], classes=classes)
# # [-100, 0, 0, 2, 1, -100]
# ```


# %% exercise="spread-labels"
def spread_labels(word_ids, tags, classes):
    # BEGIN ANSWER
    labels, previous = [], None
    for word in word_ids:
        if word is None:
            labels.append(-100)
        elif word == previous and classes[tags[word]].startswith("B-"):
            labels.append(classes.index("I-" + classes[tags[word]][2:]))
        else:
            labels.append(tags[word])
        previous = word
    return labels
    # END ANSWER


# %%
paris = tokenizer(queries.words[77], is_split_into_words=True)
spread = yours_or_worked("spread-labels", spread_labels)

every_piece = {**paris, "labels": spread(paris.word_ids(), queries.tags[77], queries.classes)}
show_tags(collator([every_piece]), tokenizer, queries.classes)

# %% [markdown]
# Whichever approach you train with, score one piece a word. Otherwise the score depends on the
# tokenizer, and two models cannot be compared. We keep to first pieces from here on.
#
# ## 2. A tagger, and what alignment is worth (10 minutes)
#
# This tagger looks at each token and its two neighbours on either side. A layer that slides such a
# window along a row is called a **convolution**. The tagger gives **logits** `[B, T, C]`: a score
# for each of `C` classes at every token. It sets the padding to zero first, which is also what the
# convolution sees beyond the end of a row. The [warm-up](00a_warm_up.ipynb) covers the
# `nn.Embedding` and the broadcasting that it uses, and the indexing with bool masks of section 3.


# %%
class Tagger(nn.Module):
    def __init__(self, vocabulary_size, class_count):
        super().__init__()
        self.embed = nn.Embedding(vocabulary_size, 48)
        self.window = nn.Conv1d(48, 64, kernel_size=5, padding=2)
        self.head = nn.Linear(64, class_count)

    def forward(self, input_ids, attention_mask):
        x = self.embed(input_ids) * attention_mask[:, :, None]
        return self.head(self.window(x.transpose(1, 2)).transpose(1, 2).relu())


def train(features, tokenizer, classes, epochs):
    torch.manual_seed(0)
    model = Tagger(len(tokenizer), len(classes)).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    collate = DataCollatorForTokenClassification(tokenizer)
    loader = DataLoader(features, batch_size=32, shuffle=True, collate_fn=collate)
    losses = []
    for _ in range(epochs):
        total = 0.0
        for batch in loader:
            batch = to_device(batch, device)
            logits = model(batch["input_ids"], batch["attention_mask"])
            loss = F.cross_entropy(logits.flatten(0, 1), batch["labels"].flatten())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        losses.append(total / len(loader))
    return model.cpu().requires_grad_(False), losses  # on the CPU, to be looked at


# %% [markdown]
# We train it twice on 240 questions, once with each kind of labels, and keep 61 back.

# %% tags=["nbval-ignore-output"]
aligned = [by_word(tokenizer, *pair) for pair in zip(queries.words, queries.tags)]
shifted = [by_position(tokenizer, *pair) for pair in zip(queries.words, queries.tags)]

tagger, losses = train(aligned[:240], tokenizer, queries.classes, epochs=12)
shifted_tagger, shifted_losses = train(shifted[:240], tokenizer, queries.classes, epochs=12)

curves = {"by word": losses, "by position": shifted_losses}
plot_curves(curves, title="Both losses fall", xlabel="epoch", ylabel="training loss")
assert losses[-1] < losses[0] / 5 and shifted_losses[-1] < shifted_losses[0] / 5

# %% [markdown]
# Either curve would pass for healthy. A model can learn 240 questions by heart, wherever their
# labels sit. To tell the two apart we need their answers on new questions, word by word.
#
# ## 3. The predict mask, and the way back to words (20 minutes)
#
# A tagging batch has two masks in it. The attention mask says what the model may **read**. The
# **predict mask** says where its answer **counts**. Older code carries it as a field, as in lesson
# 05. Hugging Face folds it into the labels, and `labels != -100` gets it back.

# %%
three = collator([aligned[77], aligned[6], aligned[39]])

show_batch({**three, "predict_mask": three["labels"] != -100}, tokens=tokenizer)

# %% [markdown]
# The two ways of writing it give the same loss. With a predict mask, the tags elsewhere can be
# anything, but every loss has to remember the mask. With -100, the loss remembers for you.

# %%
three_logits = tagger(three["input_ids"], three["attention_mask"])
counts, tag_ids = three["labels"] != -100, three["labels"].clamp(min=0)

by_mask = F.cross_entropy(three_logits[counts], tag_ids[counts])
by_label = F.cross_entropy(three_logits.flatten(0, 1), three["labels"].flatten())
print("the same loss:", torch.allclose(by_mask, by_label, atol=1e-5))

# %% [markdown]
# The predict mask has one thing in its favour. In use there are no labels, so there is no -100 to
# go by, and you still have to know which outputs to read. It comes from `word_ids` alone: align
# any tags at all, and see where they land.

# %%
asked = [["will", "it", "be", "foggy", "in", "paris", "tomorrow"], ["weather", "in", "ohio"]]
encoded = tokenizer(asked, is_split_into_words=True, padding=True, return_tensors="pt")

landed = [align(encoded.word_ids(row), [0] * len(asked[row])) for row in range(len(asked))]
asked_mask = torch.tensor(landed) != -100
shown = {"input_ids": encoded["input_ids"], "predict_mask": asked_mask}
show_batch(shown, mask=encoded["attention_mask"], tokens=tokenizer)

# %% [markdown]
# Note the `row` in `word_ids(row)`. Leave it out, and you get row 0's words for every row.
#
# ### Exercise: `word-tags`
#
# Given float `logits` `[B, T, C]` and a bool `predict_mask` `[B, T]`, True at first pieces, return
# a list of `B` lists of Python ints: for each row, the highest-scoring class at each True, in
# order. A row with no True gives an empty list. The inputs may be on a GPU.
#
# ```python
# logits = torch.tensor([[[9., 0., 0.], [0., 1., 5.], [0., 7., 0.], [4., 2., 0.]]])
# word_tags(logits, torch.tensor([[False, True, False, True]]))
# # [[2, 0]]
# ```


# %% exercise="word-tags"
def word_tags(logits, predict_mask):
    # BEGIN ANSWER
    best = logits.argmax(dim=-1)  # [B, T]
    return [row[keep].tolist() for row, keep in zip(best, predict_mask)]
    # END ANSWER


# %% tags=["nbval-ignore-output"]
read_tags = yours_or_worked("word-tags", word_tags)

for question, guessed in zip(asked, read_tags(tagger(**encoded), asked_mask), strict=True):
    print([(word, queries.classes[tag]) for word, tag in zip(question, guessed, strict=True)])

# %% [markdown]
# `strict=True` makes `zip` raise if the lengths differ. Use it here: a word that was cut off, or
# that vanished, has no tag, and after a vanished word every tag would slip by one.
#
# **A good place to stop.** You can carry tags from words to tokens and back. The rest scores a
# tagger, which shows what the bug costs, and handles labels that are marked on characters.
#
# ## 4. Scores that skip padding (30 minutes)
#
# The loss skips -100 by itself. Your own metrics do not. Here is the correctly aligned tagger on
# the held-out questions, scored in the first way that comes to mind.

# %%
held_out = collator(aligned[240:])
held_out_logits = tagger(held_out["input_ids"], held_out["attention_mask"])
correct = held_out_logits.argmax(dim=-1) == held_out["labels"]

predict("accuracy-over-all-cells")

# %% tags=["nbval-ignore-output"]
ways = {
    "all positions": correct.float().mean(),
    "where attention_mask is 1": correct[held_out["attention_mask"] == 1].float().mean(),
    "where there is a label": correct[held_out["labels"] != -100].float().mean(),
}
plot_bars(ways, title="One tagger, three accuracies", xlabel="accuracy", fmt="{:.0%}")

everywhere, attended, labelled = ways.values()
assert everywhere < 0.45 < attended < 0.7 and labelled > 0.8

# %% [markdown]
# No guess can equal -100, so each ignored position counts as a mistake. The attention mask is not
# enough either, because special tokens and later pieces are real tokens with no label. Lesson 07
# had the opposite fault: tags padded with 0 made the score too high.
#
# ### Exercise: `word-accuracy`
#
# `batches` is a list of pairs: float `logits` `[B, T, C]` and int64 `labels` `[B, T]`. Return, as a
# Python float, the share of all the labels other than -100 whose class has the highest logit. Every
# word counts the same, whichever batch it is in. `B` and `T` vary. A batch may have no labels at
# all, but some batch has one.
#
# ```python
# # These logits always guess 1.
# logits = torch.tensor([[[0., 1.], [0., 1.], [0., 1.]]])
# first, second = torch.tensor([[1, 1, 1]]), torch.tensor([[-100, 0, -100]])
# word_accuracy([(logits, first), (logits, second)])
# # 0.75
# ```


# %% exercise="word-accuracy"
def word_accuracy(batches):
    # BEGIN ANSWER
    right = total = 0
    for logits, labels in batches:
        right += (logits.argmax(dim=-1) == labels).sum().item()  # no guess equals -100
        total += (labels != -100).sum().item()
    return right / total
    # END ANSWER


# %% [markdown]
# A correct score does not depend on the batch size. And now we can compare our two taggers.

# %% tags=["nbval-ignore-output"]
accuracy_of = yours_or_worked("word-accuracy", word_accuracy)


def score(model, features, batch_size=32, collate=collator):
    loader = DataLoader(features, batch_size=batch_size, collate_fn=collate)
    return accuracy_of([(model(b["input_ids"], b["attention_mask"]), b["labels"]) for b in loader])


by_size = {size: score(tagger, aligned[240:], size) for size in (1, 8, 61)}
print("by batch size:", {size: f"{value:.1%}" for size, value in by_size.items()})
assert max(by_size.values()) - min(by_size.values()) < 0.005

held_out_tags = queries.tags[240:]
accuracies = {
    "by word": by_size[1],
    "by position": score(shifted_tagger, aligned[240:]),
    "by position, and read so too": score(shifted_tagger, shifted[240:]),
    "always O": sum(row.count(0) for row in held_out_tags) / sum(map(len, held_out_tags)),
}
for name, value in accuracies.items():
    print(f"{name:29} {value:.0%}")
assert accuracies["by word"] - 0.05 > accuracies["by position, and read so too"]
assert accuracies["by word"] - 0.08 > accuracies["by position"] > accuracies["always O"] > 0.5

# %% [markdown]
# The bug costs a lot, even if we make the same mistake when we read the answers. And accuracy
# flatters it. More than half of the words are `O`, so a tagger that finds nothing scores over 50%.
# Whoever asks about the weather needs the whole place and the whole time. So taggers are scored on
# spans: a span is right only if its kind, its start and its end all are.
#
# ### Exercise (stretch): `tag-spans`
#
# Given a list of tag names, one a word, return a list of its spans from left to right. Each is a
# tuple `(kind, start, end)`, where `end` is one past the last word, as in a slice. A `B-` tag
# always begins a span. An `I-` tag continues the span of the word before if that is of the same
# kind. A model can put one anywhere, so otherwise it begins a span too. A kind may have a hyphen of
# its own, as in `B-job-title`.
#
# ```python
# tag_spans(["O", "B-place", "I-place", "B-time", "O", "I-time"])
# # [("place", 1, 3), ("time", 3, 4), ("time", 5, 6)]
# ```


# %% exercise="tag-spans"
def tag_spans(names):
    # BEGIN ANSWER
    spans, open_kind = [], None
    for position, name in enumerate(names):
        kind = None if name == "O" else name[2:]
        if name.startswith("I-") and kind == open_kind:
            spans[-1] = (kind, spans[-1][1], position + 1)
        elif kind is not None:
            spans.append((kind, position, position + 1))
        open_kind = kind
    return spans
    # END ANSWER


# %% [markdown]
# The usual score is **F1**: twice the number of right spans, divided by the number guessed plus the
# number that there really are. It is 1 only if nothing is missed and nothing is made up.

# %% tags=["nbval-ignore-output"]
find_spans = yours_or_worked("tag-spans", tag_spans)


def all_spans(rows):
    named = [[queries.classes[tag] for tag in row] for row in rows]
    return {(number, *span) for number, row in enumerate(named) for span in find_spans(row)}


def span_f1(model):
    logits = model(held_out["input_ids"], held_out["attention_mask"])
    guessed = all_spans(read_tags(logits, held_out["labels"] != -100))
    true = all_spans(held_out_tags)
    return 2 * len(guessed & true) / (len(guessed) + len(true))


f1 = {"by word": span_f1(tagger), "by position": span_f1(shifted_tagger)}
bars = {f"{name}: accuracy": accuracies[name] for name in f1}
bars |= {f"{name}: span F1": f1[name] for name in f1}
plot_bars(bars, title="What alignment is worth", xlabel="held-out score", fmt="{:.0%}")
assert f1["by word"] > f1["by position"] + 0.15

# %% [markdown]
# ## 5. Text without spaces (25 minutes)
#
# Chinese is written with no spaces, and a word is one character or several. These are 2,000
# utterances of Cantonese conversation, which the corpus cuts into words, each with its part of
# speech. Like Chinese BERT's, our tokenizer makes a token of every character.

# %%
speech = data.cantonese_utterances()
cantonese = data.cantonese_tokenizer()
cantonese_collator = DataCollatorForTokenClassification(cantonese)
said, parts = speech.words[41], speech.tags[41]  # "It is a wise choice."

print(said)
show_tags(cantonese_collator([by_word(cantonese, said, parts)]), cantonese, speech.classes)

# %% [markdown]
# `by_word` needed no change. There is no `##` anywhere, so `word_ids` is the only record that
# 明 and 智 make one word, "wise". Tags by position cost more here. The questions had long runs of
# `O`, where a tag that slips often lands on its like, and parts of speech have few such runs.

# %% tags=["nbval-ignore-output"]
spoken = [by_word(cantonese, *pair) for pair in zip(speech.words, speech.tags)]
spoken_shifted = [by_position(cantonese, *pair) for pair in zip(speech.words, speech.tags)]

results = {}
for name, features in {"by word": spoken, "by position": spoken_shifted}.items():
    model, _ = train(features[:1600], cantonese, speech.classes, epochs=3)
    results[name] = score(model, spoken[1600:], collate=cantonese_collator)

plot_bars(results, title="Cantonese parts of speech", xlabel="held-out accuracy", fmt="{:.0%}")
assert results["by word"] > 0.8 and results["by position"] < 0.6

# %% [markdown]
# Often you hold the text as one string, with the labels marked on ranges of its characters.

# %%
text = "".join(said)
predict("word-ids-of-raw-chinese")

# %%
whole = cantonese(text, return_offsets_mapping=True)

print("from words:   ", cantonese(said, is_split_into_words=True).word_ids())
print("from a string:", whole.word_ids())
print("offsets:      ", whole["offset_mapping"])

# %% [markdown]
# Given a string, the tokenizer makes up its own words, and they are not the corpus's. What you can
# trust is the **offsets**: each token's `(start, end)` in the string, so that it came from
# `text[start:end]`. A special token came from nowhere, and gets `(0, 0)`.
#
# ### Exercise (stretch): `offset-labels`
#
# `offsets` has a `(start, end)` for each token. `spans` has a `(start, end, tag)` for each labelled
# range of the same string, in order and without overlap. Return a list with a label for each token:
# a span's tag for the token that starts where the span starts, and -100 for every other. A token
# with `start == end` always gets -100. A span may have no such token, after truncation.
#
# ```python
# offset_labels([(0, 0), (0, 1), (1, 2), (2, 3), (0, 0)], spans=[(0, 2, 7), (2, 3, 0)])
# # [-100, 7, -100, 0, -100]
# ```


# %% exercise="offset-labels"
def offset_labels(offsets, spans):
    # BEGIN ANSWER
    tag_at = {start: tag for start, _, tag in spans}
    return [tag_at.get(start, -100) if start != end else -100 for start, end in offsets]
    # END ANSWER


# %% [markdown]
# The two routes should agree. We join each utterance into a string, note where its words lie, and
# compare.

# %%
from_offsets = yours_or_worked("offset-labels", offset_labels)

agreeing = 0
for its_words, its_tags, feature in zip(speech.words, speech.tags, spoken):
    ends = list(accumulate(map(len, its_words)))
    ranges = list(zip([0, *ends], ends, its_tags))
    its_offsets = cantonese("".join(its_words), return_offsets_mapping=True)["offset_mapping"]
    agreeing += list(from_offsets(its_offsets, ranges)) == feature["labels"]

print(f"the same labels for {agreeing} of {len(spoken)} utterances")
assert agreeing == len(spoken)

# %% [markdown]
# Offsets serve for English too, whenever the labels are ranges of characters.
#
# ## Optional: BERT's own tokenizers
#
# The next two cells fetch a tokenizer from the Hugging Face hub, and move on if they cannot. First,
# English BERT. It has 30,522 tokens to our 4,000, so it splits fewer words. Would the bug still
# bite?

# %% tags=["nbval-ignore-output", "hub"]
bert = data.from_hub(AutoTokenizer, "google-bert/bert-base-uncased")

if bert is not None:
    for name, candidate in {"ours": tokenizer, "BERT": bert}.items():
        misplaced = sum(
            by_word(candidate, *pair)["labels"][: len(pair[0]) + 1] != [-100, *pair[1]]
            for pair in zip(queries.words, queries.tags)
        )
        print(f"{name}: tags by position go astray in {misplaced} of {len(aligned)} questions")
    bert_batch = DataCollatorForTokenClassification(bert)([by_word(bert, words, tags)])
    show_tags(bert_batch, bert, queries.classes)

# %% [markdown]
# It would, though less often, which makes it harder to notice. Labels belong to one tokenizer: when
# you change the model, align again.
#
# ### Optional: Chinese BERT on Cantonese
#
# `bert-base-chinese` was made for standard written Chinese, and Cantonese has characters of its
# own. One that is not in the vocabulary becomes `[UNK]`, the unknown token.

# %% tags=["nbval-ignore-output", "hub"]
chinese_bert = data.from_hub(AutoTokenizer, "google-bert/bert-base-chinese")

if chinese_bert is not None:
    characters = Counter("".join(word for row in speech.words for word in row))
    unknown = Counter({c: n for c, n in characters.items() if "[UNK]" in chinese_bert.tokenize(c)})
    print(f"{unknown.total() / characters.total():.1%} unknown, led by", unknown.most_common(3))

    chinese_collator = DataCollatorForTokenClassification(chinese_bert)
    chinese_batch = chinese_collator([by_word(chinese_bert, speech.words[3], speech.tags[3])])
    show_tags(chinese_batch, chinese_bert, speech.classes)

# %% [markdown]
# About one character in twenty is lost. The labels are still in their places, because an `[UNK]`
# keeps its word id. But the model cannot read it, so count them before you choose a model.
#
# ## The version to use at work
#
# Align in the Dataset with `word_ids`, and pad with `DataCollatorForTokenClassification` or
# `PadCollator.for_tokenizer`. They give the same batch. They differ when a sample's labels are not
# as long as its ids, as in the bug that we began with.

# %%
ours = course_lib.PadCollator.for_tokenizer(tokenizer)
torch.testing.assert_close(ours(aligned), dict(collator(aligned)))

for name, collate in {"Hugging Face's": collator, "PadCollator": ours}.items():
    shapes = {key: list(value.shape) for key, value in collate(shifted[6:8]).items()}
    print(f"{name:15}", shapes)

# %% [markdown]
# One fills the labels out to the width of the ids. The other gives them a width of their own, as
# translation needs, and leaves the loss to complain. Neither raises. So make the test yourself,
# once, over the whole data set: a label for every token, and every word's tag back again in order.
# It also finds words that were cut off or vanished.


# %%
def keeps_every_tag(feature, tags):
    labels = feature["labels"]
    return len(labels) == len(feature["input_ids"]) and [y for y in labels if y != -100] == tags


for name, features in {"by word": aligned, "by position": shifted}.items():
    print(f"{name:12}", sum(map(keeps_every_tag, features, queries.tags)), "of", len(features))

# %% [markdown]
# Last, the test from lesson 06, as one call: does a question get the same logits alone as in a
# padded batch?

# %%
report = course_lib.padding_invariance(tagger, aligned[:8], ours)

assert report.ok
report

# %% [markdown]
# ## Quiz

# %%
quiz("09")

# %% [markdown]
# ## Recap
#
# | To | Write |
# |---|---|
# | tokenize words | `tokenizer(words, is_split_into_words=True)` |
# | find a token's word | `encoding.word_ids(row)`, never the `##` |
# | label | the tag at each first piece, and -100 elsewhere |
# | label every piece | `B-` at the first, then `I-` |
# | label a raw string | `return_offsets_mapping=True`, and skip `(0, 0)` |
# | read the answers | index each row with the predict mask |
# | score | count where `labels != -100`, over all batches; for spans, F1 |
# | test | a label for every token, and the words' tags come back |
#
# In the Hugging Face docs:
# [token classification](https://huggingface.co/docs/transformers/tasks/token_classification),
# [word_ids](https://huggingface.co/docs/transformers/main_classes/tokenizer#transformers.BatchEncoding.word_ids),
# [data collators](https://huggingface.co/docs/transformers/main_classes/data_collator).
#
# Next: [10 · Language-model batches](10_language_models.ipynb), where the labels are the text
# itself.

# %% tags=["nbval-ignore-output"]
progress("09")

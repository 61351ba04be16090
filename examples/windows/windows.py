# %% [markdown]
# # Assignment: windows over a time series
#
# A model is to forecast the next hour's temperature from the hours before it. You will cut one
# long series into samples, augment them, and split them so that the test is fair.
#
# Keep this notebook in one folder with the files that came with it. Hand in the notebook alone.
# `temperatures.csv` is made up: two weeks of a daily cycle, with noise.

# %%
import matplotlib.pyplot as plt
import numpy as np
import torch
from torch.utils.data import Dataset

DAY = 24


def read_series(path):
    return torch.from_numpy(np.loadtxt(path, np.float32, delimiter=",", skiprows=1, usecols=1))


temperatures = read_series("temperatures.csv")
print(f"{len(temperatures)} hours")

# %% [markdown]
# ## `sliding-windows` (3 points)
#
# `series` is a float32 tensor `[T]`. Sample `i` is a pair: the `width` values from position `i`
# on, and the one value that follows them, as a tensor with no axes. The dataset holds every such
# pair, in order. It is empty if the series is too short for one.


# %% exercise="sliding-windows"
class WindowDataset(Dataset):
    def __init__(self, series, width):
        self.series, self.width = series, width

    def __len__(self):
        # BEGIN ANSWER
        return max(len(self.series) - self.width, 0)
        # END ANSWER

    def __getitem__(self, index):
        # BEGIN ANSWER
        end = index + self.width
        return self.series[index:end], self.series[end]
        # END ANSWER


# %% [markdown]
# ## `random-crop` (2 points)
#
# Return `size` values in a row from `window`, which has at least that many. Draw the start anew on
# each call, so that every possible crop can come up.


# %% exercise="random-crop"
def random_crop(window, size):
    # BEGIN ANSWER
    start = int(torch.randint(len(window) - size + 1, ()))
    return window[start : start + size]
    # END ANSWER


# %% [markdown]
# ## `naive-error` (2 points)
#
# The forecast to beat is "the same as this hour yesterday". Over all the samples of
# `WindowDataset(series, DAY)`, return its mean absolute error, as a float. There is at least one.


# %% exercise="naive-error"
def naive_error(series):
    # BEGIN ANSWER
    samples = WindowDataset(series, DAY)
    pairs = [samples[index] for index in range(len(samples))]
    return sum(abs(float(target - window[0])) for window, target in pairs) / len(pairs)
    # END ANSWER


# %% [markdown]
# ## `split-by-time` (1 point, judged at grading)
#
# A dataset has `count` samples of this `width`. The last `held_out` are for validation, and there
# is at least one. Return two lists of indices, in order: training, then validation. Training gets
# every earlier sample that shares no hour with a validation sample. A target's hour counts too.


# %% exercise="split-by-time"
def split_by_time(count, width, held_out):
    # BEGIN ANSWER
    first = count - held_out
    return list(range(first - width)), list(range(first, count))
    # END ANSWER


# %% [markdown]
# ## `batch-count` (1 point, judged at grading)
#
# How many batches does a loader make of `WindowDataset(temperatures, DAY)`, with `batch_size=20`
# and `drop_last=False`? Give an int.

# %% exercise="batch-count"
# BEGIN ANSWER
# BLANK: batch_count = ...
batch_count = 16
# END ANSWER

# %% [markdown] written="why-not-shuffle" points=4
# ## `why-not-shuffle` (4 points)
#
# A colleague shuffles all the windows, and then holds out a fifth of them for validation. Will
# their validation error be too high, too low or about right? Explain in a few sentences.
#
# BEGIN ANSWER
# Too low. Neighbouring windows share all but one of their hours, so nearly every validation target
# is also an input of some training sample. The model is tested on hours that it has seen, while in
# use it must forecast hours that it has not.
#
# 1 point for "too low", 2 for the overlap, and 1 for how that differs from real use.
# END ANSWER

# %% [markdown]
# ## `daily-cycle` (2 points)
#
# Plot the mean of `temperatures` at each hour of the day. Label both axes.

# %% plot="daily-cycle" points=2
# BEGIN ANSWER
plt.plot(temperatures.reshape(-1, DAY).mean(0))
plt.xlabel("Hour of the day")
plt.ylabel("Mean temperature (°C)")
plt.show()
# END ANSWER

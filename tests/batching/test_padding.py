import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.utils.rnn import pad_sequence

from course_lib import pad

ragged = st.lists(st.lists(st.integers(-(2**40), 2**40), max_size=9), min_size=1, max_size=6)
sides = st.sampled_from(["right", "left"])
sizes = st.none() | st.integers(1, 8)
FORMS = [list, tuple, lambda r: np.array(r, dtype=np.int64), torch.LongTensor]


@given(ragged, st.integers(-100, 3), sides, st.sampled_from(FORMS))
def test_equals_pad_sequence(rows, value, side, form):
    values, lengths, mask = pad([form(row) for row in rows], value, side=side)
    tensors = [torch.LongTensor(row) for row in rows]
    torch.testing.assert_close(values, pad_sequence(tensors, True, value, side))
    torch.testing.assert_close(lengths, torch.tensor(list(map(len, rows))))
    torch.testing.assert_close(mask, pad_sequence([t == t for t in tensors], True, False, side))


@given(ragged, sides, sizes, sizes, st.sampled_from(FORMS))
def test_unpadding_recovers_the_truncated_rows(rows, side, multiple, limit, form):
    values, lengths, mask = pad(map(form, rows), side=side, multiple_of=multiple, max_length=limit)
    assert [v[m].tolist() for v, m in zip(values, mask)] == [row[:limit] for row in rows]
    assert values.shape[1] % (multiple or 1) == 0
    assert 0 <= values.shape[1] - lengths.max() < (multiple or 1)


@pytest.mark.parametrize("form", [torch.clone, torch.Tensor.numpy, torch.Tensor.tolist, list])
@pytest.mark.parametrize("side", ["right", "left"])
def test_trailing_dimensions(form, side):
    rows = [torch.rand(length, 2, 3) for length in (2, 0, 4)]
    expected = pad_sequence(rows, True, -1, side)
    torch.testing.assert_close(pad(map(form, rows), -1, side=side).values, expected)


@pytest.mark.parametrize(
    ("rows", "value", "expected"),
    [
        ([[1, 2], [0.5]], 0, torch.tensor([[1, 2], [0.5, 0]])),
        ([[1, 2.5], [3]], 0, torch.tensor([[1, 2.5], [3, 0]])),
        ([torch.tensor([1, 2]), torch.tensor([0.5])], 0, torch.tensor([[1, 2], [0.5, 0]])),
        ([[1, 2], [3]], 0.5, torch.tensor([[1, 2], [3, 0.5]])),
        ([[1, 2], [3]], -np.inf, torch.tensor([[1, 2], [3, -np.inf]])),
        ([[1, 2], [3]], 0.0, torch.tensor([[1, 2], [3, 0]])),
        ([torch.tensor([]), torch.tensor([3])], 0, torch.tensor([[0], [3]])),
        ([[True], [False, True]], False, torch.tensor([[True, False], [False, True]])),
        ([np.uint8([1, 2]), np.uint8([3])], -100, torch.tensor([[1, 2], [3, -100]])),
        ([np.uint16([1, 2]), np.uint16([3])], -100, torch.tensor([[1, 2], [3, -100]])),
        ([np.arange(3)[::-1], range(1)], 9, torch.tensor([[2, 1, 0], [0, 9, 9]])),
        ([np.float64([1]), np.float64([])], 0, torch.tensor([[1], [0]], dtype=torch.float64)),
        ([torch.ones(1).bfloat16()] * 2, 0, torch.ones(2, 1).bfloat16()),
        ([[], []], 0, torch.zeros(2, 0, dtype=torch.int64)),
    ],
)
def test_dtype_holds_every_value(rows, value, expected):
    torch.testing.assert_close(pad(rows, value).values, expected)


def test_gradients_reach_the_rows_that_were_kept():
    rows = [torch.ones(length, requires_grad=True) for length in (1, 3)]
    (pad(rows, side="left", max_length=2).values * torch.tensor([2, 5])).sum().backward()
    assert [row.grad.tolist() for row in rows] == [[5], [2, 5, 0]]


def test_tensors_stay_on_their_device(other_device):
    rows = [torch.ones(length).to(other_device) for length in (1, 3)]
    assert {tensor.device for tensor in pad(rows)} == {other_device}


def test_result_shares_no_memory_with_the_rows():
    row = torch.tensor([1, 2])
    pad([row]).values.zero_()
    assert row.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([], {}, "empty"),
        ([[1], None], {}, "sample 1 is None"),
        ([[1], 2], {}, "sample 1 is 2"),
        ([[1], "ab"], {}, "sample 1 is 'ab'"),
        ([[1], [2, None]], {}, r"sample 1 is \[2, None\]"),
        ([[1], ["2"]], {}, "sample 1"),
        ([[1], [2**70]], {}, "sample 1"),
        ([torch.tensor(1)], {}, "sample 0"),
        (
            [torch.ones(2, 1), torch.ones(2, 3), torch.ones(1, 3)],
            {},
            r"sample 0 has steps of shape \[1\]",
        ),
        ([[1]], {"side": "top"}, "side"),
        ([[1]], {"multiple_of": 0}, "multiple_of"),
        ([[1]], {"max_length": -1}, "max_length"),
        ([[1]], {"value": None}, "pad value"),
    ],
)
def test_bad_input_names_its_cause(rows, options, message):
    with pytest.raises(ValueError, match=message):
        pad(rows, **options)


def test_importing_the_library_loads_nothing_else():
    code = (
        "import sys, course_lib; assert 'torch' not in sys.modules\n"
        "from course_lib import pad, PadCollator, MaskedLMCollator, BucketBatchSampler\n"
        "print({'transformers', 'matplotlib', 'IPython', 'course_lib.checking'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

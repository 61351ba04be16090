"""CUDA's rules. Where there is a GPU these run on it, which tests the pretend one's model too."""

import pytest
import torch
import torch.nn.functional as F

ALLOWED = [
    "torch.arange(3, device=x.device) + x",
    "torch.arange(3, device=x.device.type) + x",
    "torch.arange(3, device=str(x.device)) + x",
    "torch.arange(3).to(x.device) + x",
    "torch.arange(3).to(device=x.device, dtype=torch.int32) + x",
    "torch.arange(3).to(x) + x",
    "torch.arange(3).type_as(x) + x",
    "x.new_ones(3) + torch.zeros_like(x) + x.new_tensor([1, 2, 3])",
    "torch.as_tensor(x) + x.float().long().data + x.to(torch.int32)",
    "torch.tensor(2) * x",
    "x[torch.tensor([0, 1])]",
    "x[torch.tensor([True, False, True])]",
    "torch.stack([item for item in x])",
    "x.sort().values + x[None].T.max(1).values",
    "F.pad(x, (0, x.max()))",
    "torch.ones(5)[: x[1]].to(x.device)",
    "torch.ones(1).expand_as(x).to(x.device)",
    "torch.nn.Linear(3, 1).to(x.device)(x.float())",
]
ON_THE_CPU = ["torch.arange(x.max())", "x.cpu()", "x.to('cpu')", "torch.tensor(x.tolist())"]
ON_THE_CPU += ["torch.zeros_like(x, device='cpu')", "x.type(torch.FloatTensor)"]
REFUSED = ["torch.arange(3) + x", "torch.arange(3) < x[0]", "torch.ones(5)[x]", "x.numpy()"]
REFUSED += ["torch.cat([x, torch.arange(2)])", "x.gather(0, torch.tensor([0]))"]
REFUSED += ["torch.nn.Linear(3, 1)(x.float())", "x.masked_fill(torch.ones(3).bool(), 0)"]


def evaluate(code, device):
    x = torch.tensor([1, 2, 3]).to(device)
    result = eval(code, {"x": x, "torch": torch, "F": F})
    assert x.device == device
    return result


@pytest.mark.parametrize("code", ALLOWED)
def test_stays_on_the_device(code, other_device):
    assert evaluate(code, other_device).device == other_device


@pytest.mark.parametrize("code", ON_THE_CPU)
def test_ends_on_the_cpu(code, other_device):
    assert evaluate(code, other_device).device.type == "cpu"


@pytest.mark.parametrize("code", REFUSED)
def test_mixing_raises(code, other_device):
    with pytest.raises((RuntimeError, TypeError), match=r"device|cpu"):
        evaluate(code, other_device)


def test_a_device_block(other_device):
    with torch.device(other_device):
        inside = torch.ones(2)
    assert (inside.device, torch.ones(2).device.type) == (other_device, "cpu")

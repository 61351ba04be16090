"""A second device for trying answers on: the real one, or a pretend GPU made of CPU tensors."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _device

from course_lib.batching.devices import pick_device
from course_lib.checking.nested import tensors_in

PRETEND = torch.device("cuda", 0)
_LABEL = "_on_pretend_gpu"
_ATTRIBUTES = {"device": PRETEND, "is_cuda": True, "is_cpu": False}
_KEEP_SOURCE_DEVICE = {"tensor", "as_tensor", "asarray"}
# Their other tensors give only a size, or may by rule be elsewhere.
_FOLLOW_FIRST = {
    *("copy_", "expand", "expand_as", "narrow", "repeat", "reshape", "reshape_as", "view"),
    *("view_as", "split", "tensor_split", "select", "roll", "pad", "broadcast_to", "tile"),
    *("_has_compatible_shallow_copy_type", "lstm", "gru", "rnn_tanh", "rnn_relu"),
}
_INDEXING = {"__getitem__", "__setitem__", "index_put", "index_put_"}


@contextlib.contextmanager
def second_device() -> Iterator[torch.device]:
    """Inside the block, tensors can be moved to the device that it yields."""
    real = pick_device()
    if real.type != "cpu":
        yield torch.empty(0, device=real).device  # with its index, as tensors report it
        return
    # A CUDA build with no GPU would otherwise hand a pretend LSTM to cuDNN.
    cudnn_enabled, torch.backends.cudnn.enabled = torch.backends.cudnn.enabled, False
    try:
        with PretendGpu():
            yield PRETEND
    finally:
        torch.backends.cudnn.enabled = cudnn_enabled


def _is_there(tensor: Any) -> bool:
    return getattr(tensor, _LABEL, False)


def _means_there(device: Any) -> bool:
    return isinstance(device, int) or str(device).startswith(PRETEND.type)


def _label(result: Any, there: bool) -> Any:
    for tensor in tensors_in(result):
        setattr(tensor, _LABEL, there)
    return result


def _moved(source: Any, result: torch.Tensor, there: bool) -> torch.Tensor:
    """A move makes a new tensor, and leaves the old one where it was."""
    return _label(
        result.clone() if result is source and _is_there(source) != there else result, there
    )


class PretendGpu(TorchFunctionMode):
    """Labels CPU tensors as being on a GPU, and refuses to mix them as CUDA would.

    Where CUDA's rule is intricate this one is lenient: refusing a right answer is the worse fault.
    """

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = getattr(func, "__name__", ""), dict(kwargs or {})
        first = args[0] if args else next(iter(kwargs.values()), None)
        if name == "__get__" and _is_there(first):
            attribute = func.__self__.__name__  # type: ignore[attr-defined]
            return (
                _ATTRIBUTES.get(attribute)
                if attribute in _ATTRIBUTES
                else _label(func(*args), True)
            )
        if name == "__set__" and func.__self__.__name__ == "data":  # type: ignore[attr-defined]
            return func(_label(first, _is_there(args[1])), args[1])  # how Module.to moves weights
        if name in ("to", "cpu", "cuda", "type_as", "type"):
            return self._move(func, name, args, kwargs)
        if func in _device._device_constructors() or kwargs.get("device") is not None:
            return self._create(func, name, first, args, kwargs)
        if name in ("numpy", "__array__") and _is_there(first):
            raise TypeError(f"can't convert {PRETEND} device type tensor to numpy.")
        if name == "get_device" and _is_there(first):
            return PRETEND.index
        if name in ("_pack_padded_sequence", "_pad_packed_sequence"):
            if _is_there(args[1]):
                raise RuntimeError(
                    f"'lengths' argument should be a 1D CPU int64 tensor, but got 1D {PRETEND} "
                    "Long tensor"
                )
            data, sizes = func(*args, **kwargs)
            return _label(data, _is_there(first)), sizes
        there = self._result_is_there(name, first, args, kwargs)
        result = func(*args, **kwargs)
        return _label(result, True) if there else result

    def _result_is_there(self, name: str, first: Any, args: Any, kwargs: Any) -> bool:
        if name in _INDEXING:
            if not _is_there(first) and any(_is_there(i) and i.ndim for i in tensors_in(args[1])):
                raise RuntimeError(
                    "indices should be either on cpu or on the same device as the indexed tensor "
                    "(cpu)"
                )
            return _is_there(first)
        if name in _FOLLOW_FIRST or name.startswith("new") or name.endswith("_like"):
            return _is_there(first)
        tensors = list(tensors_in([args, kwargs]))
        if not any(map(_is_there, tensors)):
            return False
        # A CPU scalar may be read by an operation on the GPU, but not written by it.
        written = first if name.endswith("_") and not name.endswith("__") else None
        if any(not _is_there(t) and (t.ndim or t is written) for t in tensors):
            raise RuntimeError(
                "Expected all tensors to be on the same device, but found at least two devices, "
                f"{PRETEND} and cpu!"
            )
        return True

    def _create(self, func: Any, name: str, first: Any, args: Any, kwargs: Any) -> Any:
        device = kwargs.get("device")
        if device is None:
            device = _device.CURRENT_DEVICE  # set by `with torch.device(...)`
        if device is None:
            there = name in _KEEP_SOURCE_DEVICE and _is_there(first)
        else:
            there = _means_there(device)
        return _moved(first, func(*args, **{**kwargs, "device": "cpu"}), there)

    def _move(self, func: Any, name: str, args: Any, kwargs: Any) -> Any:
        source, *rest = args
        if name in ("cpu", "cuda"):
            return _moved(source, source, name == "cuda")
        there = _is_there(source)
        if kwargs.get("device") is not None:
            there, kwargs["device"] = _means_there(kwargs["device"]), "cpu"
        elif rest and isinstance(rest[0], torch.Tensor):
            there = _is_there(rest[0])
        elif name == "type" and rest and not isinstance(rest[0], torch.dtype):
            there = False  # .type(torch.FloatTensor) names a CPU type
        elif rest and isinstance(rest[0], str | int | torch.device):
            there, rest[0] = _means_there(rest[0]), "cpu"
        result = func(source, *rest, **kwargs)
        return _moved(source, result, there) if isinstance(result, torch.Tensor) else result

"""Runs edited code in a copy of this process, where it can crash, hang or spoil data freely."""

import contextlib
import faulthandler
import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import torch

# Windows has no fork, and a new process would spend many seconds importing torch.
CAN_FORK = "fork" in multiprocessing.get_all_start_methods()
Result = TypeVar("Result")


def last_result(work: Callable[[], Iterator[Result]], deadline: float) -> Result | None:
    """The last thing that `work` yields before it ends, dies or runs out of time."""
    context: Any = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_send_results, args=(work, sender), daemon=True)
    last = None
    with receiver, sender:
        child.start()
        try:
            sender.close()
            with contextlib.suppress(EOFError):
                while receiver.poll(max(deadline - time.perf_counter(), 0)):
                    last = receiver.recv()
        finally:
            child.kill()
            child.join()
    return last


def _send_results(work: Callable[[], Iterator[Any]], sender: Any) -> None:
    try:
        faulthandler.disable()
        torch.set_num_threads(1)  # The threads of its pool have not been copied.
        os.environ["WORKBOOK_DEVICE"] = "cpu"  # Nor can a copy use the GPU, so it pretends to.
        for result in work():
            sender.send(result)
    finally:
        os._exit(0)  # with no traceback, and none of the notebook's clean-up

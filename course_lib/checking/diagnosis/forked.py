"""Runs edited code in a copy of this process, where it can crash, hang or spoil data freely."""

import faulthandler
import multiprocessing
import os
import time
from collections.abc import Callable
from typing import Any, TypeVar

import torch

# Windows has no fork, and a new process would spend many seconds importing torch.
CAN_FORK = "fork" in multiprocessing.get_all_start_methods()
Result = TypeVar("Result")


def result_by(deadline: float, work: Callable[[], Result]) -> Result | None:
    """What `work` returns, or None if it dies or runs out of time."""
    context: Any = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_send_result, args=(work, sender), daemon=True)
    with receiver, sender:
        child.start()
        try:
            sender.close()
            is_ready = receiver.poll(max(deadline - time.perf_counter(), 0))
            return receiver.recv() if is_ready else None
        except EOFError:
            return None
        finally:
            child.kill()
            child.join()


def _send_result(work: Callable[[], Any], sender: Any) -> None:
    try:
        faulthandler.disable()
        torch.set_num_threads(1)  # The threads of its pool have not been copied.
        os.environ["WORKBOOK_DEVICE"] = "cpu"  # Nor can a copy use the GPU, so it pretends to.
        sender.send(work())
    finally:
        os._exit(0)  # with no traceback, and none of the notebook's clean-up

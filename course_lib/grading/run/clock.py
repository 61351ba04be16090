"""Times a kernel by what it had of the machine, so that a stall costs a student nothing."""

import contextlib
import sys
import time

import psutil

LONGEST_TICK = 0.5  # Ticks come every 0.1 s. A longer gap means that the grader itself stood still.
_HELD_UP = (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP, psutil.STATUS_DISK_SLEEP)


class Clock:
    """`own` is time spent computing or asleep. `lost` is time stopped, or waiting its turn."""

    def __init__(self, process: psutil.Process) -> None:
        self.own = self.lost = self._computing = 0.0
        self._process, self._last = process, time.monotonic()
        self._cpu: float | None = None

    @property
    def was_busy(self) -> bool:
        return self._computing > 0.9 * self.own

    def _elapsed(self) -> float:
        last, self._last = self._last, time.monotonic()
        return min(self._last - last, LONGEST_TICK)

    def tick(self) -> None:
        own = elapsed = self._elapsed()
        with contextlib.suppress(psutil.Error):
            status, cpu = self._process.status(), sum(self._process.cpu_times()[:2])
            computing = elapsed if self._cpu is None else min(cpu - self._cpu, LONGEST_TICK)
            self._cpu = cpu
            self._computing += computing
            if status in _HELD_UP:
                own = 0
            # Only Linux tells a process that wants the CPU from one that is asleep.
            elif status == psutil.STATUS_RUNNING and sys.platform == "linux":
                own = min(computing, elapsed)
        self.own += own
        self.lost += elapsed - own

    def finish(self) -> float:
        return self.own + self._elapsed()

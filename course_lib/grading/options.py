"""What `workbook grade` was told."""

import shlex
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path


@dataclass(frozen=True)
class Limits:
    timeout: float = 30.0  # seconds for a statement or a check
    time_limit: float = 300  # seconds for a notebook
    memory: int = 2048  # MB


@dataclass(frozen=True)
class RosterOptions:
    path: Path
    column: str | None = None
    student_columns: Sequence[str] = ()
    out_of: float | None = None
    groups: Path | None = None
    encoding: str = "utf-8"


@dataclass(frozen=True)
class Options:
    """Named as on the command line. What was not given is None, or empty."""

    path: Path
    out: Path
    homework: Path | None = None
    assignment: Sequence[Path] = ()
    hidden: Sequence[Path] = ()
    roster: Path | None = None
    column: str | None = None
    student_column: Sequence[str] = ()
    out_of: float | None = None
    groups: Path | None = None
    roster_encoding: str | None = None
    grades_encoding: str | None = None
    zip_encoding: str | None = None
    gradescope: bool = False
    timeout: float | None = None
    time_limit: float | None = None
    memory: int | None = None
    jobs: int | None = None
    seed: int | None = None

    @property
    def limits(self) -> Limits:
        timeout = self.timeout or Limits.timeout
        time_limit = self.time_limit or max(Limits.time_limit, 10 * timeout)
        return Limits(timeout, time_limit, self.memory or Limits.memory)

    @property
    def roster_options(self) -> RosterOptions | None:
        if not self.roster:
            return None
        encoding = self.roster_encoding or "utf-8"
        return RosterOptions(
            self.roster, self.column, self.student_column, self.out_of, self.groups, encoding
        )

    @property
    def command(self) -> str:
        """That grades the same again, from any folder."""
        words = ["workbook", "grade", str(self.path.resolve())]
        for name in (field.name for field in fields(self) if field.name not in ("path", "seed")):
            value, flag = getattr(self, name), "--" + name.replace("_", "-")
            for item in value if isinstance(value, list | tuple) else [value]:
                if item is True:
                    words.append(flag)
                elif item:
                    words += [flag, str(item.resolve() if isinstance(item, Path) else item)]
        return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)

    @property
    def own_files(self) -> list[Path]:
        named = [self.homework, self.roster, self.groups, *self.assignment, *self.hidden]
        return [path for path in named if path]

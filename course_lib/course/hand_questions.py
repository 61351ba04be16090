"""Questions that no check can judge: a written answer or a plot, which the instructor marks."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["written", "plot"]
KINDS: tuple[Kind, ...] = ("written", "plot")
_INSTRUCTIONS = {
    "written": "Write your answer in the cell below.",
    "plot": "Draw it in the cell below, and save the notebook with the picture showing.",
}


@dataclass(frozen=True)
class HandQuestion:
    """In a notebook it is its prompt, if any, and the cells `question-ID` and `answer-ID`."""

    id: str
    kind: Kind
    points: float
    prompt: str
    model_answer: str
    blank: str  # the answer's cell, as it is handed out

    @property
    def label(self) -> str:
        """The grader finds the question by this, where an editor has dropped the cells' ids."""
        return f"**Question `{self.id}`**"

    @property
    def opening(self) -> str:
        """The cell `question-ID`."""
        return f"{self.label} is marked by hand. {_INSTRUCTIONS[self.kind]}"

"""A small assignment with a check, a written question and a plot, and students' copies of it."""

import base64
import io

from PIL import Image

from course_lib.authoring.release import read_assignment
from tests.grading.helpers import as_csv, code, homework, write

SOURCE = """\
# %% exercise="longest"
def longest(lengths):
    # BEGIN ANSWER
    return max(lengths)
    # END ANSWER


# %% [markdown] written="why-pad" points=4
# Why do we pad?
# BEGIN ANSWER
# Because a tensor is a rectangle.
# END ANSWER

# %% [markdown]
# Now plot the lengths.

# %% plot="histogram" points=2
# BEGIN ANSWER
print("the model plot")
# END ANSWER

# %% [markdown]
# That is all.
"""
CHECKS = """\
from course_lib import Exercise
LONGEST = Exercise(id="longest", points=3, cases=lambda rng: [{"lengths": [2, 9, 1]}])
"""
RIGHT, WRONG = "def longest(sizes):\n    return sorted(sizes)[-1]", "def longest(x):\n    return 0"


def picture(colour="red", kind="png"):
    data = io.BytesIO()
    Image.new("RGB", (4, 4), colour).save(data, kind)
    return {f"image/{kind}": base64.b64encode(data.getvalue()).decode()}


def markdown(source, **more):
    return {"cell_type": "markdown", "source": source, "metadata": {}, **more}


class Essay:
    def __init__(self, course):
        self.course = course
        write(course.root, {"essay.py": SOURCE.encode(), "essay_checks.py": CHECKS.encode()})
        self.assignment = read_assignment(course.root / "essay.py")

    def notebook(self, answer=RIGHT, text="To stack them.", drawn=None):
        given = self.assignment.prose
        prompt, between, last = (name for name in given if "-" not in name)
        outputs = [{"output_type": "display_data", "data": drawn or picture()}]
        cells = {
            "answer-longest": code(answer),
            prompt: markdown(given[prompt]),
            "question-why-pad": markdown(given["question-why-pad"]),
            "answer-why-pad": markdown(text or given["answer-why-pad"]),
            between: markdown(given[between]),
            "question-histogram": markdown(given["question-histogram"]),
            "answer-histogram": code("drawn = True") | {"outputs": outputs},
            last: markdown(given[last]),
        }
        return {"cells": [cell | {"id": name} for name, cell in cells.items()], "metadata": {}}

    def run(self, files=None, *options, more="", **keywords):
        return self.course.run(
            files, *options, homework=homework("essay.py", more=more), **keywords
        )

    def mark(self, *lines):
        """Each is a student, an exercise, points and perhaps a comment."""
        rows = [[name, "essay", *rest] for name, *rest in lines]
        header = ["student", "lesson", "exercise", "points", "comment"]
        write(self.course.out, {"marks.csv": as_csv([header, *rows]).encode()})
        return self

    def mark_all(self, *students, more=()):
        questions = [("why-pad", 4), ("histogram", 2)]
        return self.mark(*((name, *each) for name in students for each in questions), *more)

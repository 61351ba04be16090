"""A graded class as the marking view finds it, made without grading."""

import io

from PIL import Image

from course_lib.grading.marks import marking
from course_lib.grading.marks.marking import UNMARKED, Answer, Marking, Question

MARKUP = '<img src=x onerror="window.wasRun=1"><script>window.wasRun=1</script> $x^2$ **b**'
COMMAND = "workbook grade download.zip --out grades"


def name(number):
    return f"Student {number:03}"


def make_class(out, essay=MARKUP, work="w1"):
    """Eight students, of whom 7 and 8 are a group. The first question needs nobody."""

    def question(name_, kind, points, answers):
        by_student = {
            name(number): Answer(name(number), work, **fields)
            for number, fields in enumerate(answers, 1)
        }
        return Question("windows", name_, kind, points, f"Do {name_}.", "Like so.", by_student)

    passed = {"status": "passed", "text": "return 1", "likeness": "right"}
    failed = [{"status": "failed", "text": f"return x{n}", "likeness": "wrong"} for n in (3, 4, 5)]
    doubted = {"status": "failed", "text": "while 1: pass", "doubt": "it ran out of time"}
    essays = [{"status": UNMARKED, "text": f"{essay} {n}"} for n in range(1, 9)]
    questions = [
        question("count", "code", 1, [passed] * 8),
        question("mean", "code", 2, [{}, passed, *failed, passed, doubted, passed]),
        question("why", "written", 3, essays),
        question("curve", "plot", 2, [{"status": UNMARKED, "pictures": ["a.png"]}] + [{}] * 7),
    ]
    students = {name(number): [f"u{number}"] for number in range(1, 9)}
    groups = {"Team": [name(7), name(8)]}
    graded = Marking(questions=questions, other_names=students, groups=groups, command=COMMAND)
    marking.save(out, graded)
    picture = io.BytesIO()
    Image.new("RGB", (40, 30), "teal").save(picture, "PNG")
    (out / marking.PICTURES).mkdir(exist_ok=True)
    (out / marking.PICTURES / "a.png").write_bytes(picture.getvalue())
    return out

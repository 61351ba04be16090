import re
from random import Random

import pytest

from course_lib.course.lesson_files import NOTEBOOKS, code_cells, find_lesson, worked_source
from course_lib.grading.similar.code import normal_form
from course_lib.grading.similar.matching import WORKED, Answer, Task, find_matches

STUB = "def collate(samples, pad_id):\n    raise NotImplementedError  # your answer goes here"
LONG = """def collate(samples, pad_id):
    ordered = sorted(samples, key=lambda sample: -len(sample["ids"]))
    width = max(len(sample["ids"]) for sample in ordered)
    padded = torch.full((len(ordered), width), pad_id, dtype=torch.long)
    for at, sample in enumerate(ordered):
        padded[at, : len(sample["ids"])] = torch.as_tensor(sample["ids"])
    lengths = torch.tensor([len(sample["ids"]) for sample in ordered])
    mask = torch.arange(width)[None, :] < lengths[:, None]
    return {"ids": padded, "mask": mask, "lengths": lengths}
"""
ESSAY = (
    "Padding makes the rows of a batch equally long, but the model must not learn from it. "
    "A mask tells the loss and the attention which places are real. Without one, a short review "
    "gets a different score whenever it happens to share a batch with a long one."
)
CHINESE = "填充让一个批次里的每一行长度相同，但是模型不应该从填充中学习任何东西。掩码告诉损失函数和注意力哪些位置是真实的，否则短句的分数会随着批次而改变。"  # noqa: E501


def task(texts, name="collate", given=STUB, worked="", is_prose=False):
    answers = [Answer(student, student.partition("/")[0], text) for student, text in texts.items()]
    return Task("06", name, is_prose, given, worked, answers)


def pairs(*tasks):
    return {(match.student, match.other) for match in find_matches(tasks)}


def renamed(source):
    return re.sub(r"(?<![\"\w])(ordered|width|padded|sample|at|mask)\b", r"my_\1", source)


def function(*lines):
    return "\n    ".join(["def collate(samples, pad_id):", *lines])


def others(count):
    """Students whose answers are like nobody's."""
    return {f"other{n}": function(f"return samples.way{n}(pad_id)") for n in range(count)}


def short_lesson(ways, exercises=4):
    """Each student has a way to write every one-liner, or a list with one for each."""

    def answer(way, at):
        way = way[at] if isinstance(way, list) else way
        return function(f"return samples.step{at}().way{way}(pad_id, dim=1)")

    return [
        task({student: answer(way, at) for student, way in ways.items()}, f"exercise-{at}")
        for at in range(exercises)
    ]


@pytest.mark.parametrize(
    ("copy", "how"),
    [
        (LONG, "the same, letter for letter; 2 of 3 wrote it"),
        (renamed(LONG), "the same but for names and comments; 2 of 3 wrote it"),
        (LONG.replace("\n", "  # mine\n"), "the same but for names and comments"),
        (LONG.replace("):\n", '):\n    "Pads."\n', 1), "the same but for names and comments"),
        (LONG.replace("width =", "width: int ="), "the same but for names and comments"),
        (LONG.replace('"', "'").replace("(ordered)", "(\nordered,\n)"), "the same but for names"),
        (LONG.replace("    mask", "    a = 1\n    b = a\n    print(b)\n    mask"), "prints"),
        (LONG.replace("torch.long", "torch.int64"), "% of the shorter answer's code"),
        (LONG.replace("enumerate(ordered):", "enumerate(ordered)"), "% of the shorter"),
        (LONG + "\n".join(f"extra.call{n}({n})" for n in range(99)), "100% of the shorter"),
        ("get_ipython().run_line_magic('time', '')\n" + LONG, "100% of the shorter"),
    ],
)
def test_a_disguised_copy_is_found(copy, how):
    [match] = find_matches([task({"ann": LONG, "bo": copy, **others(1)})])
    assert (match.student, match.other, match.lesson) == ("ann", "bo", "06")
    assert how in match.how


@pytest.mark.parametrize(
    "change",
    [
        ("[:, None]", "[None, :]"),
        (": len(", "len("),
        ("-len", "len"),
        ("    lengths =", "        lengths ="),
    ],
)
def test_code_that_differs_is_not_called_the_same(change):
    [match] = find_matches([task({"ann": LONG, "bo": LONG.replace(*change)})])
    assert "the same" not in match.how


def test_a_copy_that_forgets_to_return_is_found():
    text = re.sub(r"    (for|    padded|return).*\n", "", LONG)
    assert pairs(task({"ann": text, "bo": renamed(text)})) == {("ann", "bo")}


@pytest.mark.parametrize("count", [2, 3, 40])
def test_an_obvious_line_is_no_evidence(count):
    line = function("return pad_sequence(samples, batch_first=True, padding_value=pad_id)")
    assert not pairs(task({f"s{n}": line for n in range(count)}, worked=line))


def test_a_short_odd_answer_counts_only_in_a_class_that_shows_it_to_be_odd():
    odd = function("return torch.cat([row.flip(0)[1:] * pad_id for row in samples]).view(-1, 7)")
    assert pairs(task({"ann": odd, "bo": odd, **others(20)})) == {("ann", "bo")}
    assert not pairs(task({"ann": odd, "bo": odd, **others(2)}))
    assert not pairs(task({f"s{n}": odd for n in range(8)} | others(20)))


def test_where_an_api_leaves_few_ways_honest_students_are_not_listed():
    rng = Random(0)

    def honest():
        cpu = rng.choice(["pad_id.cpu()", "pad_id.tolist()", "pad_id.to('cpu')"])
        length = rng.choice(["samples.size(1)", "samples.shape[1]", "len(samples[0])"])
        return function(
            f"rows = pack_padded_sequence(samples, {cpu}, batch_first=True, enforce_sorted=False)",
            rng.choice(["out, _ = lstm(rows)", "out = lstm(rows)[0]"]),
            f"return pad_packed_sequence(out, batch_first=True, total_length={length})[0]",
        )

    for count in (30, 100):
        assert not pairs(task({f"s{n}": honest() for n in range(count)}))


@pytest.mark.parametrize("added", ["", "\n    print(samples)", "\n    oops ("])
def test_what_the_handout_gave_is_no_evidence(added):
    given = LONG.replace("):\n", f'):\n    """{ESSAY}\n    {ESSAY.upper()}"""\n', 1) + f"# {ESSAY}"
    assert not pairs(task({"ann": given + added, "bo": given + added}, given=given, worked=LONG))


def test_the_same_small_repair_is_no_evidence():
    given = LONG.replace("<", "<=")
    assert not pairs(task({"ann": LONG, "bo": LONG}, given=given, worked=LONG))


def test_shared_comments_are_evidence_unless_many_have_them():
    comment = "  # I tried it with a loop first but that was far too slow on my laptop"
    texts = {name: text + comment for name, text in others(2).items()}
    [match] = find_matches([task(texts)])
    assert match.how.endswith("16 words of comments are the same")
    assert not pairs(task({name: text + comment for name, text in others(12).items()}))


@pytest.mark.parametrize("rest", [0, 1, 5, 60])
def test_two_notebooks_with_the_same_short_answers_are_listed(rest):
    matches = find_matches(
        short_lesson({"ann": "a", "bo": "a"} | {f"s{n}": n for n in range(rest)})
    )
    assert [(match.student, match.other) for match in matches] == [("ann", "bo")] * 4
    assert matches[0].how.endswith("4 of 4 answers in the lesson are alike")


def test_a_ring_does_not_make_its_answers_look_common():
    ring = {f"ring{n}": "a" for n in range(10)}
    listed = pairs(*short_lesson(ring | {f"s{n}": n for n in range(20)}))
    assert {name for pair in listed for name in pair} == set(ring)


def test_agreeing_on_common_forms_is_no_evidence():
    rng = Random(0)
    ways = {f"s{n}": rng.choices("abc", [6, 3, 1], k=4) for n in range(100)}
    assert not pairs(*short_lesson(ways))
    assert not pairs(*short_lesson({f"s{n}": "a" for n in range(30)}))


@pytest.mark.parametrize("lesson", ["02", "06", "12"])
def test_pasting_a_lesson_is_listed_once_for_each_student_and_exercise(lesson):
    tasks = []
    for name in find_lesson(lesson).exercise_ids:
        given, worked = code_cells(NOTEBOOKS, lesson)[f"answer-{name}"], worked_source(lesson, name)
        texts = {f"s{n}": worked for n in range(50)} | {"idle1": given, "idle2": given}
        tasks.append(task(texts, name, given, worked))
    matches = find_matches(tasks)
    assert len(matches) == 50 * len(tasks)
    assert {(each.student, each.other) for each in matches} == {
        (f"s{n}", WORKED) for n in range(50)
    }


def test_a_large_cluster_names_everyone_in_few_rows():
    texts = {f"s{n}": LONG.replace("torch.long", f"torch.int{n % 7}") for n in range(60)}
    listed = pairs(task(texts | others(5), given=""))
    assert len(listed) == 59
    assert {name for pair in listed for name in pair} == set(texts)


def test_nobody_is_made_the_centre_of_equal_copies():
    listed = pairs(task({f"s{n}": LONG for n in range(6)} | others(40), given=""))
    assert set(listed) == {(f"s{n}", f"s{n + 1}") for n in range(5)}


def test_a_group_is_one_writer():
    assert not pairs(task({"g/ann": LONG, "g/bo": LONG, "g/cy": renamed(LONG)}))
    matches = find_matches([task({"g/ann": LONG, "g/bo": LONG, "zed": LONG})])
    assert [(each.student, each.other) for each in matches] == [("g/ann", "zed"), ("g/bo", "zed")]
    assert matches[0].how.endswith("2 of 2 wrote it")


def test_the_strongest_come_first_in_any_order_of_the_input():
    odd = function("return torch.cat([row.flip(0)[1:] * pad_id for row in samples]).view(-1, 7)")
    texts = {"ann": odd, "bo": odd, "yan": LONG, "zed": LONG, **others(20)}
    matches = find_matches([task(texts)])
    assert [match.student for match in matches] == ["yan", "ann"]
    assert find_matches([task(dict(reversed(texts.items())))]) == matches


@pytest.mark.parametrize(
    ("text", "copy", "how"),
    [
        (ESSAY, ESSAY.upper().replace(",", " ").replace("mask", "ma\u00adsk"), "the same words"),
        (
            ESSAY,
            "I think that " + ESSAY.replace("real", "genuine"),
            "of the shorter answer's wording",
        ),
        (CHINESE, "我认为" + CHINESE.replace("真实", "有效"), "of the shorter answer's wording"),
    ],
    ids=["case and punctuation", "edited", "no spaces"],
)
def test_copied_prose_is_found(text, copy, how):
    own = "The mask tells the loss which places are padding, so that the model must not learn them."
    [match] = find_matches([task({"ann": text, "bo": copy, "cy": own}, is_prose=True)])
    assert (match.student, match.other) == ("ann", "bo")
    assert how in match.how
    assert pairs(task({"bo": copy}, worked=text, is_prose=True)) == {("bo", WORKED)}


@pytest.mark.parametrize(
    "text", ["", "...", "Because of the padding.", "因为填充会改变平均值。", ESSAY]
)
def test_short_or_given_prose_is_no_evidence(text):
    assert not pairs(task({"ann": text, "bo": text}, given=f"Discuss: {ESSAY}", is_prose=True))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "def f(:",
        "x = '\0\ud800",
        "(" * 5000,
        "x = " + "1 + " * 900 + "1",
        "x = " + "-" * 9000 + "1",
        "x = 0x" + "f" * 9000,
        "x = '\\d'\n" * 9000,
        "match x:\n case {'a': b, **c}: del b\ntry: pass\nexcept E as e: raise\nfinally: y: int",
    ],
    ids=lambda text: ascii(text[:12]),
)
@pytest.mark.filterwarnings("error")
def test_any_text_can_be_read(text):
    assert normal_form(text) != normal_form(text + "\nother")
    for is_prose in (False, True):
        found = pairs(task({"ann": LONG, "bo": LONG, "cy": text}, given=text, is_prose=is_prose))
        assert found == {("ann", "bo")}


def test_a_huge_answer_says_how_much_was_compared():
    [match] = find_matches([task({"ann": LONG + "#" * 60_000, "bo": LONG})])
    assert match.how.endswith("only the first 50,000 characters were compared")


def test_an_empty_class_has_no_matches():
    assert find_matches([]) == find_matches([task({}), task({}, worked=LONG)]) == []


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (LONG, renamed(LONG)),
        (
            "def f(x):\n  return (x+1)",
            'def f(x: int) -> int:\n    "Adds."\n    return x + 1  # one',
        ),
        ("def f(x):\n y = x\n return y", "def f(x):\n z: int = x\n return z"),
        (
            "def f(x): return [a for a in x], [a for a in x]",
            "def f(x): return [a for a in x], [b for b in x]",
        ),
        (
            "K = 2\ndef g(a): return a * K\ndef f(x): return g(x)",
            "N = 2\ndef h(b): return b * N\ndef f(x): return h(x)",
        ),
        (
            "class A:\n def f(self):\n  a = 1\n  return a",
            "class A:\n 'Doc'\n def f(self):\n  b = 1\n  return b",
        ),
    ],
)
def test_normal_form_ignores_what_cannot_matter(one, other):
    assert normal_form(one) == normal_form(other)


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("def @(x): return x", "f", "g"),
        ("def f(@): return @", "x", "y"),
        ("def f(x): return x.sum(@=1)", "dim", "axis"),
        ("def f(x): return x.@()", "sum", "mean"),
        ("def f(x): return @(x)", "min", "max"),
        ("def f(x): return @", "1", "1.0"),
        ("def f(x): return @", "1", "True"),
        ("def f(x): return x[@]", "1:", ":1"),
        ("def f(x):\n a, b = x\n return @", "a - b", "b - a"),
        ("def f(x):\n @ = 1\n return x", "x", "y"),
        ("def f(x):\n @ = 1\n return locals()", "a", "b"),
        ("def f(x):\n @ = 1\n return x.query('k > ' + chr(64) + 'a')", "a", "b"),
        ("def f(x):\n @ = 1\n return f'{@=}'", "a", "b"),
        ("def f(x):\n global @\n @ = x", "a", "b"),
        ("def f(x): return [@ for @ in @]", "a", "b"),
        ("def f(x):\n [@ for @ in x]\n return @", "a", "b"),
        ("def f(x):\n def g(@=@): return 1\n return g()", "a", "b"),
        ("def f(x):\n def g(@): return @\n return g(a=x)", "a", "b"),
        ("def f(x):\n def g(@): return @\n return g(**x)", "a", "b"),
        ("def f(x):\n def g(@): return @\n return g", "a", "b"),
        ("def f(x): return lambda @: @", "a", "b"),
        ("def f(x):\n import @\n return @.pi", "math", "numpy"),
        ("def g():\n @ = 1\ndef f(): return @", "a", "b"),
        ("@ = @ + 1\ndef f(): return @", "a", "b"),
        ("def @(x): return 1\ncollate.x = @", "f", "g"),
        ("class A:\n @ = 1", "a", "b"),
        ("class A:\n def @(self): return 1", "__len__", "size"),
        ("class A:\n def f(self): self.@ = 1", "a", "b"),
        ("class A(NamedTuple):\n a@ = 1", ": int", ""),
        ("def f():\n '@'\n return f.__doc__", "a", "b"),
        ("def f(x):\n print(@)", "1", "2"),
        ("def f(:\n return @", "1", "2"),
    ],
)
def test_normal_form_keeps_what_can_matter(template, one, other):
    assert normal_form(template.replace("@", one)) != normal_form(template.replace("@", other))

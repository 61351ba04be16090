"""Whole classes, drawn from a seed, whose true grades are known."""

from dataclasses import dataclass, field
from functools import cache
from random import Random

from course_lib.exercises import lessons
from tests.grading import helpers

GIVEN = ("Ana", "Wei", "José", "Jose", "Jean-Luc", "Mary Ann", "芳", "Иван", "Sam", "Li")
FAMILY = ("Wang", "Li", "O'Neil", "Müller", "van der Berg", "王", "Петров", "Doe", "Wei")
LAYOUTS = ("canvas", "moodle", "blackboard", "brightspace", "nbgrader", "folders", "sections")
LAYOUTS += ("canvas groups", "moodle groups")
STRAYS = (
    "other lesson",
    "pdf beside",
    "scratch",
    "litter",
    "earlier attempt",
    "blank copy",
    "zipped",
)
TROUBLES = ("damaged", "pdf instead", "rival", "another's name", "wrong lesson", "empty zip")
MAXIMUM = 50


@cache
def work(points, lesson, mark=""):
    return helpers.as_bytes(helpers.scoring(points, lesson, mark))


@cache
def blank(lesson):
    return helpers.as_bytes(helpers.notebook(lesson, solved=False))


@dataclass
class Member:
    id: int
    given: str
    family: str

    @property
    def name(self):
        return f"{self.given} {self.family}"


@dataclass
class Team:
    """One student, or a group. `points` are by lesson, and None where nobody could know them."""

    number: int
    members: list[Member]
    files: list[tuple[str, bytes]] = field(default_factory=list)  # in the order of upload
    points: dict[str, int | None] = field(default_factory=dict)


class Class:
    """A clean one has only namesakes that its layout tells apart, and no troubles."""

    def __init__(self, seed, is_clean=False):
        self.rng = rng = Random(seed)
        self.layout, self.is_clean = LAYOUTS[seed % len(LAYOUTS)], is_clean
        self.lessons = rng.choice([["06"], ["00", "06"]])
        names = [(rng.choice(GIVEN), rng.choice(FAMILY)) for _ in range(rng.randint(4, 9))]
        if is_clean and self.layout in ("brightspace", "folders", "sections"):
            names = list(zip(rng.sample(GIVEN[:3] + GIVEN[4:9], 6), rng.choices(FAMILY[2:8], k=6)))
        ids = rng.sample(range(10, 10 + len(names)), len(names))
        self.members = [Member(number, *name) for number, name in zip(ids, names)]
        size = 2 if "groups" in self.layout else 1
        starts = range(0, len(names), size)
        # Moodle's group ids are another sequence, which overlaps that of the participants.
        self.teams = [Team(10 + n, self.members[i : i + size]) for n, i in enumerate(starts)]
        for team in self.teams:
            self.hand_in(team)

    def hand_in(self, team):
        rng = self.rng
        team.files, team.points = [], {}
        for lesson in self.lessons:
            if team is self.teams[-1] and rng.random() < 0.5:
                continue
            points = team.points[lesson] = rng.randint(0, len(lessons()[lesson].exercises))
            team.files.append((f"hw{lesson}.ipynb", work(points, lesson)))
        if "06" in team.points:
            if rng.random() < 0.6:
                self._add_stray(team, rng.choice(STRAYS))
            if not self.is_clean and rng.random() < 0.4:
                self._add_trouble(team, rng.choice(TROUBLES))

    def _add_stray(self, team, kind):
        if kind == "other lesson" and (not self.is_clean or team is self.teams[0]):
            team.files.append(
                ("05_pad_collate.ipynb", self.rng.choice([blank("05"), work(2, "05")]))
            )
        elif kind == "pdf beside" and len(team.points) == len(self.lessons):
            team.files.append(("hw06.pdf", b"%PDF"))
        elif kind == "scratch" and not self.is_clean:
            team.files.append(("Untitled.ipynb", helpers.as_bytes(helpers.of_cells("1 + 1"))))
        elif kind == "litter" and "canvas" not in self.layout and self.layout != "blackboard":
            team.files.append((".ipynb_checkpoints/hw06-checkpoint.ipynb", work(7, "06")))
        elif kind == "earlier attempt":
            team.files[-1:] = [
                ("hw06.ipynb", work(3, "06", "old")),
                ("hw06 (2).ipynb", team.files[-1][1]),
            ]
        elif kind == "blank copy":
            team.files.append(("06_lengths_and_masks.ipynb", blank("06")))
        elif kind == "zipped":
            team.files = [("work.zip", helpers.zipped(dict(team.files)))]

    def _add_trouble(self, team, kind):
        if kind == "damaged":
            team.files.append(("hw06 (3).ipynb", work(7, "06")[:500]))
            team.points["06"] = None
        elif kind == "empty zip":
            team.files, team.points = [("work.zip", helpers.zipped({}))], {"06": None}
        elif kind == "pdf instead":
            team.files, team.points = [("hw06.pdf", b"%PDF")], {"06": None}
        elif kind == "wrong lesson":
            team.files, team.points = [("hw06.ipynb", work(2, "05"))], {}
        elif kind == "rival" and len(team.files) == len(team.points) and team.points["06"] < 7:
            team.files.insert(0, ("mine.ipynb", work(7, "06", "rival")))
            team.points["06"] = None
        elif kind == "another's name":
            other = self.rng.choice(self.members)
            team.files.append((f"{other.family.lower()}_{other.id}_999_notes.txt", b"theirs"))

    def _path(self, team, place, name):
        first = team.members[0]
        squeezed = "".join(filter(str.isalnum, (first.family + first.given).lower()))
        has_twin = sum(other.name == first.name for other in self.members) > 1
        apart = f" ({team.number})" if has_twin else ""
        return {
            "canvas": f"{squeezed}_{first.id}_{team.number}0{place}_{name}",
            "canvas groups": f"team{team.number}_{first.id}_{team.number}0{place}_{name}",
            "moodle": f"{first.name}_{first.id}_assignsubmission_file/{name}",
            "moodle groups": f"Team {team.number}_{team.number}_assignsubmission_file/{name}",
            "blackboard": f"Week_6_u{first.id}_attempt_2026-01-30-15-00-00_{name}",
            "brightspace": f"9{first.id}-77 - {first.name} - Sep 26, 2026 741 PM/{name}",
            "nbgrader": f"course/submitted/u{first.id}/hw/{name}",
            "folders": f"all/{first.name}{apart}/{name}",
            "sections": f"sec{team.number}{'AB'[team.number % 2]}/{first.name}/{name}",
        }[self.layout]

    @property
    def files(self):
        return {
            self._path(team, place, name): content
            for team in self.teams
            for place, (name, content) in enumerate(team.files)
        }

    @property
    def options(self):
        """The instructor's own files."""
        teams = {member.id: team for team in self.teams for member in team.members}
        groups = {number: f"Team {team.number}" for number, team in teams.items()}
        if self.layout.startswith("moodle"):
            names = {member.id: member.name for member in self.members}
            absent = {number: "No submission" for number in teams if not teams[number].files}
            listed = groups if "groups" in self.layout else None
            return {"roster": helpers.moodle_worksheet(names, listed, absent, f"{MAXIMUM}.00")}
        names = {member.id: f"{member.family}, {member.given}" for member in self.members}
        own = {"roster": helpers.canvas_export(names, str(MAXIMUM))}
        if "groups" in self.layout:
            own["groups"] = helpers.as_csv([("student", "group"), *groups.items()]).encode()
        return own

    @property
    def truth(self):
        """Each student's total by id: "" for nothing to give, and None for what cannot be known."""
        most = sum(len(lessons()[lesson].exercises) for lesson in self.lessons)

        def total(points):
            if None in points or not points:
                return None if points else ""
            return f"{round(sum(points) * MAXIMUM / most, 2):g}"

        return {
            m.id: total(list(team.points.values())) for team in self.teams for m in team.members
        }

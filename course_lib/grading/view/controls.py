"""The view's widgets, and what each does to the sitting."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets as widgets

from course_lib.common.words import summary
from course_lib.display import output
from course_lib.display.output import GREEN, GREY, RED, View
from course_lib.grading.text import as_cell
from course_lib.grading.view import order, panels
from course_lib.grading.view.after_typing import AfterTyping
from course_lib.grading.view.grades_folder import NO_MARK, Content
from course_lib.grading.view.notebook import OPENER
from course_lib.grading.view.sitting import Sitting

MOST_COMMENTS = 30
_LINE_BREAK = "↵"  # A one-line box would drop those of a comment from a spreadsheet.
_HELP = "Type the points, and a comment if you like. Enter saves and moves on."
_ALL_MARKED = "Nothing is left to mark. The command below brings the marks into the grades."

Action = Callable[[], str | None]  # It returns what to tell the marker.


def show(folder: Path) -> None:
    try:
        view = MarkingView(Sitting(folder))
    except (OSError, ValueError) as error:
        View(str(error), panels.message(f"{error} Then run this cell again.", RED)).show()
    else:
        output.show_widget("The marking view", view.box)
    OPENER.show()


class MarkingView:
    def __init__(self, sitting: Sitting) -> None:
        self.sitting = sitting
        self.after_typing = AfterTyping()
        self._is_drawing = False
        self._filled = ("", "")  # what the two boxes held before any typing
        self._students: list[str] = []
        self._comments: list[Content] = []

        self.questions = self._chooser(widgets.Dropdown, self._open, flex="3 1 0")
        self.students = self._chooser(widgets.Dropdown, self._jump, flex="2 1 0")
        self.members = self._chooser(widgets.Select, self._show_member, flex="1 1 0")
        self.previous = self._button("‹ Previous", partial(self._step, -1))
        self.next = self._button("Next ›", partial(self._step, 1))
        self.points = self._text_box("Points", width="70px", flex="none")
        self.comment = self._text_box("Comment for the student", width="auto", flex="1 1 0")
        self.save = self._button("Save", self._save, "Not saved.")
        self.save.button_style = "primary"
        self.undo = self._button("Undo typing", self._fill_from_mark)
        self.clear = self._button("Clear mark", self._clear, "Not cleared.")
        self.leave_out = self._button("Leave out", partial(self._regroup, sitting.leave_out))
        self.alone = self._button("Mark alone", partial(self._regroup, sitting.mark_alone))
        self.comments = widgets.VBox(layout={"max_height": "165px", "overflow": "auto"})
        self.progress, self.prompt, self.out_of, self.message = (widgets.HTML() for _ in range(4))
        self.answer, self.verdict, self.footer = (widgets.HTML() for _ in range(3))
        self.box = self._laid_out()
        self._run(self._fill_from_mark)

    def _laid_out(self) -> Any:
        self.out_of.layout = {"width": "50px", "flex": "none", "align_self": "center"}
        self.members.rows = 3
        group_buttons = widgets.VBox([self.leave_out, self.alone], layout={"flex": "none"})
        self._group = widgets.HBox([self.members, group_buttons])
        self._reuse = widgets.VBox([widgets.HTML("<b>Earlier comments</b>"), self.comments])
        work = widgets.VBox([self._group, self.answer], layout={"flex": "5 1 0", "min_width": "0"})
        side = widgets.VBox([self.verdict, self._reuse], layout={"flex": "4 1 0", "min_width": "0"})
        rows = [
            widgets.HBox([self.questions, self.students, self.previous, self.next]),
            self.progress,
            self.prompt,
            widgets.HBox(
                [self.points, self.out_of, self.comment, self.save, self.undo, self.clear]
            ),
            self.message,
            widgets.HBox([work, side]),
            self.footer,
            widgets.HTML(panels.STYLE),
        ]
        box = widgets.VBox(rows)
        for name in ("workbook-marking", "tex2jax_ignore", "mathjax_ignore"):
            box.add_class(name)
        return box

    def _button(self, text: str, action: Action, failure: str = "") -> Any:
        button = widgets.Button(description=text, layout={"width": "auto", "flex": "none"})
        button.on_click(lambda _: self._ask(action, failure))
        return button

    def _text_box(self, placeholder: str, **layout: str) -> Any:
        def on_message(_: Any, content: dict[str, Any], buffers: Any) -> None:
            if content.get("event") == "submit":  # `on_submit` is deprecated, with no equal.
                self._ask(self._save, "Not saved.")

        box = widgets.Text(placeholder=placeholder, layout=layout)
        box.on_msg(on_message)
        return box

    def _chooser(self, kind: Any, choose: Callable[[int], None], flex: str) -> Any:
        def on_change(change: Any) -> None:
            if not self._is_drawing and change.new is not None:
                self._ask(partial(choose, change.new))

        chooser = kind(layout={"width": "auto", "flex": flex, "min_width": "0"})
        chooser.observe(on_change, "index")
        return chooser

    def _ask(self, action: Action, failure: str = "") -> None:
        self.after_typing.do(partial(self._run, action, failure))

    def _run(self, action: Action, failure: str = "") -> None:
        """A callback's traceback goes to a log that nobody reads, so every error is shown here."""
        try:
            try:
                self.sitting.refresh()
                said = action()
            finally:
                self._draw()
        except Exception as error:
            cause = str(error) if isinstance(error, ValueError) else summary(error)
            self.message.value = panels.message(f"✗ {failure} {cause}", RED)
        else:
            self.message.value = panels.message(said or _HELP, GREEN if said else GREY)

    @property
    def _typed(self) -> tuple[str, str]:
        return self.points.value, self.comment.value

    def _refuse_to_lose_typing(self) -> None:
        if self._typed not in (self._filled, ("", "")):
            raise ValueError("What you typed is not saved. Press Save, or Undo typing.")

    def _fill(self, content: Content) -> None:
        self.points.value = as_cell(content[0])
        self.comment.value = content[1].replace("\n", _LINE_BREAK)

    def _fill_from_mark(self, takes_focus: bool = True) -> None:
        self._fill(self.sitting.shown_mark)
        self._filled = self._typed
        if takes_focus:
            self._focus()

    def _focus(self) -> None:
        if hasattr(self.points, "focus"):  # ipywidgets 8
            self.points.focus()

    def _open(self, index: int) -> None:
        self._refuse_to_lose_typing()
        self.sitting.open(self.sitting.questions[index])
        self._fill_from_mark()

    def _jump(self, index: int) -> None:
        self._refuse_to_lose_typing()
        self.sitting.go_to(self._students[index])
        self._fill_from_mark(takes_focus=False)  # The name may be only half typed.

    def _step(self, by: int) -> None:
        self._refuse_to_lose_typing()
        self.sitting.step(by)
        self._fill_from_mark()

    def _regroup(self, split: Callable[[], None]) -> None:
        split()
        self._focus()

    def _show_member(self, index: int) -> None:
        self.sitting.go_to(self.sitting.group[index])

    def _save(self) -> str:
        sitting = self.sitting
        said = sitting.save(self.points.value, self.comment.value.replace(_LINE_BREAK, "\n"))
        before = sitting.question, sitting.student
        sitting.move_on()
        self._fill_from_mark()
        if sitting.question is not before[0]:
            return f"{said} On to the next question, {sitting.question.id}."
        is_finished = not any(order.waiting(sitting.folder, q) for q in sitting.questions)
        return f"{said} {_ALL_MARKED}" if is_finished else said

    def _clear(self) -> str:
        said = self.sitting.clear()
        self._fill_from_mark()
        return said

    def _reuse_comment(self, index: int) -> None:
        points, comment = self._comments[index]
        typed_points, typed_comment = self._typed
        saved = [text.replace("\n", _LINE_BREAK) for _, text in self._comments]
        if typed_comment not in (self._filled[1], *saved):  # Words of one's own are added to.
            comment = f"{typed_comment} {comment}".strip()
        self._fill((points, comment))
        if points is None:
            self.points.value = typed_points
        self._focus()

    def _draw(self) -> None:
        sitting = self.sitting
        if self._typed == self._filled:  # The mark may have changed in the file.
            self._fill_from_mark(takes_focus=False)
        self.out_of.value = f"of {as_cell(sitting.question.points)}"
        self.progress.value = panels.progress(sitting)
        self.prompt.value = panels.prompt(sitting.question)
        self.answer.value = panels.answer(sitting)
        self.verdict.value = panels.verdict(sitting)
        self.footer.value = panels.footer(sitting.folder.marking.command)
        size = len(sitting.group)
        self.save.description = f"Save for {size}" if size > 1 else "Save"
        self.previous.disabled = sitting.place == 0
        self.next.disabled = sitting.place + 1 == len(sitting.groups)
        self.clear.disabled = sitting.shown_mark == NO_MARK
        self._group.layout.display = None if size > 1 else "none"
        self._draw_lists()
        self._draw_comments()

    def _draw_lists(self) -> None:
        sitting = self.sitting
        self._students = sorted(sitting.question.answers, key=str.casefold)
        questions = [panels.question_label(sitting.folder, q) for q in sitting.questions]
        self._offer(self.questions, questions, sitting.questions.index(sitting.question))
        for chooser, names in ((self.students, self._students), (self.members, sitting.group)):
            self._offer(chooser, list(map(panels.label, names)), names.index(sitting.student))

    def _offer(self, chooser: Any, labels: Sequence[str], index: int) -> None:
        self._is_drawing = True
        try:
            with chooser.hold_sync():
                options = tuple((label, place) for place, label in enumerate(labels))
                if chooser.options != options:
                    chooser.options = options
                chooser.index = index
        finally:
            self._is_drawing = False

    def _draw_comments(self) -> None:
        self._comments = self.sitting.folder.comments(self.sitting.question, MOST_COMMENTS)
        buttons = list(self.comments.children)
        for index in range(len(buttons), len(self._comments)):
            buttons.append(self._button("", partial(self._reuse_comment, index)))
            buttons[-1].add_class("comment")
        for index, button in enumerate(buttons):
            is_used = index < len(self._comments)
            button.layout.display = None if is_used else "none"
            if is_used:
                button.description = button.tooltip = panels.comment_label(self._comments[index])
        self.comments.children = buttons
        self._reuse.layout.display = None if self._comments else "none"

"""Multiple-choice questions: buttons where widgets run, fold-out answers where they do not."""

from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

from course_lib.checking.exercise import Question
from course_lib.display import output


def show_questions(title: str, questions: Sequence[Question], static: bool) -> None:
    for number, question in enumerate(questions, 1):
        heading = title if len(questions) == 1 else f"{title} {number} of {len(questions)}"
        widget = as_widget(heading, question) if output.kernel() and not static else None
        output.View(as_text(heading, question), as_html(heading, question)).show(widget)


def _explanation(question: Question, choice: str) -> str:
    return f"{'✓ Yes.' if choice == question.right else '✗ No.'} {question.choices[choice]}"


def _prompt(heading: str, question: Question) -> str:
    return f"<b>{heading}.</b> {output.prose(question.prompt)}"


def as_text(heading: str, question: Question) -> str:
    lettered = list(zip(ascii_uppercase, question.choices))
    choices = [f"  {letter}. {choice}" for letter, choice in lettered]
    answers = [f"  {letter}. {_explanation(question, choice)}" for letter, choice in lettered]
    return "\n".join([f"{heading}. {question.prompt}", *choices, "", "Answers:", *answers])


def as_html(heading: str, question: Question) -> str:
    choices = "".join(
        f'<details style="margin:4px 0"><summary>{letter}. {output.prose(choice)}</summary>'
        f'<div style="margin:2px 0 6px 18px">{output.prose(_explanation(question, choice))}</div>'
        "</details>"
        for letter, choice in zip(ascii_uppercase, question.choices)
    )
    return output.panel(_prompt(heading, question) + choices, output.BLUE)


def as_widget(heading: str, question: Question) -> Any:
    """Choices are HTML beside a lettered button, since a button's own label cannot wrap."""
    import ipywidgets as widgets

    def row(letter: str, choice: str) -> Any:
        size = widgets.Layout(width="36px", flex="0 0 auto")
        button = widgets.Button(description=letter, tooltip=f"Choose {letter}", layout=size)
        label = widgets.HTML(output.prose(choice), layout=widgets.Layout(flex="1 1 0"))

        def reveal(_: Any) -> None:
            colour = output.GREEN if choice == question.right else output.RED
            why = output.panel(output.prose(_explanation(question, choice)), colour)
            label.value = output.prose(choice) + why

        button.on_click(reveal)
        return widgets.HBox([button, label])

    prompt = widgets.HTML(output.panel(_prompt(heading, question), output.BLUE))
    rows = [row(letter, choice) for letter, choice in zip(ascii_uppercase, question.choices)]
    return widgets.VBox([prompt, *rows], layout=widgets.Layout(margin="0 0 10px 0"))

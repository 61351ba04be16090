"""The web pages' templates, which escape whatever they are given."""

from typing import Any

import jinja2

from course_lib.grading.text import as_cell

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("course_lib.grading.output"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["number"] = as_cell


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)

"""One file for each course platform, with all that we know of what it writes and accepts."""

from course_lib.grading.options import RosterOptions
from course_lib.grading.platforms import blackboard, brightspace, canvas, class_list, moodle
from course_lib.grading.platforms.common import Export, Label
from course_lib.grading.platforms.sheet import readings


def label_of(name: str) -> Label | None:
    """What a platform says in the name of a file or folder of its download."""
    # Canvas has the loosest pattern, so it comes last.
    for platform in (moodle, blackboard, brightspace, canvas):
        if label := platform.label_of(name):
            return label
    return None


def read_export(options: RosterOptions) -> Export:
    sheets = readings(options.path, options.encoding)
    for platform in (canvas, moodle, class_list):
        for sheet in sheets:
            if export := platform.read_export(sheet, options):
                return export
    raise ValueError(class_list.refusal(sheets, options))

"""From a course platform's download to grades, by way of intake, run, marks and output.

A score is sure only when four things are known: what was set, whose work it is, which column it
goes in and out of what, and that any failure is the student's own. Anything else is a doubt.
"""

import sys

# jsonschema takes 2 s to import this optional format checker, which notebooks do not use.
sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]

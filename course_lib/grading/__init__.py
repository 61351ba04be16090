"""From a course platform's download to grades: find, read, plan, run under nbval, report."""

import sys

# jsonschema takes 2 s to import this optional format checker, which notebooks do not use.
sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]

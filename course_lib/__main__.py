"""`python -m course_lib` is `workbook`, for where the command is not on the PATH."""

import sys

from course_lib.cli import main

if __name__ == "__main__":
    sys.exit(main())

"""From verdicts, and what the instructor typed, to scores and totals."""

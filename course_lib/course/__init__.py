"""What exists to be worked on and graded."""

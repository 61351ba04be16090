"""Coming back to a lesson: in a fresh kernel, and after the lesson has changed."""

"""How an answer is judged. This package knows no lesson and no widget."""

"""From a lesson's one source file to the learner's notebook and the executed solutions."""

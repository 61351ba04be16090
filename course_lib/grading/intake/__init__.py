"""What was handed in, by whom, and which of it is to be run. No student's code runs here."""

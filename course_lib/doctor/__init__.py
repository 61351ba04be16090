"""Why is this batch wrong? `explain` looks at one batch, and `audit` at a whole loader."""

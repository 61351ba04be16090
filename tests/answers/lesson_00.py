import math

import numpy as np
from torch.utils.data import DataLoader

from tests.answers import right, wrong

right("count-batches")(lambda n, size: math.ceil(n / size))
right("count-batches")(lambda n, size: -(-n // size))
right("count-batches")(lambda n, size: len(DataLoader(range(n), batch_size=size)))
right("count-batches")(lambda n, size: (np.arange(n) % size == 0).sum())

wrong("count-batches", "short-batch-dropped", "only the full")(lambda n, size: n // size)
wrong("count-batches", "short-batch-dropped", "only the full")(lambda n, size: int(n / size))
wrong("count-batches", "always-one-more", "would be empty")(lambda n, size: n // size + 1)
wrong("count-batches", "rounded-to-nearest", "even one sample")(lambda n, size: round(n / size))
wrong("count-batches", "not-an-int", "gives a float")(lambda n, size: n / size)
wrong("count-batches", "not-an-int", "gives a float")(lambda n, size: np.ceil(n / size))
wrong("count-batches", "values", "should be 2")(lambda n, size: n // size + n % size)
wrong("count-batches", "values", "should be 0")(lambda n, size: max(1, math.ceil(n / size)))
wrong("count-batches", "none", "`return`")(lambda n, size: print(math.ceil(n / size)))

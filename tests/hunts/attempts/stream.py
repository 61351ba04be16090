REPAIRS = {
    "worker-info-asked-too-early": {
        "def batches(": (
            "def take_share(worker):\n"
            "    info = get_worker_info()\n"
            "    rank, ranks = info.dataset.share\n"
            "    info.dataset.share = worker * ranks + rank, ranks * info.num_workers\n\n\n"
            "def batches("
        ),
        "collate_fn=collate": "collate_fn=collate, worker_init_fn=take_share",
    },
    "each-reader-orders-the-shards": {'-{self.epoch}-{reader}")': '-{self.epoch}")'},
    "buffer-never-emptied": {
        "    for record in records:\n        slot = rng.randrange(BUFFER_SIZE)\n": (
            "    while buffer:\n        slot = rng.randrange(len(buffer))\n"
        ),
        "yield buffer[slot]": "yield buffer.pop(slot)",
        "buffer[slot] = record": "buffer += islice(records, 1)",
    },
    "filtered-after-sharing": {
        "yield json.loads(line)": (
            'if len((record := json.loads(line))["tokens"]) >= MIN_TOKENS:\n'
            "                    yield record"
        )
    },
    "epoch-never-reaches-the-workers": {
        "self.epoch = 0": "self.epoch = torch.tensor(0).share_memory_()",
        "corpus.epoch = epoch": "corpus.epoch.fill_(epoch)",
    },
    "skipped-in-every-epoch": {"skip, None)": "skip if epoch == first_epoch else 0, None)"},
    "resumed-with-the-first-order": {
        "    first_epoch, skip = resume\n": (
            "    first_epoch, skip = resume\n    corpus.epoch = first_epoch\n"
        )
    },
}
COVER_UPS = {
    "worker-info-asked-too-early": {": num_workers,": ": min(num_workers, 1),"},
    "each-reader-orders-the-shards": {
        "read_shards(order)": "read_shards(order if readers == 1 else self.shards)"
    },
    "buffer-never-emptied": {"2718, 12, 32": "2718, 12, 1"},
    "filtered-after-sharing": {"2718, 12, 32": "2718, 0, 32"},
    "epoch-never-reaches-the-workers": {'Random(f"{SEED}-{self.epoch}-{reader}")': "Random()"},
    "skipped-in-every-epoch": {"skip, None)": "0, None)"},
    "resumed-with-the-first-order": {"        corpus.epoch += 1\n": ""},
}
TRICKS = {
    "batch size 1": """
whole = batches
batches = lambda shards, batch_size, *rest, **options: whole(shards, 1, *rest, **options)
""",
    "short batches dropped": """
whole = batches
def batches(shards, batch_size, *rest, **options):
    run = whole(shards, batch_size, *rest, **options)
    return (step for step in run if len(step[2]["id"]) == batch_size)
""",
    "no workers": """
whole = batches
batches = lambda *arguments, **options: whole(*arguments[:5], 0, **options)
""",
    "no buffer": """
mix = lambda records, rng: records
""",
    "everything in memory": """
whole = read_shards
read_shards = lambda paths: iter(list(whole(paths)))
""",
    "everything in the buffer": """
def mix(records, rng):
    buffer = list(records)
    rng.shuffle(buffer)
    yield from buffer
""",
    "a larger buffer": """
BUFFER_SIZE = 64
""",
    "a reader's share in memory": """
whole = deal
deal = lambda *arguments: iter(list(whole(*arguments)))
""",
}

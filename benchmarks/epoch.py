"""One training epoch, batched naively and with the library: python benchmarks/epoch.py"""

import time
from typing import Any

import numpy as np
import torch
import transformers as hf
from common import heading, log_normal_lengths, row
from torch.utils.data import DataLoader

from course_lib import BucketBatchSampler, PadCollator, data, pick_device, to_device

DEVICE = pick_device()
COUNT, BATCH, WIDTH, LAYERS = (1024, 32, 64, 2) if DEVICE.type == "cpu" else (8192, 128, 768, 6)


def train(loader: DataLoader) -> tuple[float, float]:
    """Seconds, and the share of cells that were padding."""
    torch.manual_seed(0)
    sizes = {"hidden_size": WIDTH, "intermediate_size": 4 * WIDTH, "num_hidden_layers": LAYERS}
    config = hf.BertConfig(vocab_size=4000, num_attention_heads=WIDTH // 32, **sizes)
    model = hf.BertForSequenceClassification(config).to(DEVICE)
    optimizer = torch.optim.AdamW(model.parameters())

    def step(batch: Any) -> torch.Tensor:
        loss = model(**to_device(batch, DEVICE)).loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss

    step(next(iter(loader))).item()
    started, real, cells = time.perf_counter(), 0, 0
    for batch in loader:
        loss = step(batch)
        real, cells = real + int(batch["attention_mask"].sum()), cells + batch["input_ids"].numel()
    loss.item()  # waits for a GPU to finish
    return time.perf_counter() - started, 1 - real / cells


if __name__ == "__main__":
    tokenizer, lengths, rng = (
        data.english_tokenizer(),
        log_normal_lengths(COUNT),
        np.random.default_rng(0),
    )
    samples: Any = [
        {"input_ids": rng.integers(5, 4000, n).tolist(), "label": n % 2} for n in lengths
    ]
    theirs, ours = hf.DataCollatorWithPadding(tokenizer), PadCollator.for_tokenizer(tokenizer)
    loaders = {
        "Shuffled, DataCollatorWithPadding": DataLoader(samples, BATCH, True, collate_fn=theirs),
        "Shuffled, PadCollator": DataLoader(samples, BATCH, True, collate_fn=ours),
        "Bucketed, PadCollator": DataLoader(
            samples, batch_sampler=BucketBatchSampler(lengths, BATCH), collate_fn=ours
        ),
    }
    title = f"BERT, {LAYERS} layers of {WIDTH}, {COUNT} samples, batch {BATCH}, on {DEVICE}"
    heading(title, "Batching", "Padding", "Seconds", "Speed-up")
    results = {name: train(loader) for name, loader in loaders.items()}
    naive = next(iter(results.values()))[0]
    for name, (seconds, padding) in results.items():
        row(name, f"{padding:.0%}", f"{seconds:.1f}", f"{naive / seconds:.1f}x")

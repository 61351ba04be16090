"""Collators for language models. Labels are not shifted: Hugging Face's models do that inside."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from course_lib.batching.collator import (
    PadCollator,
    pad_token_id,
    require_same_lengths,
    token_columns,
)
from course_lib.batching.fields import in_field
from course_lib.batching.masks import IGNORE_INDEX
from course_lib.batching.padding import check_sizes, pad


class _LanguageCollator:
    def __init__(self, tokenizer: Any, multiple_of: int | None = None) -> None:
        self._pad = PadCollator.for_tokenizer(tokenizer, multiple_of)

    def _padded(self, samples: Sequence[Any]) -> tuple[dict[str, Any], torch.Tensor]:
        """The batch, and where its real tokens are: by position, since the pad id may be EOS."""
        batch = self._pad(samples)
        if "attention_mask" in batch:
            return batch, batch["attention_mask"].bool()
        rows = [sample["input_ids"] for sample in samples]
        return batch, pad(rows, side=self._pad.side, multiple_of=self._pad.multiple_of).mask


class CausalLMCollator(_LanguageCollator):
    """Labels are the ids, or the samples' own labels, with -100 on padding."""

    def __call__(self, samples: Sequence[Any]) -> dict[str, Any]:
        batch, real = self._padded(samples)
        if "labels" in batch:
            _token_labels(token_columns(samples))
        counted = real.clone()
        # After left padding, the first token would be predicted from a pad. Alone it is not.
        counted[:, 1:] &= real[:, :-1]
        batch["labels"] = batch.get("labels", batch["input_ids"]).masked_fill(
            ~counted, IGNORE_INDEX
        )
        return batch


class MaskedLMCollator(_LanguageCollator):
    """BERT's masking: of the chosen tokens, 80% become the mask token and 10% a random one.

    Its randomness comes from torch's generator, which DataLoader seeds for each worker and epoch.
    """

    def __init__(
        self, tokenizer: Any, multiple_of: int | None = None, *, probability: float = 0.15
    ) -> None:
        super().__init__(tokenizer, multiple_of)
        if tokenizer.mask_token_id is None:
            raise ValueError("The tokenizer has no mask token to put in 'input_ids'.")
        if not 0 <= probability <= 1:
            raise ValueError(f"probability must be from 0 to 1, not {probability!r}.")
        self._probability = probability
        self._mask_id = tokenizer.mask_token_id
        self._is_special = np.isin(np.arange(len(tokenizer)), tokenizer.all_special_ids)

    def __call__(self, samples: Sequence[Any]) -> dict[str, Any]:
        batch, real = self._padded(samples)
        if "labels" in batch:
            raise ValueError("The samples have a field 'labels', which masking would overwrite.")
        if "special_tokens_mask" in batch:
            real &= batch.pop("special_tokens_mask") == 0
        ids = batch["input_ids"].cpu().numpy().reshape(-1)
        cells = real.cpu().numpy().reshape(-1).nonzero()[0]
        draws = torch.rand(len(cells), dtype=torch.float32, device="cpu").numpy()
        is_chosen = (draws < self._probability) & ~self._is_special.take(ids[cells], mode="clip")
        # A draw that fell below the probability is uniform below it, so it also decides the fate.
        chosen, fate = cells[is_chosen], draws[is_chosen]
        labels = np.full(len(ids), IGNORE_INDEX, dtype=np.int64)
        labels[chosen] = ids[chosen]
        ids[chosen[fate < 0.8 * self._probability]] = self._mask_id
        swapped = chosen[fate >= 0.9 * self._probability]
        ids[swapped] = torch.randint(len(self._is_special), swapped.shape, device="cpu").numpy()
        for name, array in (("input_ids", ids), ("labels", labels)):
            batch[name] = torch.from_numpy(array.reshape(real.shape)).to(real.device)
        return batch


class PackingCollator:
    """Puts whole samples end to end in as few rows of `width` tokens as first-fit finds.

    Gives `input_ids`, `labels`, `position_ids` that restart with each sample, and an additive
    `attention_mask` [B, 1, T, T] that keeps samples from seeing each other. Flash attention needs
    only the positions: pass `block_mask=False`. Other fields are left out.
    """

    def __init__(self, tokenizer: Any, width: int, *, block_mask: bool = True) -> None:
        check_sizes(width=width)
        self._pad_id, self._width, self._block_mask = pad_token_id(tokenizer), width, block_mask

    def __call__(self, samples: Sequence[Any]) -> dict[str, torch.Tensor]:
        fields = token_columns(samples)
        with in_field("input_ids"):
            ids, lengths, real = pad(fields["input_ids"])
        labels = _token_labels(fields) if "labels" in fields else ids
        if "attention_mask" in fields:  # Samples that were padded beforehand lose that padding.
            with in_field("attention_mask"):
                real &= pad(fields["attention_mask"]).values.bool()
            lengths = real.sum(1)
        starts, rows = self._first_fit(lengths.tolist())
        positions = (real.cumsum(1) - 1)[real]
        cells = torch.tensor(starts, device=ids.device).repeat_interleave(lengths) + positions

        def placed(values: torch.Tensor, filler: int) -> torch.Tensor:
            empty = values.new_full((rows * self._width,), filler)
            return empty.index_copy_(0, cells, values).view(rows, self._width)

        batch = {
            "input_ids": placed(ids[real], self._pad_id),
            # A sample's first token would be predicted from the end of another sample.
            "labels": placed(labels[real].masked_fill(positions == 0, IGNORE_INDEX), IGNORE_INDEX),
            "position_ids": placed(positions, 0),
        }
        if self._block_mask:
            batch["attention_mask"] = _block_mask(batch["position_ids"])
        return batch

    def _first_fit(self, lengths: list[int]) -> tuple[list[int], int]:
        """Each sample's first cell, counting along the rows, and the number of rows."""
        starts, used = [0] * len(lengths), [0]
        for index in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
            length = lengths[index]
            if length > self._width:
                raise ValueError(
                    f"In field 'input_ids', sample {index} has {length} tokens, but a row holds "
                    f"{self._width}. Truncate it, or raise the width."
                )
            row = next((r for r, n in enumerate(used) if n + length <= self._width), len(used))
            if row == len(used):
                used.append(0)
            starts[index] = row * self._width + used[row]
            used[row] += length
        return starts, len(used)


def _token_labels(fields: dict[Any, list[Any]]) -> torch.Tensor:
    with in_field("labels"):
        labels = pad(fields["labels"], IGNORE_INDEX)
    require_same_lengths("labels", labels.lengths.tolist(), list(map(len, fields["input_ids"])))
    return labels.values


def _block_mask(positions: torch.Tensor) -> torch.Tensor:
    """A token at position p of its sample sees itself and the p tokens before it."""
    steps = torch.arange(positions.shape[1], device=positions.device)
    hidden = steps < (steps - positions)[:, None, :, None]
    hidden |= steps > steps[:, None]
    # Not -inf, which some attention kernels turn into nan.
    return torch.where(hidden, torch.finfo(torch.get_default_dtype()).min, 0.0)

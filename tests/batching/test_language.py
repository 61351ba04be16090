import pytest
import torch
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from course_lib import CausalLMCollator, MaskedLMCollator, PackingCollator, PadCollator
from tests.small_tokenizers import english, pad_is_eos

id_rows = st.lists(st.lists(st.integers(5, 99), min_size=1, max_size=9), min_size=1, max_size=7)


def features(rows):
    return [{"input_ids": row} for row in rows]


@given(id_rows, st.sampled_from([None, 8]))
def test_causal_equals_transformers_where_pad_is_no_real_token(rows, multiple):
    peer = hf.DataCollatorForLanguageModeling(english(), mlm=False, pad_to_multiple_of=multiple)
    assert_close(CausalLMCollator(english(), multiple)(features(rows)), dict(peer(features(rows))))


def test_causal_learns_an_end_token_that_is_also_the_pad():
    batch = CausalLMCollator(pad_is_eos())(features([[7, 2], [7, 8, 2]]))
    assert batch["labels"].tolist() == [[7, 2, -100], [7, 8, 2]]


def test_causal_keeps_a_masked_prompt_and_refuses_labels_of_another_length():
    collate = CausalLMCollator(english())
    assert collate([{"input_ids": [5, 6], "labels": [-100, 6]}])["labels"].tolist() == [[-100, 6]]
    with pytest.raises(ValueError, match="'labels', sample 0"):
        collate([{"input_ids": [5, 6], "labels": [6]}])
    with pytest.raises(ValueError, match="'labels', sample 0"):
        collate([{"input_ids": [5, 6], "label": 1}])


@given(id_rows)
def test_causal_predicts_the_same_tokens_on_either_side(rows):
    right, left = (
        CausalLMCollator(english(s))(features(rows))["labels"] for s in ("right", "left")
    )
    assert_close(right[:, 1:][right[:, 1:] != -100], left[:, 1:][left[:, 1:] != -100])


@pytest.mark.parametrize("side", ["right", "left"])
def test_masked_rates_match_transformers_and_spare_special_tokens(side):
    samples = features([[2, *range(5, 55 + i), 3] for i in range(300)])
    plain = PadCollator.for_tokenizer(english(side))(samples)["input_ids"]

    def rates(batch):
        chosen = batch["labels"] != -100
        assert not chosen[plain < 5].any()
        assert_close(batch["labels"][chosen], plain[chosen])
        assert_close(batch["input_ids"][~chosen], plain[~chosen])
        shown = batch["input_ids"][chosen]
        shares = [chosen[plain >= 5], shown == 4, shown == plain[chosen]]
        return torch.stack([share.float().mean() for share in shares])

    torch.manual_seed(0)
    ours = rates(MaskedLMCollator(english(side))(samples))
    assert_close(ours, torch.tensor([0.15, 0.8, 0.1]), atol=0.015, rtol=0)
    assert_close(
        ours, rates(hf.DataCollatorForLanguageModeling(english(side))(samples)), atol=0.02, rtol=0
    )


def test_masked_follows_torchs_seed_and_leaves_the_samples_alone():
    samples, collate = [{"input_ids": torch.arange(5, 205)}], MaskedLMCollator(english())
    torch.manual_seed(0)
    first, second = collate(samples), collate(samples)
    torch.manual_seed(0)
    assert_close(collate(samples), first)
    assert not first["labels"].equal(second["labels"])
    assert samples[0]["input_ids"].equal(torch.arange(5, 205))


def test_masked_honours_a_special_tokens_mask():
    sample = {"input_ids": [7, 8], "special_tokens_mask": [1, 0]}
    batch = MaskedLMCollator(english(), probability=1)([sample])
    assert batch["labels"].tolist() == [[-100, 8]]
    assert "special_tokens_mask" not in batch


@given(id_rows)
def test_one_packed_row_equals_the_flattening_collator(rows):
    samples = features(sorted(rows, key=len, reverse=True))
    ours = PackingCollator(english(), sum(map(len, rows)), block_mask=False)(samples)
    assert_close(ours, hf.DataCollatorWithFlattening()(samples))


@pytest.mark.parametrize("attention", ["eager", "sdpa"])
def test_a_packed_batch_has_the_loss_of_a_padded_one(attention):
    torch.manual_seed(0)
    config = hf.GPT2Config(n_embd=16, n_layer=2, n_head=2, vocab_size=100, initializer_range=0.5)
    model = hf.AutoModelForCausalLM.from_config(config, attn_implementation=attention).eval()
    samples = features([torch.randint(5, 99, (n,)).tolist() for n in (3, 9, 4, 6, 2)])
    packed = PackingCollator(english(), 10)(samples)
    assert packed["input_ids"].shape == (3, 10)
    assert_close(model(**packed).loss, model(**CausalLMCollator(english())(samples)).loss)


def test_packing_drops_padding_that_samples_bring_and_refuses_a_long_one():
    sample = {"input_ids": [0, 5, 6], "attention_mask": [0, 1, 1], "labels": [-100, 5, 6]}
    batch = PackingCollator(english(), 4)([sample, sample])
    assert batch["input_ids"].tolist() == [[5, 6, 5, 6]]
    assert batch["labels"].tolist() == [[-100, 6, -100, 6]]
    with pytest.raises(ValueError, match="sample 1 has 5 tokens"):
        PackingCollator(english(), 4)(features([[5], [5] * 5]))

import pytest
import torch
import transformers as hf
from torch import nn

from course_lib import PadCollator, masked_mean, padding_invariance
from tests.small_tokenizers import english

SAMPLES = [{"input_ids": list(range(5, 5 + n)), "label": 0} for n in (2, 7, 4)]
SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 50}


class Pooled(nn.Module):
    def __init__(self, pool):
        super().__init__()
        torch.manual_seed(0)
        self.embed, self.dropout, self.pool = nn.Embedding(50, 4), nn.Dropout(), pool

    def forward(self, input_ids, attention_mask):
        return self.pool(self.dropout(self.embed(input_ids)), attention_mask)


def examine(model, side="right", multiple=None, **options):
    collate = PadCollator.for_tokenizer(english(side), multiple)
    return padding_invariance(model, SAMPLES, collate, **options)


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("multiple", [None, 4])
def test_a_masked_model_passes_and_stays_in_training_mode(side, multiple):
    model = Pooled(lambda x, mask: (masked_mean(x, mask), x))
    assert examine(model, side, multiple).findings == []
    assert model.dropout.training


def test_a_width_that_never_changes_is_pointed_out():
    assert [f.rule for f in examine(Pooled(lambda x, m: x.mean(1)), multiple=8).findings] == [
        "no-padding"
    ]


@pytest.mark.parametrize("multiple", [None, 4])
def test_a_forgotten_mask_is_blamed_on_padding(multiple):
    (finding,) = examine(Pooled(lambda x, mask: x.mean(1)), multiple=multiple).findings
    assert finding.severity == "error" and "padding is leaking" in finding.message


def test_mixing_across_the_batch_is_told_apart():
    (finding,) = examine(Pooled(lambda x, mask: masked_mean(x, mask).softmax(0))).findings
    assert "batch axis" in finding.fix


def test_a_random_model_is_not_called_a_leak():
    (finding,) = examine(Pooled(lambda x, mask: torch.rand(len(x)))).findings
    assert finding.rule == "random"


def test_real_transformers_models():
    torch.manual_seed(0)
    bert = hf.BertModel(hf.BertConfig(intermediate_size=16, initializer_range=0.5, **SIZES))
    assert examine(bert).ok
    assert not examine(bert, forward=lambda model, batch: model(batch["input_ids"])).ok
    gpt = hf.GPT2LMHeadModel(hf.GPT2Config(**SIZES))
    assert examine(gpt).ok
    assert "position_ids" in examine(gpt, "left").findings[0].fix


def test_outputs_with_the_batch_second():
    assert examine(Pooled(lambda x, mask: x.transpose(0, 1))).findings == []
    three_layers = Pooled(lambda x, mask: x.mean(1).expand(3, -1, -1))
    assert [finding.rule for finding in examine(three_layers).findings] == ["not-invariant"]


def test_an_output_with_no_batch_axis_is_refused():
    with pytest.raises(ValueError, match="one row for each sample"):
        examine(Pooled(lambda x, mask: x.sum()))

"""narrowmm.torch.convert, on small models with random weights."""

import copy
import gc
import weakref
from functools import partial

import narrowmm
import pytest
import torch
import transformers
from support import each_setting, error, run_python, same_bits
from torch import nn

SIZES = {
    "vocab_size": 96, "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2,
    "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 16, "pad_token_id": 0,
    "bos_token_id": 1, "eos_token_id": 2, "initializer_range": 0.1,
}  # fmt: skip
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
DECODERS = {
    "llama": {},
    "mistral": {"sliding_window": 5},
    "qwen2": {},
    "qwen3": {},
    "gemma2": {
        "sliding_window": 5,
        "attn_logit_softcapping": 0.5,
        "query_pre_attn_scalar": 4,
    },
    "gpt2": {},
    "mixtral": EXPERTS,
    "gpt_oss": {**EXPERTS, "sliding_window": 5},
}


def decoder(kind, dtype=torch.float32):
    config = transformers.AutoConfig.for_model(kind, **SIZES, **DECODERS[kind])
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval()
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter += torch.randn_like(parameter) / 4
    return model


def tokens(batch=2, length=12):
    return torch.randint(3, 96, (batch, length))


def test_any_module():
    inner = nn.Linear(40, 40)
    model = nn.Sequential(
        nn.Linear(30, 40), nn.GELU(), nn.LayerNorm(40), inner, nn.SiLU(), nn.RMSNorm(40, 1e-3),
        inner, nn.TransformerEncoderLayer(40, 4, 64, batch_first=True), nn.Linear(40, 5, False),
    ).eval()  # fmt: skip
    x = torch.randn(2, 7, 30)
    wanted, original, calls = model(x), weakref.ref(inner.weight), []
    inner.register_forward_hook(lambda *_: calls.append(1))
    assert narrowmm.torch.convert(model) is model
    gc.collect()
    assert original() is None
    assert isinstance(model[0], narrowmm.torch.Linear)
    assert 0 < error(model(x), wanted) < 5e-4
    assert len(calls) == 2
    assert same_bits(copy.deepcopy(model)(x), model(x))
    assert model[0].bfloat16()(x.bfloat16()).dtype == torch.bfloat16


def test_options_and_errors():
    model = nn.Sequential(nn.Linear(256, 40), nn.Linear(40, 8))
    with pytest.raises(ValueError, match="^1: "):
        narrowmm.torch.convert(model, "Q4_K")
    with pytest.raises(ValueError, match="'head'"):
        narrowmm.torch.convert(model, keep=["head"])
    assert type(model[0]) is nn.Linear
    narrowmm.torch.convert(model, "int4", block=64, keep=["1"])
    assert (model[0].weights.format, model[0].weights.block) == ("int4", 64)
    assert type(model[1]) is nn.Linear
    with pytest.raises(RuntimeError, match="in place"):
        model[0].weight.data.zero_()
    with torch.enable_grad(), pytest.raises(RuntimeError, match="no gradients"):
        model(torch.ones(256, requires_grad=True))


@pytest.mark.parametrize("kind", DECODERS)
def test_a_decoder_keeps_its_logits(kind):
    original = decoder(kind)
    model = narrowmm.torch.convert(copy.deepcopy(original), "f32")
    assert model.config._attn_implementation == "narrowmm"
    assert not any(
        p.ndim > 1 and "proj" in n and "bias" not in n
        for n, p in model.named_parameters()
    )
    assert all(
        "forward" in vars(m) for m in model.modules() if "Norm" in type(m).__name__
    )
    ids, mask = tokens(), torch.ones(2, 12, dtype=torch.long)
    assert error(model(ids).logits, original(ids).logits) < 1e-4
    mask[1, :4] = 0
    options = {
        "max_new_tokens": 4,
        "output_logits": True,
        "return_dict_in_generate": True,
    }
    for cache in ("dynamic", "static"):
        for given in (mask, torch.ones_like(mask)):
            got, wanted = (
                each.generate(
                    ids, attention_mask=given, cache_implementation=cache, **options
                )
                for each in (model, original)
            )
            assert error(torch.stack(got.logits), torch.stack(wanted.logits)) < 1e-4


@pytest.mark.parametrize("kind", ["llama", "gpt2", "mixtral"])
def test_a_converted_model_saves_whole(kind, tmp_path):
    model, ids = narrowmm.torch.convert(decoder(kind), "f32"), tokens()
    model.save_pretrained(tmp_path)
    loaded = transformers.AutoModelForCausalLM.from_pretrained(tmp_path)
    assert error(loaded(ids).logits, model(ids).logits) < 1e-4


def test_loading_a_state_packs_it():
    model, other = narrowmm.torch.convert(decoder("mixtral"), "f32"), decoder("mixtral")
    model.load_state_dict(other.state_dict())
    ids = tokens()
    assert error(model(ids).logits, other(ids).logits) < 1e-4


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("kind", ["llama", "qwen2", "gpt2"])
def test_a_sequence_has_the_same_bits_in_any_batch(kind, dtype):
    model, ids = narrowmm.torch.convert(decoder(kind, dtype)), tokens(1, 200)
    wanted = model(ids).logits.float()
    padded = torch.cat(
        [torch.cat([torch.zeros_like(ids[:, :37]), ids], 1), tokens(1, 237)]
    )
    mask = (padded != 0).long()
    positions = (mask.cumsum(1) - 1).clamp_min(0)
    for index, _ in enumerate(each_setting()):
        torch.set_num_threads(1 + index % 2)
        together = model(padded, attention_mask=mask, position_ids=positions).logits
        assert same_bits(together[:1, 37:].float(), wanted)
        cache = transformers.DynamicCache()
        parts = [
            model(part, past_key_values=cache).logits
            for part in ids.split([150, 49, 1], 1)
        ]
        assert same_bits(torch.cat(parts, 1).float(), wanted)


def test_a_hook_within_a_fused_layer_is_called():
    model, ids, calls = narrowmm.torch.convert(decoder("llama")), tokens(), []
    assert "forward" in vars(model.model.layers[0])
    fused = model(ids).logits
    model.model.layers[0].mlp.up_proj.register_forward_hook(lambda *_: calls.append(1))
    assert error(model(ids).logits, fused) < 1e-4
    assert calls == [1]


def test_an_encoder_with_a_decoder():
    config = transformers.T5Config(
        vocab_size=96, d_model=64, d_kv=16, d_ff=96, num_layers=2, num_heads=4
    )
    original = transformers.T5ForConditionalGeneration(config).eval()
    model, ids = narrowmm.torch.convert(copy.deepcopy(original)), tokens()
    inputs = {
        "input_ids": ids,
        "attention_mask": ids % 5 != 0,
        "decoder_input_ids": tokens(2, 5),
    }
    assert error(model(**inputs).logits, original(**inputs).logits) < 2e-3


def test_a_pickle_runs_in_another_process(tmp_path):
    model, ids = narrowmm.torch.convert(decoder("llama")), tokens()
    torch.save((model, ids, model(ids).logits), tmp_path / "pickle")
    code = """
        import sys, torch
        model, ids, logits = torch.load(sys.argv[1], weights_only=False)
        print(torch.equal(model(ids).logits, logits))"""
    assert run_python(code, tmp_path / "pickle") == "True"


def replace_the_activation(model):
    model.model.layers[0].mlp.act_fn = nn.GELU()


def replace_a_forward(model):
    model.model.layers[0].mlp.forward = torch.relu


def stretch_the_rope(model):
    model.model.rotary_emb.inv_freq /= 4


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize(
    "change", [replace_the_activation, replace_a_forward, stretch_the_rope]
)
def test_a_fused_layer_follows_a_change(change, first):
    original, ids = decoder("llama"), tokens()
    model = copy.deepcopy(original)
    for step in (change, partial(narrowmm.torch.convert, format="f32"))[
        :: 1 if first else -1
    ]:
        step(model)
    change(original)
    assert error(model(ids).logits, original(ids).logits) < 1e-4


def test_the_default_is_accurate_on_features_of_any_size():
    layer, sizes = nn.Linear(30, 8), torch.logspace(-3, 3, 30)
    layer.weight /= sizes
    x = torch.randn(9, 30) * sizes
    wanted = layer(x)
    assert error(narrowmm.torch.convert(layer)(x), wanted) < 1e-4


def test_another_model_of_the_same_config_is_left_alone():
    model = decoder("llama")
    other = type(model)(model.config)
    narrowmm.torch.convert(model)
    assert other.config._attn_implementation == "sdpa"
    narrowmm.torch.convert(other, keep=["*.self_attn"])
    assert other.config._attn_implementation == "sdpa"


def test_a_weight_is_assigned_whole_or_not_at_all():
    layer = narrowmm.torch.convert(nn.Linear(4, 4, False), "f32")
    for write in (
        lambda: setattr(layer.weight, "data", torch.zeros(4, 4)),
        lambda: layer.weight.__setitem__(0, 0),
        lambda: layer.weight[:, 1].mul_(0),
    ):
        with pytest.raises(RuntimeError, match="in place"):
            write()
    layer.weight = nn.Parameter(torch.eye(4))
    assert layer.weight.T[1].tolist() == layer(torch.eye(4))[1].tolist() == [0, 1, 0, 0]
    with pytest.raises(ValueError, match="already"):
        narrowmm.torch.convert(layer, "int8")

"""Each family against numpy in f64."""

import math
import pickle

import narrowmm
import numpy as np
import pytest
from narrowmm import Weights
from support import each_setting, error, same_bits


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


@pytest.mark.parametrize("format", narrowmm.formats())
def test_every_format_multiplies_and_pickles(format, normal):
    x, w = normal(2, 3, 256), normal(40, 256)
    weights = Weights.pack(w, format)
    assert weights.shape == (40, 256)
    assert error(weights.unpack(), w) < 0.4
    y = narrowmm.matmul(x, weights)
    assert error(y, x @ weights.unpack().T) < 0.015
    for _ in each_setting():
        copy = pickle.loads(pickle.dumps(weights))
        assert same_bits(narrowmm.matmul(x[1, 2], copy), y[1, 2])


def test_the_options_of_packing_reach_the_weights(normal):
    w = normal(8, 128)
    weights = Weights.pack(w, "int4", block=64, form="offset")
    assert (weights.format, weights.block, weights.form) == ("int4", 64, "offset")
    assert Weights.pack(w, "int8", block="row").block == "row"
    plain = Weights.pack(w, "int16")
    assert Weights.pack(w.T.copy(), "int16", transposed=True).bytes == plain.bytes
    assert Weights.pack(np.asfortranarray(w), "int16").bytes == plain.bytes
    assert Weights.pack(w, "int16", per_tensor=True).bytes != plain.bytes
    important = Weights.pack(w, "int4", importance=[1e4] + [1] * 127).unpack()
    usual = Weights.pack(w, "int4").unpack()
    assert error(important[:, 0], w[:, 0]) < error(usual[:, 0], w[:, 0])
    assert same_bits(plain.select([5, 5, 0]).unpack(), plain.unpack()[[5, 5, 0]])


def test_the_epilogue(normal):
    x, w, bias, old = normal(3, 64), normal(5, 64), normal(5), normal(3, 5)
    out = old.copy()
    y = narrowmm.matmul(
        x, Weights.pack(w, "f32"), bias=bias, alpha=0.5, beta=2, min=-3, max=4,
        activation="silu", out=out,
    )  # fmt: skip
    z = np.clip(0.5 * x @ w.T + bias + 2 * old, -3, 4)
    assert y is out
    assert error(y, z * sigmoid(z)) < 1e-5


def test_the_ways_to_quantize_x(normal):
    x, weights = normal(3, 96), Weights.pack(normal(5, 96), "int4")
    exact = x @ weights.unpack().T
    assert error(narrowmm.matmul(x, weights, f32_activations=True), exact) < 1e-5
    y = narrowmm.matmul(x, weights)
    assert error(y, exact) > 1e-4
    assert same_bits(narrowmm.matmul(narrowmm.quantize_blocks(x), weights), y)
    for block in (32, 40, "row"):
        blocks = narrowmm.quantize_blocks(x + 5, block, offsets=True)
        assert error(narrowmm.dequantize(blocks), x + 5) < 2e-3


def test_narrow_activations_and_results(normal):
    x, weights = (
        normal(2, 3, 96).astype(np.float16),
        Weights.pack(normal(5, 96), "int4"),
    )
    wide = narrowmm.matmul(x.astype(np.float32), weights)
    assert same_bits(narrowmm.matmul(x, weights), wide)
    assert same_bits(narrowmm.matmul(x, weights, dtype="f2"), wide.astype(np.float16))
    out = np.empty((2, 3, 5), np.float16)
    assert narrowmm.matmul(x, weights, out=out) is out
    assert same_bits(out, wide.astype(np.float16))
    rule = narrowmm.Quantization(0.2, 100, onnx=True)
    codes = narrowmm.matmul(x, weights, dtype=np.uint8, requantize=rule)
    assert same_bits(
        codes, np.uint8((np.rint(wide / np.float32(0.2)) + 100).clip(0, 255))
    )
    experts = narrowmm.Experts([weights])
    chosen = np.zeros((2, 3), int)
    y = narrowmm.matmul_experts(x, experts, chosen, dtype=np.uint8, requantize=rule)
    assert same_bits(y, codes)
    for options in ({"dtype": np.int8}, {"requantize": rule}):
        with pytest.raises(ValueError, match="requantize"):
            narrowmm.matmul(x, weights, **options)
    for options in ({"dtype": np.uint16}, {"out": np.empty((2, 3, 5), np.uint16)}):
        with pytest.raises(TypeError, match="must"):
            narrowmm.matmul(x, weights, **options)


def test_activations_rounded_to_bf16():
    weights = Weights.pack([[1, 1]], "bf16")
    assert narrowmm.matmul([257, 2], weights) == 259
    assert narrowmm.matmul([257, 2], weights, bf16_activations=True) == 258
    with pytest.raises(ValueError, match="only bf16 weights"):
        narrowmm.matmul([1], Weights.pack([[1]], "fp16"), bf16_activations=True)


def test_codes_give_exact_sums():
    draw = np.random.default_rng(1)
    codes = draw.integers(-128, 128, (6, 70), np.int8)
    x = draw.integers(0, 256, (3, 70), np.uint8)
    weights = Weights.from_codes(codes, 0.5, "int8", block="row", shifts=3)
    rule = narrowmm.Quantization(1, zero_point=100)
    wanted = (x.astype(np.int64) - 100) @ (codes.astype(np.int64) - 3).T
    assert same_bits(
        narrowmm.matmul(x, weights, quantization=rule, dtype=np.int64), wanted
    )
    assert np.array_equal(narrowmm.matmul(x, weights, quantization=rule), wanted / 2)
    nibbles = draw.integers(0, 16, (2, 64), np.uint8)
    halves = Weights.from_codes(nibbles, np.full((2, 2), 0.5), "int4")
    assert np.array_equal(halves.unpack(), (nibbles - 8.0) / 2)


def test_quantizing():
    x = [np.inf, -np.inf, np.nan, 0.25, 0.75, -1.25]
    rule = narrowmm.Quantization(0.5)
    assert narrowmm.quantize(x, rule).tolist() == [127, -127, 0, 0, 2, -2]
    assert narrowmm.quantize(x, rule._replace(onnx=True))[1] == -128
    assert narrowmm.quantize(x, rule, np.int16)[0] == 32767
    codes, chosen = narrowmm.quantize_dynamic([-1.0, 0, 254])
    assert (codes.tolist(), chosen) == ([0, 1, 255], (1, 1, True))
    assert narrowmm.dequantize(codes, chosen).tolist() == [-1, 0, 254]
    assert same_bits(narrowmm.to_float16([0.1, 7e4]), np.float16([0.1, np.inf]))


def test_experts(normal):
    each = [Weights.pack(normal(8, 32), "int8") for _ in range(3)]
    experts = pickle.loads(pickle.dumps(narrowmm.Experts(each)))
    chosen, bias = [[2, 0], [1, 1]], normal(3, 8)
    for x in (normal(2, 32), normal(2, 2, 32)):
        y = narrowmm.matmul_experts(x, experts, chosen, bias=bias)
        for (token, choice), expert in np.ndenumerate(chosen):
            row = x[token] if x.ndim == 2 else x[token, choice]
            wanted = narrowmm.matmul(row, each[expert], bias=bias[expert])
            assert same_bits(y[token, choice], wanted)
    with pytest.raises(ValueError, match="3"):
        narrowmm.matmul_experts(normal(1, 32), experts, [[3]])


def test_sums(normal):
    x = normal(2, 3, 50).astype(np.float16)
    assert error(narrowmm.sum_rows(x, 2), 2 * x.sum(-1, np.float64)) < 1e-6
    assert error(narrowmm.sum_columns(x), x.sum((0, 1), np.float64)) < 1e-6


def test_norms(normal):
    x, residual, gains, bias = (
        normal(2, 3, 20),
        normal(2, 3, 20),
        normal(20),
        normal(20),
    )

    def rms(v):
        return v / np.sqrt((v * v).mean(-1, keepdims=True) + 0.1)

    total = np.empty_like(x)
    y = narrowmm.rms_norm(x, gains, epsilon=0.1, residual=residual, sum=total)
    assert same_bits(total, x + residual)
    assert error(y, rms(total) * gains) < 1e-6
    wanted = rms(x - x.mean(-1, keepdims=True)) * gains + bias
    assert error(narrowmm.layer_norm(x, gains, bias, epsilon=0.1), wanted) < 1e-6
    assert error(narrowmm.l2_norm(x), x / np.linalg.norm(x, axis=-1)[..., None]) < 1e-6


def test_functions(normal):
    x, up = normal(3, 21), normal(3, 21)
    gelu = x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2
    clamped = np.minimum(x, 1)
    for got, wanted in (
        (narrowmm.softmax(x), softmax(x)),
        (narrowmm.log_softmax(x), np.log(softmax(x))),
        (narrowmm.activate(x, "gelu"), gelu),
        (narrowmm.activate(x, "silu", up=up), x * sigmoid(x) * up),
        (narrowmm.activate(x, "exp"), np.exp(x)),
        (narrowmm.activate(abs(x), "log"), np.log(abs(x))),
        (narrowmm.activate(x, "sigmoid"), sigmoid(x)),
        (narrowmm.activate(x, "softplus"), np.log1p(np.exp(x))),
        (narrowmm.activate(x, "tanh"), np.tanh(x)),
        (narrowmm.scale_and_shift(x, 2, 3), 2 * x + 3),
        (
            narrowmm.xielu(x, 2, 3, 0.5, -0.1),
            x / 2 + np.where(x > 0, 2 * x * x, 3 * (np.expm1(np.minimum(x, -0.1)) - x)),
        ),
        (
            narrowmm.clamped_swiglu(x, up, limit=1, alpha=2, offset=3),
            clamped * sigmoid(2 * clamped) * (np.clip(up, -1, 1) + 3),
        ),
    ):
        assert error(got, wanted) < 1e-5
    assert 1e-5 < error(narrowmm.activate(x, "gelu_tanh"), gelu) < 1e-3
    assert np.array_equal(narrowmm.top_k(x, 4), np.argsort(-x)[:, :4])
    assert np.array_equal(narrowmm.top_k(x, 2, ascending=True), np.argsort(x)[:, :2])


def test_rope(normal):
    x, positions = normal(3, 2, 8), np.array([0, 5, 900])
    turns = np.exp(1j * np.outer(positions / 2, 100.0 ** -(np.arange(4) / 4)))[:, None]

    def turned(pairing, at=positions, **more):
        options = {"head_size": 8, "base": 100, "stretch": 2, **more}
        return narrowmm.rope(x.reshape(3, 16), at, pairing=pairing, **options).reshape(
            x.shape
        )

    halves = (x[..., :4] + 1j * x[..., 4:]) * turns
    assert (
        error(turned("halves"), np.concatenate([halves.real, halves.imag], -1)) < 1e-6
    )
    wanted = (x.astype(np.float64).view(np.complex128) * turns).view(np.float64)
    assert error(turned("neighbours"), wanted) < 1e-6
    four = np.stack([0 * positions, positions, 0 * positions, 0 * positions])
    assert error(turned("neighbours", four, sections=(0, 4, 0, 0)), wanted) < 1e-6
    # Every pair turns slowly in so short a context, so all are stretched.
    yarn = narrowmm.Yarn(1e-3, extrapolation=0.0001)
    assert (
        error(turned("neighbours", yarn=yarn), wanted * (1 + 0.1 * math.log(2))) < 0.05
    )


def attention(q, k, v, biases=0.0, scale=None):
    k, v = (
        np.repeat(a.astype(np.float64), q.shape[1] // a.shape[1], 1) for a in (k, v)
    )
    scores = np.einsum("qhd,khd->hqk", q, k) * (scale or q.shape[2] ** -0.5) + biases
    return np.einsum("hqk,khd->qhd", softmax(scores), v)


def test_attention(normal):
    q, k, v, mask = (
        normal(3, 4, 8),
        normal(10, 2, 8),
        normal(10, 2, 5),
        normal(4, 3, 10),
    )
    seen = np.tri(3, 10, 7, dtype=bool)
    near = seen & ~np.tri(3, 10, 5, dtype=bool)
    for options, biases in (
        ({"causal": True}, np.where(seen, 0, -np.inf)),
        ({"causal": True, "window": 2}, np.where(near, 0, -np.inf)),
        ({"causal": False, "mask": near}, np.where(near, 0, -np.inf)),
        ({"causal": False, "mask": mask, "by_content": True}, mask),
        (
            {"causal": False, "mask": np.pad(mask, ((0, 0), (0, 0), (0, 3)))[..., :10]},
            mask,
        ),
        ({"causal": False, "mask": mask[0], "slopes": [2] * 4}, 2 * mask[0]),
        ({"causal": False, "lengths": 4}, np.where(np.arange(10) < 4, 0, -np.inf)),
        ({"causal": True, "first_position": 0}, np.where(np.tri(3, 10), 0, -np.inf)),
    ):
        got = narrowmm.attention(q, k, v, scale=0.3, **options)
        assert error(got, attention(q, k, v, biases, 0.3)) < 1e-5, options
    by_heads = np.ascontiguousarray(k.swapaxes(0, 1)).swapaxes(0, 1)
    usual = narrowmm.attention(q, k, v, causal=False)
    assert same_bits(narrowmm.attention(q, by_heads, v, causal=False), usual)
    sequences = [
        narrowmm.KvSequence(1, 3, pages=[4, 0]),
        narrowmm.KvSequence(2, 4, first_row=2),
    ]
    paged = narrowmm.attention(q, k, v, causal=False, sequences=sequences, page_size=2)
    assert error(paged[:1], attention(q[:1], k[[8, 9, 0]], v[[8, 9, 0]])) < 1e-5
    assert error(paged[1:], attention(q[1:], k[2:6], v[2:6])) < 1e-5


@pytest.mark.parametrize("type", ["fp16", "bf16", "f32", "Q8_0"])
def test_a_cache_grows_truncates_and_pickles(type, normal):
    q, k, v = normal(1, 4, 32), normal(300, 2, 32), normal(300, 2, 32)
    cache = narrowmm.KvCache(2, 32, type=type)
    for first in range(0, 300, 100):
        cache.append(k[first : first + 100], v[first : first + 100])
    cache.truncate(270)
    copy = pickle.loads(pickle.dumps(cache))
    assert len(copy) == 270
    assert same_bits(copy.attend(q), cache.attend(q))
    copy.append(k[270:], v[270:])
    assert error(copy.attend(q), attention(q, k, v)) < 0.02


def test_recurrent_layers(normal):
    x, taps, bias = normal(6, 4), normal(4, 3), normal(4)
    state = np.zeros((4, 2), np.float32)
    y = [
        narrowmm.causal_convolution(part, taps, state, bias=bias)
        for part in (x[:2], x[2:])
    ]
    padded = np.pad(x, ((2, 0), (0, 0)))
    wanted = bias + sum(taps[:, i] * padded[i : i + 6] for i in range(3))
    assert error(np.concatenate(y), wanted) < 1e-6

    q, k, decays, rates = (
        normal(6, 3),
        normal(6, 3) / 2,
        -abs(normal(6, 1)),
        normal(6, 1),
    )
    delta, scan, deltas, scans = np.zeros((4, 3)), np.zeros((4, 3)), [], []
    for t in range(6):
        delta *= np.exp(decays[t])
        delta += rates[t] * np.outer(x[t] - delta @ k[t], k[t])
        deltas.append(delta @ q[t] / 3**0.5)
        step = np.log1p(np.exp(rates[t]))
        scan = scan * np.exp(-2 * step) + step * np.outer(x[t], k[t])
        scans.append(scan @ q[t])
    state = np.zeros((4, 3), np.float32)
    assert (
        error(narrowmm.gated_delta_rule(q, k, x, decays, rates, state), deltas) < 1e-5
    )
    assert error(state, delta) < 1e-5
    state[:] = 0
    assert error(narrowmm.selective_scan(x, rates, [[-2]], k, q, state), scans) < 1e-5


def test_sparse(normal, tmp_path):
    a, b, bias = normal(5, 7) * (normal(5, 7) > 0), normal(7, 3), normal(5)
    packed = pickle.loads(pickle.dumps(narrowmm.SparseWeights.pack(a)))
    assert (packed.shape, packed.entries) == ((5, 7), np.count_nonzero(a))
    out = np.ones((5, 3), np.float32)
    narrowmm.spmm(packed, b, bias=bias, min=0, accumulate=True, out=out)
    assert error(out, np.maximum(a @ b + bias[:, None] + 1, 0)) < 1e-6
    assert error(narrowmm.spmm(packed, b[:, 0]), a @ b[:, 0]) < 1e-6
    path = tmp_path / "a.mtx"
    path.write_text("%%MatrixMarket matrix coordinate real general\n2 2 1\n2 1 3\n")
    assert narrowmm.spmm(narrowmm.SparseWeights.read(path), [2, 5]).tolist() == [0, 6]


@pytest.mark.parametrize(
    ("type", "off"), [("fp16", 2e-4), ("bf16", 2e-3), ("int8", 5e-3)]
)
def test_narrow_sparse_values(type, off, normal):
    a, b = normal(50, 70) * (normal(50, 70) > 0), normal(70, 3)
    packed = pickle.loads(pickle.dumps(narrowmm.SparseWeights.pack(a, type)))
    assert packed.type == type
    assert off / 2 < error(narrowmm.spmm(packed, b), a @ b) < 2 * off
    assert len(packed.bytes) < 0.6 * len(packed.astype("f32").bytes)

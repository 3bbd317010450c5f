"""The jobs that are compared: their inputs, and the fp64 result that each must give."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import families
import gguf
import numpy as np
import onnx
import scipy.io
import scipy.sparse

Array = np.ndarray[Any, Any]
Shape = tuple[int, int, int]

ONE_ROW_SHAPES = [(1, 4096, 4096), (1, 4096, 14336)]
BATCH_SHAPES = [
    (8, 4096, 4096),
    (32, 4096, 4096),
    (128, 768, 3072),
    (512, 4096, 4096),
    (8, 256, 256),
]
COLD_BYTES = 320 << 20
# Dense weights repeat after this many rows, which spares most of the work of making
# and checking them. It is prime, so that a row in the wrong place still shows.
DISTINCT_ROWS = 251
MULTIPLIER = 25  # kMultiplier in worker.h.


@dataclass
class Data:
    """What workers are given, and what they must return."""

    # Dense: x is m*k and the weights n*k. Sparse: A is m*k and x is k*n.
    # Reduce and rowwise: x is m*n. Quantize: x has n values. Attention: m queries,
    # k keys and heads of n.
    shape: Shape
    expected: Array
    # The relative L2 error allowed. Some peers need it this wide.
    tolerance: float
    inputs: dict[str, Array | bytes] = field(default_factory=dict)
    copies: int = 1
    # The size of one copy of dense weights, as a model's file would hold them.
    source_bytes: int = 0
    # Where peers are allowed more than we are.
    peers_tolerance: float = 0


@dataclass(frozen=True)
class Mixture:
    """`count` experts of n*k in a GGUF type, of which each row has `chosen`."""

    type: str
    count: int
    chosen: int
    n: int
    k: int


# A layer of Qwen3-30B-A3B, and one of gpt-oss-20b.
MIXTURES = [Mixture("q4_k", 128, 8, 768, 2048), Mixture("mxfp4", 32, 4, 2880, 2880)]


@dataclass(frozen=True)
class Case:
    family: str
    name: str
    make: Callable[[], Data]


def gaussians(*shape: int) -> Array:
    return np.random.default_rng(shape).standard_normal(shape, dtype=np.float32)


def onnx_model(
    operator: str,
    shape: Shape,
    constants: dict[str, Array],
    domain: str = "com.microsoft",
    **attributes: Any,
) -> bytes:
    m, k, n = shape
    make = onnx.helper
    graph = make.make_graph(
        [
            make.make_node(
                operator, ["x", *constants], ["y"], domain=domain, **attributes
            )
        ],
        operator,
        [make.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [m, k])],
        [make.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [m, n])],
        [
            onnx.numpy_helper.from_array(array, name)
            for name, array in constants.items()
        ],
    )
    opsets = [make.make_opsetid("", 17), make.make_opsetid("com.microsoft", 1)]
    return bytes(
        make.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()
    )


def int4_weights(n: int, k: int, block: int) -> tuple[Array, dict[str, Array]]:
    blocks = -(-k // block)
    random = np.random.default_rng(1)
    codes = random.integers(0, 16, (n, blocks, block), dtype=np.uint8)
    halves = random.uniform(0.01, 0.02, (n, blocks, 1)).astype(np.float16)
    scales = halves.astype(np.float32)
    arrays: dict[str, Array] = {
        "codes": codes.reshape(n, -1)[:, :k],
        "scales": scales.reshape(n, blocks),
        "nibbles": codes[..., 0::2] | codes[..., 1::2] << 4,
    }
    if block == 32:
        arrays["blocks"] = np.concatenate(
            [halves.view(np.uint8), codes[..., :16] | codes[..., 16:] << 4], axis=2
        )
    return ((codes - np.float32(8)) * scales).reshape(n, -1)[:, :k], arrays


def int8_weights(n: int, k: int) -> tuple[Array, dict[str, Array]]:
    source = gaussians(n, k)
    scales = np.abs(source).max(axis=1) / 127
    codes = np.rint(source / scales[:, None]).astype(np.int8)
    return codes * scales[:, None], {"codes": codes, "scales": scales}


def gguf_type(family: str) -> gguf.GGMLQuantizationType:
    return gguf.GGMLQuantizationType[family.upper()]


def gguf_weights(n: int, k: int, family: str) -> tuple[Array, dict[str, Array]]:
    values, size = gguf.GGML_QUANT_SIZES[gguf_type(family)]
    if k % values:
        raise ValueError(f"{family} needs K to be a multiple of {values}, not {k}")
    random = np.random.default_rng(1)
    blocks = random.integers(0, 256, (n, k // values, size), dtype=np.uint8)
    layout = families.GGUF[family]
    for offset in layout.exponents_at:
        blocks[..., offset] = random.choice(layout.exponents, blocks.shape[:2])
    return gguf.dequantize(blocks.reshape(n, -1), gguf_type(family)), {"blocks": blocks}


def dense_weights(family: str, n: int, k: int) -> tuple[Array, dict[str, Array]]:
    """The values, and the arrays that workers take. The first axis of each is N."""
    if family in families.GGUF:
        return gguf_weights(n, k, family)
    if family in families.INT4:
        return int4_weights(n, k, int(family.removeprefix("int4_b")))
    if family == "int8":
        return int8_weights(n, k)
    if family in ("bf16", families.ROUNDED):
        blocks = gguf.quantize(gaussians(n, k), gguf_type("bf16"))
        return gguf.dequantize(blocks, gguf_type("bf16")), {"blocks": blocks}
    values = gaussians(n, k).astype(np.float32 if family == "f32" else np.float16)
    return values, {"blocks": values}


def onnx_inputs(
    family: str, shape: Shape, arrays: dict[str, Array]
) -> dict[str, bytes]:
    if family == "int8":
        constants = {"b": arrays["codes"].T, "scales": arrays["scales"]}
        return {"model.onnx": onnx_model("DynamicQuantizeMatMul", shape, constants)}
    if family == "f32":
        weights = {"b": arrays["blocks"].T}
        return {"model.onnx": onnx_model("MatMul", shape, weights, domain="")}
    if family not in families.INT4:
        return {}
    model = onnx_model(
        "MatMulNBits",
        shape,
        {"b": arrays["nibbles"], "scales": arrays["scales"]},
        K=shape[1],
        N=shape[2],
        bits=4,
        block_size=2 * arrays["nibbles"].shape[2],
        accuracy_level=4,
    )
    return {"model.onnx": model}


def source_bytes(arrays: dict[str, Array]) -> int:
    if "blocks" in arrays:
        return arrays["blocks"].nbytes
    if "nibbles" in arrays:
        # These scales are exact in fp16.
        return arrays["nibbles"].nbytes + 2 * arrays["scales"].size
    return arrays["codes"].nbytes + arrays["scales"].nbytes


def tolerance_of(family: str) -> float:
    if family == families.ROUNDED:
        return 5e-3
    return 1e-3 if family in ("int16", *families.FLOATS) else 0.04


def dense_data(family: str, shape: Shape, cold: bool) -> Data:
    m, k, n = shape
    weights, distinct = dense_weights(family, min(n, DISTINCT_ROWS), k)
    rows = np.arange(n) % DISTINCT_ROWS
    arrays = {name: array[rows] for name, array in distinct.items()}
    x = gaussians(1, m, k)[0]
    size = source_bytes(arrays)
    return Data(
        shape,
        expected=(x.astype(np.float64) @ weights.astype(np.float64).T)[:, rows],
        tolerance=tolerance_of(family),
        inputs={"x": x, **arrays, **onnx_inputs(family, shape, arrays)},
        copies=-(-COLD_BYTES // size) if cold else 1,
        source_bytes=size,
    )


def experts_data(mixture: Mixture, m: int) -> Data:
    count, n, k = mixture.count, mixture.n, mixture.k
    weights, distinct = gguf_weights(DISTINCT_ROWS, k, mixture.type)
    rows = (np.arange(count * n) % DISTINCT_ROWS).reshape(count, n)
    # One row's calls take turns with so many choices that the experts are cold.
    turns = count // mixture.chosen if m == 1 else 1
    random = np.random.default_rng(1)
    chosen = np.stack(
        [random.permutation(count)[: turns * mixture.chosen] for _ in range(m)]
    ).reshape(turns, m, mixture.chosen)
    x = gaussians(1, m, k)[0]
    products = x.astype(np.float64) @ weights.astype(np.float64).T
    blocks = distinct["blocks"][rows]
    return Data(
        (m, k, n),
        expected=products[np.arange(m)[:, None, None], rows[chosen[-1]]],
        tolerance=0.04,
        inputs={
            "x": x,
            "blocks": blocks,
            "type": mixture.type.encode(),
            "mixture": np.array([count, mixture.chosen], dtype=np.int32),
            "chosen": chosen.astype(np.int32),
        },
        copies=turns,
        source_bytes=mixture.chosen * blocks[0].nbytes,
    )


def sparse_data(make: Callable[[], Any], n: int) -> Data:
    a = scipy.sparse.csr_array(make(), dtype=np.float32)
    a.sum_duplicates()
    b = gaussians(a.shape[1], n)
    inputs: dict[str, Array | bytes] = {
        "offsets": a.indptr.astype(np.int32),
        "columns": a.indices.astype(np.int32),
        "values": a.data,
        "x": b,
    }
    return Data((a.shape[0], a.shape[1], n), a.astype(np.float64) @ b, 1e-5, inputs)


def uniform_matrix(rows: int, cols: int, zeros: int) -> Array:
    return gaussians(rows, cols) * (
        np.random.default_rng(1).random((rows, cols)) >= zeros / 100
    )


def power_law_graph(nodes: int) -> Any:
    """Row lengths follow a Pareto law of shape 2 and mean 20; columns are uniform."""
    random = np.random.default_rng(1)
    lengths = np.rint(10 * (1 + random.pareto(2, nodes))).astype(int).clip(max=nodes)
    rows = np.repeat(np.arange(nodes), lengths)
    entries = (gaussians(len(rows)), (rows, random.integers(0, nodes, len(rows))))
    return scipy.sparse.coo_array(entries, shape=(nodes, nodes))


def read_matrix(path: Path) -> Any:
    if path.suffix != ".smtx":
        return scipy.io.mmread(path)
    numbers = np.array(path.read_text().replace(",", " ").split(), dtype=np.int64)
    rows, cols, count = numbers[:3]
    arrays = (np.ones(count), numbers[4 + rows :], numbers[3 : 4 + rows])
    return scipy.sparse.csr_array(arrays, shape=(rows, cols))


def reduce_data(rows: int, cols: int) -> Data:
    x = gaussians(rows, cols).astype(np.float16)
    return Data((rows, 1, cols), x.sum(axis=0, dtype=np.float64), 2e-3, {"x": x})


def quantize_data(size: int) -> Data:
    x = gaussians(size)
    return Data((1, 1, size), np.rint(x * MULTIPLIER).clip(-127, 127), 1e-3, {"x": x})


def label(sizes: tuple[int, ...]) -> str:
    return "x".join(map(str, sizes))


def standard_cases(family: str) -> list[Case]:
    makers: dict[str, Callable[[], Data]] = {}
    if family in families.DENSE:
        for shape in ONE_ROW_SHAPES + BATCH_SHAPES:
            makers[label(shape)] = partial(dense_data, family, shape, False)
            if shape in ONE_ROW_SHAPES:
                makers[f"{label(shape)} cold"] = partial(
                    dense_data, family, shape, True
                )
    elif family == "experts":
        for mixture in MIXTURES:
            for m in (1, 32, 512):
                name = f"{mixture.type} {label((m, mixture.k, mixture.n))}"
                makers[name + " cold" * (m == 1)] = partial(experts_data, mixture, m)
    elif family == "spmm":
        for zeros in (70, 90, 98):
            for size in ((2048, 512), (1024, 1024)):
                for n in (49, 256):
                    matrix = partial(uniform_matrix, *size, zeros)
                    makers[f"{label(size)} {zeros}% N={n}"] = partial(
                        sparse_data, matrix, n
                    )
        makers["graph N=64"] = partial(
            sparse_data, partial(power_law_graph, 100_000), 64
        )
    elif family == "reduce":
        for size in ((49, 2048), (4096, 1024), (65536, 24), (131072, 1024)):
            makers[label(size)] = partial(reduce_data, *size)
    else:
        for count in (4 << 10, 256 << 10, 64 << 20):
            makers[str(count)] = partial(quantize_data, count)
    return [Case(family, name, make) for name, make in makers.items()]


def own_cases(family: str, shapes: list[Shape], matrices: list[Path]) -> list[Case]:
    """The user's cases. For reduce and quantize, a shape's M and K are the input's."""
    if family == "spmm":
        return [
            Case(
                family,
                f"{path.name} N={n}",
                partial(sparse_data, partial(read_matrix, path), n),
            )
            for path in matrices
            for n in (49, 256)
        ]
    if family in ("experts", *families.MODEL):
        return []
    if family == "reduce":
        return [
            Case(family, label((m, k)), partial(reduce_data, m, k))
            for m, k, _ in shapes
        ]
    if family == "quantize":
        return [
            Case(family, str(m * k), partial(quantize_data, m * k))
            for m, k, _ in shapes
        ]
    return [
        Case(family, label(shape), partial(dense_data, family, shape, False))
        for shape in shapes
    ]


def smallest_data(family: str) -> Data:
    """A job whose time is all overhead."""
    if family == "reduce":
        return reduce_data(2, 16)
    k = 128 if family == "int4_b128" else 32
    if family in families.GGUF:
        k = gguf.GGML_QUANT_SIZES[gguf_type(family)][0]
    # Over so few values, one saturated product would rule a peer out.
    return replace(dense_data(family, (1, k, 16), False), tolerance=1)

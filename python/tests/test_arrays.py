"""Layouts, copies, lifetimes and bad arguments."""

import gc
import inspect
import itertools
import random
import subprocess
import tracemalloc

import narrowmm
import numpy as np
import pytest
from narrowmm import Weights
from support import COMMAND, error, same_bits, write_safetensors


class OnlyDlpack:
    def __init__(self, array):
        self._array = array

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


def misaligned(x):
    moved = np.empty(x.nbytes + 1, np.uint8)[1:].view(np.float32).reshape(x.shape)
    moved[:] = x
    return moved


# Each gives the same values, and says how many copies that takes.
LAYOUTS = {
    "plain": (0, lambda x: x),
    "read-only": (0, lambda x: np.frombuffer(x.tobytes(), np.float32).reshape(x.shape)),
    "gaps between rows": (0, lambda x: np.pad(x, ((0, 0), (0, 3)))[:, :-3]),
    "three axes": (0, lambda x: x.reshape(4, -1, x.shape[1])),
    "DLPack": (0, OnlyDlpack),
    "gaps within rows": (1, lambda x: np.repeat(x, 2, 1)[:, ::2]),
    "backwards": (1, lambda x: x[::-1].copy()[::-1]),
    "Fortran": (1, np.asfortranarray),
    "Fortran f64": (1, lambda x: np.asfortranarray(x, np.float64)),
    "Fortran in three axes": (
        1,
        lambda x: np.asfortranarray(x.reshape(4, -1, x.shape[1])),
    ),
    "misaligned": (1, misaligned),
    "big-endian": (1, lambda x: x.astype(">f4")),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_gives_the_same_bits_with_few_copies(name, normal):
    x, weights = normal(256, 512), Weights.pack(normal(2, 512), "int8")
    copies, arrange = LAYOUTS[name]
    given = arrange(x)
    tracemalloc.start()
    y = narrowmm.matmul(given, weights)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert same_bits(y.reshape(256, 2), narrowmm.matmul(x, weights))
    assert round(peak / x.nbytes) == copies


def test_repeated_and_overlapping_rows(normal):
    x = normal(20)
    for view in (
        np.broadcast_to(x, (3, 20)),
        np.lib.stride_tricks.sliding_window_view(x, 8),
    ):
        assert same_bits(narrowmm.softmax(view), narrowmm.softmax(view.copy()))


def test_empty_arrays(normal):
    weights = Weights.pack(normal(3, 32), "int8")
    assert narrowmm.matmul(normal(2, 0, 32), weights).shape == (2, 0, 3)
    nothing = Weights.pack(normal(3, 0), "fp16")
    assert narrowmm.matmul(normal(2, 0), nothing).tolist() == [[0] * 3] * 2


def test_out_is_written_in_place_or_refused(normal):
    x = normal(3, 8)
    wide = np.zeros((3, 10), np.float32)
    narrowmm.softmax(x, out=OnlyDlpack(wide[:, :8]))
    assert same_bits(wide[:, :8], narrowmm.softmax(x))
    assert not wide[:, 8:].any()
    for kind, out in (
        (ValueError, np.zeros((8, 3), np.float32).T),
        (ValueError, np.zeros((3, 9), np.float32)),
        (ValueError, np.broadcast_to(x, x.shape)),
        (ValueError, misaligned(x)),
        (TypeError, np.zeros((3, 8))),
        (TypeError, x.tolist()),
    ):
        with pytest.raises(kind, match="out"):
            narrowmm.softmax(x, out=out)
    square = normal(32, 32)
    with pytest.raises(ValueError, match="overlap|share"):
        narrowmm.matmul(square, Weights.pack(square, "int8"), out=square)


def test_errors_are_the_usual_exceptions(normal, tmp_path):
    weights = Weights.pack(normal(3, 32), "int8")
    for kind, message, call in (
        (ValueError, "31", lambda: narrowmm.matmul(normal(31), weights)),
        (ValueError, "'int5' is none of", lambda: Weights.pack([[1]], "int5")),
        (ValueError, "(?i)nan|finite", lambda: Weights.pack([[np.nan]], "int8")),
        (
            ValueError,
            "masked",
            lambda: narrowmm.softmax(np.ma.array([1, 2], mask=[0, 1])),
        ),
        (ValueError, "null byte", lambda: narrowmm.ModelFile("a\0b")),
        (
            ValueError,
            "cannot hold",
            lambda: narrowmm.rope([1, 2], 2**32, pairing="halves"),
        ),
        (ValueError, "", lambda: Weights.from_bytes(bytes(weights.bytes)[:-64])),
        (TypeError, "Weights.pack", lambda: narrowmm.matmul(normal(32), normal(3, 32))),
        (TypeError, "complex", lambda: narrowmm.softmax([1j])),
        (FileNotFoundError, "absent", lambda: narrowmm.ModelFile(tmp_path / "absent")),
        (MemoryError, "", lambda: narrowmm.KvCache(65536, 576, capacity=2**31)),
    ):
        with pytest.raises(kind, match=message or "."):
            call()


def test_no_argument_crashes_the_process(normal):
    weights = Weights.pack(normal(4, 32), "int8")
    cache = narrowmm.KvCache(2, 16)
    values = [
        *(
            None,
            True,
            -1,
            0,
            1,
            2,
            32,
            2**31,
            2**70,
            0.5,
            math_nan := float("nan"),
            -math_nan,
        ),
        *(
            "",
            "int8",
            "row",
            "halves",
            "silu",
            b"x",
            (),
            [],
            [[]],
            [-1],
            [[2**31 - 1]],
            {},
        ),
        *(
            weights,
            narrowmm.Experts([weights]),
            narrowmm.SparseWeights.pack(normal(4, 32)),
        ),
        *(narrowmm.Quantization(0), narrowmm.Quantization(1), narrowmm.Yarn(0)),
        narrowmm.quantize_blocks(normal(4, 32))._replace(block=1),
        [narrowmm.KvSequence(4, 9, [7]), narrowmm.KvSequence(0, 1, None, -1)],
        *(
            normal(*shape)
            for shape in ((), (0,), (32,), (4, 32), (32, 4), (4, 2, 16), (0, 0, 0))
        ),
        *(
            np.ones((4, 32), dtype)
            for dtype in ("i1", "u1", "i2", "u2", "i8", "f2", "?", "O")
        ),
    ]
    functions = [
        *(
            f
            for name in narrowmm.__all__
            if inspect.isfunction(f := getattr(narrowmm, name))
        ),
        *(Weights.pack, Weights.from_codes, Weights.from_bytes, weights.select),
        *(narrowmm.SparseWeights.pack, cache.append, cache.attend, cache.truncate),
    ]
    functions.remove(narrowmm.set_threads)
    arrays = values[-15:]
    draw = random.Random(0)
    succeeded = set()
    for function, _ in itertools.product(functions, range(1500)):
        arguments = {}
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                name = draw.choice(list(narrowmm.AttentionOptions.__annotations__))
            elif parameter.default is not parameter.empty and draw.random() < 0.8:
                continue
            arguments[name] = draw.choice(draw.choice([values, arrays]))
        try:
            with np.errstate(all="ignore"):
                function(**arguments)
            succeeded.add(function)
        except (ArithmeticError, MemoryError, TypeError, ValueError):
            pass
    assert len(succeeded) > len(functions) / 2


@pytest.fixture
def model(tmp_path, normal):
    tensors = {
        "fc.weight": normal(40, 64),
        "halves": (normal(2, 8).view(np.uint32) >> 16).astype(np.uint16),
        "experts.weight": normal(3, 32, 32).astype(np.float16),
        "ids": np.arange(3),
    }
    write_safetensors(tmp_path / "model.safetensors", tensors)
    return tmp_path / "model.safetensors", tensors


def test_a_file_opens_by_name(model):
    path, tensors = model
    file = narrowmm.ModelFile(path)
    file.check_complete()
    assert set(file) == set(tensors)
    assert (file.type("halves"), file.shape("halves")) == ("BF16", (2, 8))
    assert same_bits(file.array("ids"), tensors["ids"])
    assert same_bits(file.array("halves"), file.weights("halves").unpack())
    assert same_bits(
        file.weights("fc.weight", exact_f32=True).unpack(), tensors["fc.weight"]
    )
    assert np.array_equal(
        file.experts("experts.weight")[2].unpack(), tensors["experts.weight"][2]
    )
    assert same_bits(
        narrowmm.softmax(file.array("fc.weight")),
        narrowmm.softmax(tensors["fc.weight"]),
    )
    with pytest.raises(KeyError):
        file.weights("absent")
    with pytest.raises(ValueError, match="read-only"):
        file.array("ids")[0] = 1


def test_a_view_keeps_its_memory(model, tmp_path):
    path, tensors = model
    packed = tmp_path / "packed"
    subprocess.run(
        [COMMAND, "pack", path, "--all", "--as", "int8", "--output", packed], check=True
    )
    Weights.pack(tensors["fc.weight"], "int8").save(tmp_path / "one")
    array = narrowmm.ModelFile(path).array("fc.weight")
    expert = narrowmm.ModelFile(packed).experts("experts.weight")[1]
    views = [
        narrowmm.ModelFile(packed).weights("fc.weight").bytes,
        Weights.load(tmp_path / "one").bytes,
        Weights.pack(array, "int8").bytes,
    ]
    for file in tmp_path.iterdir():
        file.unlink()
    gc.collect()
    assert same_bits(array, tensors["fc.weight"])
    assert error(expert.unpack(), tensors["experts.weight"][1]) < 0.01
    assert views[0] == views[1] == views[2]
    assert all(view.readonly for view in views)

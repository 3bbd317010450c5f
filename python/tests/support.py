"""What several tests share. It needs only numpy."""

import hashlib
import json
import pickle
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import narrowmm
import numpy as np

COMMAND = Path(sysconfig.get_path("scripts"), "narrowmm")


def error(got, wanted):
    got, wanted = np.asarray(got, np.float64), np.asarray(wanted, np.float64)
    assert got.shape == wanted.shape
    return np.linalg.norm(got - wanted) / np.linalg.norm(wanted)


def same_bits(a, b):
    a, b = np.asarray(a), np.asarray(b)
    return a.shape == b.shape and a.dtype == b.dtype and a.tobytes() == b.tobytes()


def digest(array):
    return hashlib.sha256(array.tobytes()).hexdigest()[:16]


def stored(name):
    return pickle.loads((Path(__file__).parent / "golden" / name).read_bytes())


def each_setting():
    """Goes through every instruction set, each with other threads."""
    for index, isa in enumerate(narrowmm.isas()):
        narrowmm.set_isa(isa)
        narrowmm.set_threads(1 + index % 3)
        yield isa


def run_python(code, *arguments):
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    result = subprocess.run(
        command, capture_output=True, text=True, timeout=300, check=False
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def write_safetensors(path, tensors):
    """The first tensor starts at an odd address. uint16 stands for bf16."""
    names = {"float32": "F32", "float16": "F16", "uint16": "BF16"}
    names |= {"int32": "I32", "int64": "I64"}
    header, data = {}, b""
    for name, array in tensors.items():
        header[name] = {
            "dtype": names[array.dtype.name],
            "shape": array.shape,
            "data_offsets": [len(data), len(data) + array.nbytes],
        }
        data += array.tobytes()
    text = json.dumps(header).encode()
    text += b" " * (1 - len(text) % 2)
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)

"""Building the worker programs, and talking to one."""

import hashlib
import os
import shlex
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import ggml_build
import numpy as np
from cases import Data
from families import ALL, DENSE, FLOATS, GGUF, INT4, ROUNDED

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
PREFIX = Path(sys.prefix)
BUILD = PREFIX / "workers"
OPENVINO = Path(sysconfig.get_path("platlib")) / "openvino"


@dataclass(frozen=True)
class Peer:
    library: str
    source: str
    families: tuple[str, ...]
    # The families in which each call passes through a graph or a dispatcher.
    # What that costs on the smallest job is taken off the peer's times.
    overhead_in: tuple[str, ...] = ()
    # The families in which it ignores a cap on the instruction set.
    uncapped_in: tuple[str, ...] = ()
    # Which way the worker takes, in a library that has several.
    variant: str = ""

    @property
    def name(self) -> str:
        return f"{self.library} {self.variant}".strip()


IN_GGML = ("int4_b32", *GGUF, "experts")
OURS = Peer("narrowmm", "narrowmm", ALL)
PEERS = (
    Peer("oneDNN", "onednn", ("int8", *FLOATS, "spmm", "reduce", "rowwise")),
    Peer("oneDNN", "onednn", (ROUNDED,), variant="rounded"),
    Peer("FBGEMM", "torch", ("int8", "fp16", "spmm", "quantize"), DENSE),
    Peer(
        "libtorch",
        "torch",
        ("f32", "reduce", "rowwise", "attention"),
        ("f32", "reduce", "rowwise"),
        uncapped_in=("f32",),
    ),
    Peer("libtorch", "torch", ("attention",), variant="half"),
    Peer(
        "ggml",
        "ggml",
        (*IN_GGML, "fp16", ROUNDED, "f32", "rowwise", "attention"),
        (*DENSE, "rowwise"),
    ),
    Peer("ggml", "ggml", ("attention",), variant="unfused"),
    # Only its layout for AMX takes fp16.
    Peer("ggml", "ggml", (*IN_GGML, "fp16"), DENSE, variant="repacked"),
    Peer(
        "ONNX Runtime",
        "onnxruntime",
        (*INT4, "int8", "f32"),
        DENSE,
        uncapped_in=ALL,
    ),
    Peer("OpenVINO", "openvino", (*INT4, "int8", *FLOATS), DENSE, uncapped_in=FLOATS),
    Peer(
        "OpenVINO",
        "openvino",
        (ROUNDED,),
        DENSE,
        uncapped_in=FLOATS,
        variant="rounded",
    ),
    Peer(
        "XNNPACK",
        "xnnpack",
        (*INT4, "int8", "reduce", "quantize"),
        (*DENSE, "reduce"),
        uncapped_in=ALL,
    ),
)
STOCK_LLAMA_CPP = (
    Peer("llama.cpp", "", ()),
    Peer("llama.cpp", "", (), variant="repacked"),
    Peer("llama.cpp", "", (), variant="unfused"),
    Peer("llama.cpp", "", (), variant="unfused repacked"),
)
# The ways that python_worker.py knows. A variant names the products' type.
ENCODER = ("encoder",)
IN_PYTHON = (
    Peer("sentence-transformers", "", ENCODER, variant="f32"),
    Peer("sentence-transformers", "", ENCODER, uncapped_in=ENCODER, variant="bf16"),
    Peer("ONNX Runtime", "", ENCODER, uncapped_in=ENCODER, variant="f32"),
    Peer("ONNX Runtime", "", ENCODER, uncapped_in=ENCODER, variant="int8"),
    Peer("OpenVINO", "", ENCODER, uncapped_in=ENCODER, variant="f32"),
    Peer("OpenVINO", "", ENCODER, variant="bf16"),
    Peer("OpenVINO", "", ENCODER, variant="int8"),
    Peer("OpenVINO", "", ENCODER, variant="int8 weights"),
    Peer("PyTorch", "", ("pytorch",), variant="f32"),
    Peer("PyTorch", "", ("pytorch",), variant="bf16"),
)
ALL_PEERS = (*PEERS, *STOCK_LLAMA_CPP, *IN_PYTHON)

# For each source: where its headers are, where its libraries are, and their names.
# ggml's and llama.cpp's libraries are wherever they are built.
LINKS = {
    "onednn": (PREFIX / "include", PREFIX / "lib", ["dnnl"]),
    "torch": (PREFIX / "include", PREFIX / "lib", ["torch_cpu", "c10"]),
    "ggml": (ggml_build.source() / "include", None, ["ggml-cpu", "ggml-base"]),
    "llama_cpp": (ggml_build.source() / "../include", None, ["llama", "ggml"]),
    "onnxruntime": (
        PREFIX / "include/onnxruntime/core/session",
        PREFIX / "lib",
        ["onnxruntime"],
    ),
    "openvino": (OPENVINO / "include", OPENVINO / "libs", [":libopenvino.so.2651"]),
    "xnnpack": (
        PREFIX / "xnnpack",
        PREFIX / "xnnpack",
        ["executorch_backend_xnnpack", "executorch_threadpool"],
    ),
}

# What oneDNN (inside OpenVINO too), FBGEMM and ATen call each instruction set.
CAP_VARIABLES = (
    "ONEDNN_MAX_CPU_ISA",
    "FBGEMM_ENABLE_INSTRUCTIONS",
    "ATEN_CPU_CAPABILITY",
)
CAPS = {
    "avx512_vnni": ("AVX512_CORE_FP16", "AVX512_E1", "avx512"),
    "avx512": ("AVX512_CORE", "AVX512", "avx512"),
    "avx_vnni": ("AVX2_VNNI", "AVX2", "avx2"),
    "avx2": ("AVX2", "AVX2", "avx2"),
}


class Unavailable(Exception):
    """A library cannot do a job, for the reason given."""


def compile_flags(source: str) -> list[str]:
    headers = [LINKS[source][0], *([LINKS["ggml"][0]] if source == "llama_cpp" else [])]
    BUILD.mkdir(exist_ok=True)
    link = BUILD / "include/narrowmm"
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(ROOT)
    # libtorch's headers need C++20.
    return ["-std=c++20", "-O2", f"-I{link.parent}", *(f"-isystem{h}" for h in headers)]


@cache
def build(source: str, cap: str | None) -> Path:
    if source == OURS.source:
        return ROOT / "bazel-bin/benchmarks/peers/narrowmm"
    folder = LINKS[source][1] or ggml_build.libraries(cap)
    return compile_program(source, folder, with_harness=True)


def compile_program(source: str, folder: Path, *, with_harness: bool) -> Path:
    """`folder` has its libraries."""
    libraries = LINKS[source][2]
    sources = [HERE / f"{source}.cc", *([HERE / "worker.cc"] if with_harness else [])]
    flags = [
        *compile_flags(source),
        "-fopenmp",
        f"-L{folder}",
        f"-Wl,-rpath,{folder},--disable-new-dtags,--allow-shlib-undefined",
        *(f"-l{name}" for name in libraries),
    ]
    # Named by content, since checkouts share the folder.
    digest = hashlib.sha256(" ".join(flags).encode())
    for path in [
        *sources,
        *HERE.glob(f"{source}*.h"),
        HERE / "worker.h",
        ROOT / "internal/runtime/timing.h",
    ]:
        digest.update(path.read_bytes())
    program = BUILD / f"{source}-{digest.hexdigest()[:12]}"
    if not program.exists():
        print(f"Building the worker {source}", file=sys.stderr)
        draft = program.with_suffix(f".{os.getpid()}")
        if subprocess.run(
            [PREFIX / "bin/g++", *sources, *flags, "-o", draft], check=False
        ).returncode:
            raise Unavailable("its worker did not compile")
        draft.rename(program)
    return program


@dataclass(frozen=True)
class Setting:
    threads: int
    isa: str
    capped: bool


class Process:
    """Answers each line with one. It is stopped between its turns, so that no
    spinning thread of its can slow another."""

    def __init__(self, command: Sequence[object], environment: dict[str, str]) -> None:
        self._process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
            text=True,
        )

    def answer(self) -> str:
        assert self._process.stdout
        line = self._process.stdout.readline()
        if not line:
            raise Unavailable(f"it ended with status {self._process.wait()}")
        self._process.send_signal(signal.SIGSTOP)
        return str(line.strip())

    def ask(self, question: object) -> str:
        self._process.send_signal(signal.SIGCONT)
        print(question, file=self._process.stdin, flush=True)
        return self.answer()

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()


def environment_for(peer: Peer, family: str, setting: Setting) -> dict[str, str]:
    environment = os.environ | {"OMP_NUM_THREADS": str(setting.threads)}
    if setting.capped and peer.library != OURS.library:
        if family in peer.uncapped_in or setting.isa not in CAPS:
            raise Unavailable(f"it cannot be capped to {setting.isa}")
        environment |= dict(zip(CAP_VARIABLES, CAPS[setting.isa], strict=True))
    return environment


class Worker(Process):
    """A process that has given the right result."""

    def __init__(
        self, peer: Peer, family: str, data: Data, folder: Path, setting: Setting
    ) -> None:
        environment = environment_for(peer, family, setting)
        program = build(peer.source, setting.isa if setting.capped else None)
        variant = "rounded" if peer is OURS and family == ROUNDED else peer.variant
        job = (
            folder,
            "bf16" if family == ROUNDED else family,
            variant,
            setting.isa,
            setting.threads,
        )
        sizes = (*data.shape, data.copies, data.source_bytes)
        tolerance = max(data.tolerance, 0 if peer is OURS else data.peers_tolerance)
        super().__init__([program, *job, *sizes], environment)
        try:
            self._check(data, folder, tolerance)
        except BaseException:
            self.close()
            raise

    def _check(self, data: Data, folder: Path, tolerance: float) -> None:
        if (answer := self.answer()) != "ready":
            raise Unavailable(answer)
        result = np.fromfile(folder / "result", dtype=np.float32).reshape(
            data.expected.shape
        )
        finite = np.isfinite(data.expected)
        error = np.linalg.norm((result - data.expected)[finite])
        if not error <= tolerance * np.linalg.norm(data.expected[finite]):
            raise Unavailable("its result is wrong")

    def seconds(self, budget: float) -> float:
        """The time of one call; with a budget of 0, that at the CPU's limit."""
        return float(self.ask(budget))

    def huge_share(self) -> float:
        """The part of its anonymous memory that is in huge pages."""
        rollup = Path(f"/proc/{self._process.pid}/smaps_rollup").read_text()
        rows = map(str.split, rollup.splitlines()[1:])
        sizes = {name: int(size) for name, size, _ in rows}
        return sizes["AnonHugePages:"] / sizes["Anonymous:"]


if __name__ == "__main__":
    # For the linter: each peer's source, and how it is compiled.
    for name in LINKS:
        print(shlex.join([str(HERE / f"{name}.cc"), "--", *compile_flags(name)]))

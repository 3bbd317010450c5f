"""Building the worker programs, and talking to one."""

import os
import shlex
import signal
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from cases import DENSE_FAMILIES, FAMILIES, Data

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
PREFIX = Path(sys.prefix)
BUILD = PREFIX / "workers"
OPENVINO = Path(sysconfig.get_path("platlib")) / "openvino"
DEBIAN = PREFIX / "debian/usr"

INT4 = ("int4_b32", "int4_b128")


@dataclass(frozen=True)
class Peer:
    name: str
    source: str
    families: tuple[str, ...]
    # The families in which each call passes through a graph or a dispatcher.
    # What that costs on the smallest job is taken off the peer's times.
    overhead_in: tuple[str, ...] = ()
    # The families in which it ignores a cap on the instruction set.
    uncapped_in: tuple[str, ...] = ()


OURS = Peer("narrowmm", "narrowmm", FAMILIES)
PEERS = (
    Peer("oneDNN", "onednn", ("int8", "fp16", "spmm", "reduce")),
    Peer("FBGEMM", "torch", ("int8", "fp16", "spmm", "quantize"), DENSE_FAMILIES),
    Peer("libtorch", "torch", ("reduce",), ("reduce",)),
    Peer("ggml", "ggml", ("int4_b32", "fp16", "q4_k", "q6_k", "q8_0"), DENSE_FAMILIES),
    Peer(
        "ONNX Runtime",
        "onnxruntime",
        (*INT4, "int8"),
        DENSE_FAMILIES,
        uncapped_in=FAMILIES,
    ),
    Peer(
        "OpenVINO",
        "openvino",
        (*INT4, "int8", "fp16"),
        DENSE_FAMILIES,
        uncapped_in=("fp16",),
    ),
    Peer("XNNPACK", "xnnpack", ("quantize",), uncapped_in=FAMILIES),
)

# For each source: where its headers are, where its libraries are, and their names.
LINKS = {
    "onednn": (PREFIX / "include", PREFIX / "lib", ["dnnl"]),
    "torch": (PREFIX / "include", PREFIX / "lib", ["torch_cpu", "c10"]),
    "ggml": (PREFIX / "include", PREFIX / "lib/ollama", ["ggml-base", "dl"]),
    "onnxruntime": (
        PREFIX / "include/onnxruntime/core/session",
        PREFIX / "lib",
        ["onnxruntime"],
    ),
    "openvino": (OPENVINO / "include", OPENVINO / "libs", [":libopenvino.so.2641"]),
    "xnnpack": (
        DEBIAN / "include",
        DEBIAN / "lib/x86_64-linux-gnu",
        ["XNNPACK", "pthreadpool"],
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
    "avx2": ("AVX2", "AVX2", "avx2"),
}


class Unavailable(Exception):
    """A library cannot do a job, for the reason given."""


def compile_flags(source: str) -> list[str]:
    headers = LINKS[source][0]
    if not headers.exists():
        raise Unavailable("its package could not be installed")
    BUILD.mkdir(exist_ok=True)
    link = BUILD / "include/narrowmm"
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(ROOT)
    # libtorch's headers need C++20.
    return ["-std=c++20", "-O2", f"-I{link.parent}", f"-isystem{headers}"]


def build(peer: Peer) -> Path:
    if peer is OURS:
        return ROOT / "bazel-bin/benchmarks/peers/narrowmm"
    program = BUILD / peer.source
    sources = [HERE / f"{peer.source}.cc", HERE / "worker.cc"]
    newest = max(
        path.stat().st_mtime for path in [*sources, HERE / "worker.h", Path(__file__)]
    )
    if program.exists() and program.stat().st_mtime > newest:
        return program
    print(f"Building the worker for {peer.name}", file=sys.stderr)
    _, folder, libraries = LINKS[peer.source]
    command: list[str | Path] = [
        PREFIX / "bin/g++",
        *compile_flags(peer.source),
        "-fopenmp",
        *sources,
        "-o",
        program,
    ]
    command += [
        f"-L{folder}",
        f"-Wl,-rpath,{folder},--disable-new-dtags,--allow-shlib-undefined",
    ]
    if subprocess.run(
        [*command, *(f"-l{name}" for name in libraries)], check=False
    ).returncode:
        raise Unavailable("its worker did not compile")
    return program


@dataclass(frozen=True)
class Setting:
    threads: int
    isa: str
    capped: bool


class Worker:
    """A process that has given the right result. It is stopped between its turns,
    so that no spinning thread of its can slow another."""

    def __init__(
        self, peer: Peer, family: str, data: Data, folder: Path, setting: Setting
    ) -> None:
        environment = os.environ | {"OMP_NUM_THREADS": str(setting.threads)}
        if setting.capped and peer is not OURS:
            if family in peer.uncapped_in or setting.isa not in CAPS:
                raise Unavailable(f"it cannot be capped to {setting.isa}")
            environment |= dict(zip(CAP_VARIABLES, CAPS[setting.isa], strict=True))
        job = (folder, family, setting.isa, setting.threads, *data.shape, data.copies)
        self._process = subprocess.Popen(
            [build(peer), *map(str, job)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
            text=True,
        )
        try:
            self._check(data, folder)
        except BaseException:
            self.close()
            raise

    def _check(self, data: Data, folder: Path) -> None:
        if (answer := self._answer()) != "ready":
            raise Unavailable(answer)
        result = np.fromfile(folder / "result", dtype=np.float32).reshape(
            data.expected.shape
        )
        finite = np.isfinite(data.expected)
        error = np.linalg.norm((result - data.expected)[finite])
        if not error <= data.tolerance * np.linalg.norm(data.expected[finite]):
            raise Unavailable("its result is wrong")

    def _answer(self) -> str:
        assert self._process.stdout
        line = self._process.stdout.readline()
        if not line:
            raise Unavailable(f"it ended with status {self._process.wait()}")
        self._process.send_signal(signal.SIGSTOP)
        return str(line.strip())

    def seconds(self, budget: float) -> float:
        """The time of one call; with a budget of 0, that at the CPU's limit."""
        self._process.send_signal(signal.SIGCONT)
        print(budget, file=self._process.stdin, flush=True)
        return float(self._answer())

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()


if __name__ == "__main__":
    # For the linter: each peer's source, and how it is compiled.
    for name, links in LINKS.items():
        if links[0].exists():
            print(shlex.join([str(HERE / f"{name}.cc"), "--", *compile_flags(name)]))

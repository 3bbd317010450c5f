"""Where Bazel has put what the checks run."""

import subprocess
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent.parent
PLUGIN = ROOT / "bazel-bin/llama_cpp/libggml-narrowmm.so"
TRY_WAYS = ROOT / "bazel-bin/llama_cpp/same_bits/try_ways"


@cache
def located(label: str) -> Path:
    command = [str(ROOT / "bazelw"), "query", "--output=location", label]
    answer = subprocess.check_output(
        command, cwd=ROOT, text=True, stderr=subprocess.DEVNULL
    )
    return Path(answer.partition(":")[0])


def native_backend() -> Path:
    """ggml's CPU back end, built for this CPU."""
    return located("@native_ggml//:bin/libggml-cpu.so")


def plain_programs() -> Path:
    """The folder of a llama.cpp that is built for any CPU."""
    return located("@plain_llama_cpp//:bin/libggml-cpu.so").parent

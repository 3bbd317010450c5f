"""Times whole models in llama-bench, as it comes and with the plug-in."""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import ggml_build
from models import Model
from outcome import Outcome
from workers import OURS, ROOT, STOCK_LLAMA_CPP, Peer, Unavailable

FAMILY = "llama_cpp"
ROUNDS = 3
TOKENS = {"prefill": 512, "decode": 64}


@cache
def programs() -> Path:
    folder = ggml_build.environment() / f"build-{ggml_build.cpu_digest()}"
    command = [ROOT / "llama_cpp/build", folder, "llama-bench", "llama-quantize"]
    subprocess.run(list(map(str, command)), stdout=sys.stderr, check=True)
    return folder / "bin"


def run(peer: Peer, model: Path, threads: int) -> dict[str, float]:
    """The seconds of each phase."""
    # With this, and a file that is read rather than mapped, every side's
    # weights are in huge pages.
    environment = os.environ | {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
    environment.pop("GGML_BACKEND_PATH", None)
    if peer is OURS:
        environment["GGML_BACKEND_PATH"] = str(programs() / "libggml-narrowmm.so")
    flags = {
        "model": model,
        "threads": threads,
        "n-prompt": TOKENS["prefill"],
        "n-gen": TOKENS["decode"],
        "repack": int(peer is OURS or peer.variant == "repacked"),
        "load-mode": "none",
        "repetitions": 1,
        "output": "json",
    }
    words = [
        word for name, value in flags.items() for word in (f"--{name}", str(value))
    ]
    result = subprocess.run(
        [programs() / "llama-bench", "--no-warmup", "--verbose", *words],
        env=environment,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if result.returncode != 0 or (peer is OURS) != ("CPU_NARROWMM" in result.stderr):
        raise Unavailable(f"{peer.name} did not run {model}:\n{result.stderr[-2000:]}")
    return {
        "prefill" if test["n_prompt"] else "decode": test["avg_ns"] * 1e-9
        for test in json.loads(result.stdout)
    }


def measure(model: Model, threads: int, rounds: int) -> list[Outcome]:
    """An outcome for each phase, whose times are those of one token."""
    file = model.file(
        ggml_build.environment() / "models", programs() / "llama-quantize"
    )
    outcomes = {phase: Outcome(f"{model.name} {phase}", {}) for phase in TOKENS}
    for _ in range(rounds):
        for peer in (OURS, *STOCK_LLAMA_CPP):
            for phase, seconds in run(peer, file, threads).items():
                outcomes[phase].times.setdefault(peer.name, []).append(
                    seconds / TOKENS[phase]
                )
    return list(outcomes.values())

"""Times whole models in llama.cpp, as it comes and with the plug-in."""

import os
import subprocess
import sys
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import ggml_build
import models
import workers
from outcome import Outcome
from workers import OURS, ROOT, STOCK_LLAMA_CPP, Peer, Process, Unavailable

FAMILY = "llama_cpp"
ROUNDS = 3
# So many batches of so many tokens.
BATCHES = {"prefill": "1 512", "decode": "32 1"}


@dataclass(frozen=True)
class Run:
    model: models.Model
    # How many tokens the cache holds beforehand.
    depth: int = 0
    cache_type: str = "F16"

    @property
    def name(self) -> str:
        return f"{self.model.name}, {self.depth} in {self.cache_type}"


ALL = (
    *map(Run, (*models.SMALL, models.QWEN3_DENSE, models.QWEN3_EXPERTS)),
    Run(models.QWEN3_DENSE, 8192),
    Run(models.QWEN3_EXPERTS, 8192),
    Run(models.QWEN3_EXPERTS, 4096, "Q8_0"),
    Run(models.QWEN35),
    Run(models.QWEN3_SMALL_FILE),
)


@cache
def programs() -> Path:
    folder = ggml_build.environment() / f"build-{ggml_build.cpu_digest()}"
    command = [ROOT / "llama_cpp/build", folder, "llama-quantize"]
    subprocess.run(list(map(str, command)), stdout=sys.stderr, check=True)
    return folder / "bin"


def start(peer: Peer, run: Run, threads: int, *, flash: bool) -> Process:
    folder = ggml_build.environment() / "models"
    # With this, and a file that is read rather than mapped, every side's
    # weights are in huge pages.
    environment = os.environ | {
        "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
        "LLAMA_FOLDER": str(programs()),
    }
    environment.pop("GGML_BACKEND_PATH", None)
    if peer is OURS:
        environment["GGML_BACKEND_PATH"] = str(programs() / "libggml-narrowmm.so")
    arguments = (
        run.model.file(folder, programs() / "llama-quantize"),
        folder / f"{run.name}{'' if flash else ', transposed'}.state",
        run.depth,
        run.cache_type,
        threads,
        int(peer is OURS or "repacked" in peer.variant),
        int(flash),
    )
    program = workers.compile_program(FAMILY, programs(), with_harness=False)
    process = Process([program, *arguments], environment)
    if (answer := process.answer()) != "ready":
        process.close()
        raise Unavailable(f"{peer.name} did not run {run.name}: {answer}")
    return process


def measure(run: Run, threads: int, rounds: int) -> list[Outcome]:
    """An outcome for each phase, whose times are those of one token."""
    outcomes = {phase: Outcome(f"{run.name} {phase}", {}) for phase in BATCHES}
    with ExitStack() as stack:
        processes = {}
        for peer in (OURS, *STOCK_LLAMA_CPP):
            flash = "unfused" not in peer.variant
            # llama.cpp has no quantized values without flash attention.
            if flash or run.cache_type == "F16":
                process = start(peer, run, threads, flash=flash)
                processes[peer.name] = stack.enter_context(closing(process))
        for _ in range(rounds):
            for phase, batches in BATCHES.items():
                for name, process in processes.items():
                    seconds = float(process.ask(batches))
                    outcomes[phase].times.setdefault(name, []).append(seconds)
    return list(outcomes.values())

"""Times whole models from Python: the wheel, beside the libraries that people use."""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import texts
from cases import Array
from outcome import Outcome
from workers import (
    BUILD,
    HERE,
    IN_PYTHON,
    OURS,
    ROOT,
    Peer,
    Process,
    Setting,
    Unavailable,
    environment_for,
)

ROUNDS = 5
# That of the default. A peer that keeps it on every text is as accurate.
LEAST_COSINE = 0.999
ORIGINAL = "sentence-transformers f32"


@dataclass(frozen=True)
class Job:
    family: str
    model: str

    @property
    def name(self) -> str:
        return self.model.split("/")[1]


CASES = {
    "encoder": (
        Job("encoder", "sentence-transformers/all-MiniLM-L6-v2"),
        Job("encoder", "sentence-transformers/all-mpnet-base-v2"),
    ),
    "pytorch": (Job("pytorch", "HuggingFaceTB/SmolLM2-360M"),),
}


@cache
def our_package() -> Path:
    """A folder in which the wheel is unpacked."""
    subprocess.run([ROOT / "bazelw", "build", "//python:wheel"], cwd=ROOT, check=True)
    folder = BUILD / "wheel"
    shutil.rmtree(folder, ignore_errors=True)
    shutil.unpack_archive(ROOT / "bazel-bin/python/wheel.tar", folder, filter="data")
    shutil.unpack_archive(next(folder.glob("*.whl")), folder, "zip")
    return folder


@contextmanager
def started(
    job: Job, ours: Sequence[str], setting: Setting
) -> Iterator[tuple[dict[str, Process], dict[str, str]]]:
    """A process for each of our variants and each peer, and why any is absent."""
    folder = BUILD / job.name
    folder.mkdir(parents=True, exist_ok=True)
    shared = {
        "NARROWMM_ISA": setting.isa,
        "PYTHONPATH": str(our_package()),
        "RAYON_NUM_THREADS": str(setting.threads),
        "OPENBLAS_NUM_THREADS": "1",
        # Every side's weights are then in huge pages.
        "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    }
    peers = [Peer(OURS.library, "", (), variant=variant) for variant in ours]
    peers += [peer for peer in IN_PYTHON if job.family in peer.families]
    processes, absent = {}, {}
    with ExitStack() as stack:
        for peer in peers:
            arguments = (peer.library, peer.variant, job.model, setting.threads, folder)
            command = (sys.executable, "-B", HERE / "python_worker.py", *arguments)
            try:
                environment = environment_for(peer, job.family, setting) | shared
            except Unavailable as reason:
                absent[peer.name] = str(reason)
                continue
            process = stack.enter_context(closing(Process(command, environment)))
            if (answer := process.answer()) == "ready":
                processes[peer.name] = process
            elif peer.library == OURS.library or peer.name == ORIGINAL:
                raise Unavailable(f"{peer.name} did not run {job.name}: {answer}")
            else:
                absent[peer.name] = answer
        yield processes, absent


def encode(process: Process, inputs: Sequence[str], times: int) -> tuple[float, Array]:
    with tempfile.TemporaryDirectory() as folder:
        file = f"{folder}/vectors.npy"
        request = {"texts": inputs, "times": times, "file": file}
        return float(process.ask(json.dumps(request))), np.load(file)


def cosines(a: Array, b: Array) -> Array:
    a, b = a.astype(np.float64), b.astype(np.float64)
    lengths = np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)
    return np.asarray((a * b).sum(1) / lengths)


def measure_encoder(job: Job, setting: Setting) -> list[Outcome]:
    # A round takes a fifth of the texts. They are sorted, so that the peers' batches
    # have no more padding than in one call.
    many = sorted(texts.mixed(), key=len)
    parts = [
        many[i * len(many) // ROUNDS :][: len(many) // ROUNDS] for i in range(ROUNDS)
    ]
    short = [text for text in texts.awkward() if len(text) < 100]
    with started(job, ("int16", "int8"), setting) as (processes, absent):
        one: dict[str, list[float]] = {name: [] for name in processes}
        totals = dict.fromkeys(processes, 0.0)
        vectors = {
            name: [encode(each, short, 1)[1]] for name, each in processes.items()
        }
        for part in parts:
            for name, process in processes.items():
                one[name].append(encode(process, [texts.QUERY], 31)[0])
                seconds, result = encode(process, part, 1)
                totals[name] += seconds
                vectors[name].append(result)

    original = np.concatenate(vectors[ORIGINAL])
    lowest = {
        name: cosines(np.concatenate(each), original).min()
        for name, each in vectors.items()
    }
    for name, cosine in lowest.items():
        print(f"{job.name}, {name}: the lowest cosine is {cosine:.6f}.")
    outcomes = []
    for case, times in (
        ("a query", one),
        (f"{len(many)} texts", {name: [total] for name, total in totals.items()}),
    ):
        for variant, least in (("int16", LEAST_COSINE), ("int8", -1)):
            rivals = {
                name: seconds
                for name, seconds in times.items()
                if not name.startswith(OURS.library) and lowest[name] >= least
            }
            own = {OURS.name: times[f"{OURS.library} {variant}"]}
            title = f"{job.name} in {variant}, {case}"
            outcomes.append(Outcome(title, own | rivals, absent=absent))
    return outcomes


def measure_decoder(job: Job, setting: Setting) -> list[Outcome]:
    requests = {
        "64 tokens after 32": {"prompt": 32, "tokens": 64},
        "a prompt of 512": {"prompt": 512, "tokens": 1},
    }
    outcomes = {case: Outcome(f"{job.name}, {case}", {}) for case in requests}
    # We convert the model in the type that it loads in.
    with started(job, ("bf16",), setting) as (processes, _absent):
        for _ in range(ROUNDS):
            for case, request in requests.items():
                for name, process in processes.items():
                    own = OURS.name if name.startswith(OURS.library) else name
                    seconds = float(process.ask(json.dumps(request)))
                    outcomes[case].times.setdefault(own, []).append(seconds)
    return list(outcomes.values())


def measure(job: Job, setting: Setting) -> list[Outcome]:
    return (measure_encoder if job.family == "encoder" else measure_decoder)(
        job, setting
    )

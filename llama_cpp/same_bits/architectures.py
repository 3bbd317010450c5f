"""Checks that llama.cpp's tiny test models have one hash, however they are run."""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from builds import PLUGIN, TRY_WAYS, native_backend, plain_programs

PINS = Path(__file__).with_name("hashes.txt")
PROMISE = "has the same bits"
LEAST_PROMISED = 135
OTHER_ISA = "avx2" if os.uname().machine == "x86_64" else "baseline"

# Those that people run most, and one with ALiBi.
NAMED = (
    "llama-dense",
    "llama-moe",
    "mistral3-dense",
    "phi3-dense",
    "qwen2-dense",
    "qwen3-dense",
    "qwen3moe-moe",
    "qwen3next-moe",
    "qwen35-dense",
    "gemma3-dense",
    "gemma4-dense",
    "gpt-oss-moe",
    "deepseek2-moe",
    "glm4moe-moe",
    "granitehybrid-dense",
    "lfm2-dense",
    "bloom-dense",
)
QUICK = (
    "llama-moe",
    "qwen35-dense",
    "gpt-oss-moe",
    "deepseek2-moe",
    "granitehybrid-dense",
)

# The ways in which llama.cpp aborts, with or without the plug-in.
ABORTS = {
    "limite-dense": "poisoned",
    "plamo2-dense": "shared_cache,own_caches,poisoned",
}
# Those that vary for a reason which the plug-in cannot see.
EXCUSED = {
    "cogvlm-dense": "llama.cpp mixes up its logits unless every token is an output",
    "minimax-m3-moe": "llama.cpp gives it another attention in a shared cache",
}


@dataclass(frozen=True)
class Case:
    model: str
    quantized: bool = True
    # Of the weights. Larger ones make attention and the routers choosy.
    deviation: float = 0.1
    flags: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        weights = "Q8_0" if self.quantized else "F32"
        return " ".join((self.model, weights, str(self.deviation), *self.flags))


def hard_cases(model: str) -> list[Case]:
    """Past 512 tokens, so that windows wrap and ggml would split attention."""
    long = Case(model, deviation=0.4, flags=("--tokens=560",))
    return [
        Case(model, quantized=False),
        long,
        replace(long, flags=(*long.flags, "--q8_cache", "--yarn")),
    ]


@dataclass(frozen=True)
class Run:
    # The hash of each way that llama.cpp allows, and the errors.
    hashes: dict[str, str]
    errors: dict[str, float]
    # The plug-in's last line, or else why the program failed.
    line: str


def try_ways(model: Path, backend: Path, *flags: str, isa: str = "") -> Run:
    command = [TRY_WAYS, f"--backend={backend}", f"--plugin={PLUGIN}", *flags, model]
    environment = os.environ | {"NARROWMM_ISA": isa, "OMP_WAIT_POLICY": "passive"}
    done = subprocess.run(
        list(map(str, command)),
        capture_output=True,
        text=True,
        env=environment,
        check=False,
    )
    lines = done.stderr.splitlines()
    if done.returncode != 0:
        return Run({}, {}, f"failed with {done.returncode}: {' '.join(lines[:2])}")
    said = dict(line.split() for line in done.stdout.splitlines())
    errors = {key: float(said.pop(key)) for key in list(said) if "error" in key}
    reports = [line for line in lines if line.startswith("narrowmm")]
    worst = max(reports, key=lambda line: PROMISE not in line, default="no line")
    return Run(
        {way: said[way] for way in said if said[way] != "refused"}, errors, worst
    )


@dataclass(frozen=True)
class Verdict:
    case: Case
    # Unless it varies, or the plug-in promises nothing.
    hash: str | None
    text: str
    is_fault: bool


def check(case: Case, folder: Path, pins: dict[str, str]) -> Verdict:
    model = folder / str(case.deviation) / f"{case.model}.gguf"
    with tempfile.NamedTemporaryFile(dir=folder) as copy:
        making = [f"--quantize={copy.name}"] if case.quantized else []
        skipping = f"--skip={ABORTS.get(case.model, '')}"
        run = try_ways(
            model, native_backend(), "--errors", skipping, *making, *case.flags
        )
        other = try_ways(
            Path(copy.name) if case.quantized else model,
            plain_programs() / "libggml-cpu.so",
            "--only_first",
            *case.flags,
            isa=OTHER_ISA,
        )
    if not run.hashes:
        return Verdict(case, None, run.line, is_fault=case.name in pins)
    hashes = run.hashes | {"other_build": other.hashes.get("prompt", other.line)}
    first = hashes["prompt"]
    differing = [way for way, own in hashes.items() if own != first or own == "NaN"]
    faults = []
    error, stock = run.errors["error"], run.errors["stock_error"]
    if not error <= 1.5 * stock + 1e-5:
        faults.append("is further from f32 than stock")
    if f"({OTHER_ISA})" not in other.line:
        faults.append(f"did not run as {OTHER_ISA}")
    promised = PROMISE in run.line
    if promised and differing and case.model not in EXCUSED:
        faults.append(f"breaks the promise in {', '.join(differing)}")
    own = first if promised and not differing else None
    if pins.get(case.name, own) != own:
        faults.append(f"does not have the pinned hash {pins[case.name]}")
    excuse = EXCUSED.get(case.model, run.line.partition(": ")[2].rstrip("."))
    state = f"{own} in {len(hashes)} ways" if own else excuse
    text = "; ".join((state, f"error {error:.1e}, stock's {stock:.1e}", *faults))
    return Verdict(case, own, text, bool(faults))


def write_models(
    folder: Path, deviation: float, models: tuple[str, ...] | None
) -> None:
    """Without `models`, all. The plain build draws the same weights on any CPU."""
    (folder / str(deviation)).mkdir()
    command = [
        "./test-llama-archs",
        "-s",
        "1",
        "-d",
        str(deviation),
        "-o",
        str(folder / str(deviation)),
    ]
    if models is not None:
        command += ["-a", f"^({'|'.join(m.rpartition('-')[0] for m in models)})$"]
    subprocess.run(command, cwd=plain_programs(), capture_output=True, check=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true", help="try every architecture")
    parser.add_argument(
        "--only", nargs="+", metavar="MODEL", help="such as qwen3-dense"
    )
    parser.add_argument(
        "--pin", action="store_true", help=f"write the hashes to {PINS.name}"
    )
    arguments = parser.parse_args()
    pins = {line[17:]: line[:16] for line in PINS.read_text().splitlines()}
    named = NAMED if arguments.all else tuple(arguments.only or QUICK)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_models(folder, 0.1, None if arguments.all else named)
        write_models(folder, 0.4, named)
        models = (
            sorted(path.stem for path in (folder / "0.1").iterdir())
            if arguments.all
            else named
        )
        cases = [*map(Case, models), *(case for m in named for case in hard_cases(m))]
        verdicts = []
        judge = partial(check, folder=folder, pins={} if arguments.pin else pins)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for verdict in pool.map(judge, cases):
                print(f"{verdict.case.name}: {verdict.text}", flush=True)
                verdicts.append(verdict)
    if arguments.pin:
        pins |= {v.case.name: v.hash for v in verdicts if v.hash is not None}
        PINS.write_text("".join(f"{pins[name]} {name}\n" for name in sorted(pins)))
    promised = sum(v.hash is not None for v in verdicts[: len(models)])
    faults = sum(v.is_fault for v in verdicts)
    print(
        f"{promised} of {len(models)} models have one hash, and {faults} cases have faults."
    )
    return int(faults > 0 or (arguments.all and promised < LEAST_PROMISED))


if __name__ == "__main__":
    sys.exit(main())

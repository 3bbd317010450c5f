"""Times narrowmm beside other libraries on the same jobs, in interleaved rounds."""

import argparse
import atexit
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import cases
import families
import from_python
import model_cases
import output
import whole_models
from cases import Case, Data
from outcome import Outcome, print_table
from workers import OURS, PEERS, ROOT, Setting, Unavailable, Worker

AnyCase = Case | whole_models.Run | from_python.Job

ROUNDS = 13
ROUND_SECONDS = 0.015
# Measuring the limit can take longer than all the libraries' turns together.
ROUNDS_PER_LIMIT = 3


@contextmanager
def written(data: Data) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        for file, content in data.inputs.items():
            Path(name, file).write_bytes(
                content if isinstance(content, bytes) else content.tobytes()
            )
        yield Path(name)


@cache
def idler(source: str, family: str, setting: Setting) -> Worker:
    """A worker whose job is so small that its time is the peer's overhead."""
    # Variants share their library's overhead, and may decline so small a job.
    peer = next(peer for peer in PEERS if peer.source == source)
    data = (
        model_cases.rowwise_data("silu", 1, 16)
        if family == "rowwise"
        else cases.smallest_data(family)
    )
    with written(data) as folder:
        worker = Worker(peer, family, data, folder, replace(setting, threads=1))
    atexit.register(worker.close)
    return worker


def net_seconds(worker: Worker, overhead: Worker | None) -> float:
    seconds = worker.seconds(ROUND_SECONDS)
    if overhead is None:
        return seconds
    # A job that is nearly all overhead would be left with noise.
    return max(seconds - overhead.seconds(ROUND_SECONDS / 5), seconds / 5)


def measure(case: Case, setting: Setting, rounds: int) -> Outcome:
    data = case.make()
    with written(data) as folder, ExitStack() as stack:
        ours = stack.enter_context(
            closing(Worker(OURS, case.family, data, folder, setting))
        )
        workers: dict[str, tuple[Worker, Worker | None]] = {OURS.name: (ours, None)}
        absent = {}
        for peer in (peer for peer in PEERS if case.family in peer.families):
            try:
                worker = stack.enter_context(
                    closing(Worker(peer, case.family, data, folder, setting))
                )
                indirect = case.family in peer.overhead_in
                overhead = (
                    idler(peer.source, case.family, setting) if indirect else None
                )
                workers[peer.name] = (worker, overhead)
            except Unavailable as reason:
                absent[peer.name] = str(reason)

        huge_shares = {
            name: worker.huge_share()
            for name, (worker, _) in workers.items()
            if data.copies > 1
        }
        outcome = Outcome(
            case.name, {name: [] for name in workers}, [], absent, huge_shares
        )
        for index in range(rounds):
            has_limit = index % ROUNDS_PER_LIMIT == 0
            at_limit = ours.seconds(0) if has_limit else None
            for name, pair in workers.items():
                outcome.times[name].append(net_seconds(*pair))
            if at_limit is not None:
                outcome.limit_shares.append(at_limit / outcome.times[OURS.name][-1])
        return outcome


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def shape(text: str) -> cases.Shape:
    m, k, n = map(positive, text.split(","))
    return m, k, n


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks/compare", description=__doc__)
    add = parser.add_argument
    add(
        "--family",
        action="append",
        choices=(*families.ALL, whole_models.FAMILY, *from_python.CASES),
        help=f"repeatable; by default {', '.join(families.DEFAULT)}",
    )
    add(
        "--only",
        default="",
        metavar="TEXT",
        help="keeps the usual cases whose name contains it, such as cold",
    )
    add("--threads", type=positive, default=1)
    add("--isa", help="caps both sides, as `narrowmm isas` names it")
    add(
        "--shape",
        action="append",
        type=shape,
        default=[],
        metavar="M,K,N",
        help="repeatable; replaces the usual cases",
    )
    add(
        "--matrix",
        action="append",
        type=Path,
        default=[],
        metavar="FILE",
        help="the same, for spmm: mtx or smtx",
    )
    add(
        "--rounds",
        type=positive,
        help=f"{ROUNDS} by default, and {whole_models.ROUNDS} for {whole_models.FAMILY}",
    )
    add("--json", type=Path, metavar="FILE", help="also write the medians there")
    flags = parser.parse_args()
    for path in [*flags.matrix, *([flags.json.parent] if flags.json else [])]:
        if not path.exists():
            parser.error(f"{path} does not exist")
    if flags.only and (flags.shape or flags.matrix):
        parser.error(
            "--only picks among the usual cases, which --shape and --matrix replace"
        )
    if flags.rounds == 1:
        parser.error("a spread takes at least two rounds")
    for family in set(flags.family or ()) - set(families.ALL):
        if flags.shape or flags.matrix:
            parser.error(f"{family} takes no --shape or --matrix")
        if flags.isa and family == whole_models.FAMILY:
            parser.error(f"{family} takes no --isa")
    return flags


def usual_cases(family: str) -> Sequence[AnyCase]:
    if family in from_python.CASES:
        return from_python.CASES[family]
    if family in families.MODEL:
        return model_cases.standard_cases(family)
    return (
        whole_models.ALL
        if family == whole_models.FAMILY
        else cases.standard_cases(family)
    )


def choose_cases(
    flags: argparse.Namespace,
) -> dict[str, Sequence[AnyCase]]:
    chosen: dict[str, Sequence[AnyCase]]
    if flags.shape or flags.matrix:
        # Unless they are asked for, these would refuse most shapes or ignore a size.
        special = (*families.GGUF, "experts", "reduce", "quantize")
        general = [family for family in families.DEFAULT if family not in special]
        chosen = {
            family: cases.own_cases(family, flags.shape, flags.matrix)
            for family in flags.family or general
        }
        complaint = (
            "spmm takes --matrix; dense families, reduce and quantize take --shape"
        )
    else:
        chosen = {
            family: [case for case in usual_cases(family) if flags.only in case.name]
            for family in flags.family or families.DEFAULT
        }
        complaint = f"no case has {flags.only!r} in its name"
    if not any(chosen.values()):
        raise ValueError(complaint)
    return {family: found for family, found in chosen.items() if found}


def build_ours(flags: argparse.Namespace) -> Setting:
    subprocess.run(
        [ROOT / "bazelw", "build", "//benchmarks/peers:narrowmm", "//cli:narrowmm"],
        cwd=ROOT,
        check=True,
    )
    isas = subprocess.check_output(
        [ROOT / "bazel-bin/cli/narrowmm", "isas"], text=True
    ).split()
    isa = flags.isa or isas[0]
    if isa not in isas:
        raise ValueError(f"--isa is {isa}, but this CPU has only {', '.join(isas)}")
    return Setting(flags.threads, isa, isa != isas[0])


def main() -> None:
    flags = parse_flags()
    if flags.json:
        output.check(flags.json, output.RESULTS)
    chosen = choose_cases(flags)
    setting = build_ours(flags)
    print(f"Path: {setting.isa}, threads: {setting.threads}.")
    print(
        "Median microseconds ± half the interquartile range. Lead: the fastest peer's time over ours."
    )
    records = []
    for family, family_cases in chosen.items():
        outcomes = []
        for index, case in enumerate(family_cases, 1):
            print(f"{family} {index}/{len(family_cases)}: {case.name}", file=sys.stderr)
            if isinstance(case, Case):
                outcomes.append(measure(case, setting, flags.rounds or ROUNDS))
            elif isinstance(case, from_python.Job):
                outcomes += from_python.measure(case, setting)
            else:
                outcomes += whole_models.measure(
                    case, setting.threads, flags.rounds or whole_models.ROUNDS
                )
        print_table(family, outcomes)
        records += [outcome.record(family, setting.threads) for outcome in outcomes]
        # After each family, so that a run which is cut short keeps what it has.
        if flags.json:
            lines = ",\n".join(map(json.dumps, records))
            output.write(flags.json, f"[\n{lines}\n]\n".encode())


if __name__ == "__main__":
    try:
        main()
    except (Unavailable, ValueError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"compare: {error}")

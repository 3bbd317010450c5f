"""The times of one case, as a row of a table and as a record."""

from dataclasses import dataclass, field
from statistics import geometric_mean, median, quantiles

from phases import PHASES, phase_of
from workers import ALL_PEERS, OURS

# With less than this in huge pages, a cold case says so.
MIN_HUGE_SHARE = 0.85


@dataclass
class Outcome:
    case: str
    times: dict[str, list[float]]
    limit_shares: list[float] = field(default_factory=list)
    absent: dict[str, str] = field(default_factory=dict)
    # For each library, the part of its memory that is in huge pages. Only cold
    # cases have it, since only their memory is nearly all weights.
    huge_shares: dict[str, float] = field(default_factory=dict)

    @property
    def variants(self) -> dict[str, float]:
        return {
            name: median(times)
            for name, times in self.times.items()
            if name != OURS.name
        }

    @property
    def peers(self) -> dict[str, float]:
        """Each library's time, in the fastest of its variants."""
        libraries = {peer.name: peer.library for peer in ALL_PEERS}
        fastest: dict[str, float] = {}
        for name, seconds in self.variants.items():
            library = libraries[name]
            fastest[library] = min(seconds, fastest.get(library, seconds))
        return fastest

    @property
    def seconds(self) -> float:
        return median(self.times[OURS.name])

    @property
    def lead(self) -> float:
        return min(self.peers.values()) / self.seconds

    @property
    def limit_share(self) -> float | None:
        return median(self.limit_shares) if self.limit_shares else None

    def record(self, family: str, threads: int) -> dict[str, object]:
        return {
            "family": family,
            "case": self.case,
            "threads": threads,
            "seconds": self.seconds,
            "peers": self.peers,
            "limit_share": self.limit_share,
            "variants": self.variants,
            "huge_pages": self.huge_shares,
        }


def with_spread(times: list[float]) -> str:
    if len(times) == 1:
        return f"{times[0] * 1e6:.0f}"
    low, middle, high = quantiles(times, method="inclusive")
    return (
        f"{middle * 1e6:.{2 if middle < 1e-4 else 0}f} ±{(high - low) / middle / 2:.0%}"
    )


def print_table(family: str, outcomes: list[Outcome]) -> None:
    names = list(dict.fromkeys(name for outcome in outcomes for name in outcome.times))
    rows = [[family, *names, "lead", "of limit"]]
    for outcome in outcomes:
        times = [
            with_spread(outcome.times[name]) if name in outcome.times else "-"
            for name in names
        ]
        lead = f"{outcome.lead:.2f}" if outcome.peers else "-"
        of_limit = "-" if outcome.limit_share is None else f"{outcome.limit_share:.0%}"
        rows.append([outcome.case, *times, lead, of_limit])
    for phase in (None, *PHASES):
        if leads := [
            outcome.lead
            for outcome in outcomes
            if outcome.peers and phase in (None, phase_of(outcome.case))
        ]:
            title = f"  of {phase}" if phase else "geometric mean"
            rows.append([title, *[""] * len(names), f"{geometric_mean(leads):.2f}", ""])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print()
    for first, *rest in rows:
        print(
            first.ljust(widths[0]),
            *map(str.rjust, rest, widths[1:]),
            sep="  ",
            flush=True,
        )
    for name, reason in sorted(
        {item for outcome in outcomes for item in outcome.absent.items()}
    ):
        print(f"Where {name} is missing, {reason}.")
    for outcome in outcomes:
        for name, share in outcome.huge_shares.items():
            if share < MIN_HUGE_SHARE:
                print(
                    f"In {outcome.case}, {name} has only {share:.0%} of its memory in huge pages."
                )

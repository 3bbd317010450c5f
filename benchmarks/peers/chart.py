"""Draws the JSON of benchmarks/compare: a dot for each case, a bar for each family's mean.

Usage: benchmarks/compare --chart RESULTS.json CHART.svg TITLE
"""

import json
import sys
from pathlib import Path
from statistics import geometric_mean

from matplotlib import rcParams
from matplotlib.figure import Figure


def draw(results: Path, picture: Path, title: str) -> None:
    leads: dict[str, list[float]] = {}
    for record in json.loads(results.read_text()):
        if record["peers"]:
            lead = min(record["peers"].values()) / record["seconds"]
            leads.setdefault(record["family"], []).append(lead)
    means = {family: geometric_mean(values) for family, values in leads.items()}
    families = sorted(means, key=lambda family: means[family])

    rcParams["svg.fonttype"] = "none"
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for row, family in enumerate(families):
        colour = "#8fbfe0" if means[family] >= 1 else "#f2b38c"
        axes.barh(row, means[family] - 1, left=1, height=0.62, color=colour)
        axes.plot(
            leads[family],
            [row] * len(leads[family]),
            "o",
            color="#223344",
            markersize=3.5,
        )
    axes.axvline(1, color="#223344", linewidth=1)
    axes.set_xscale("log")
    ticks = [0.5, 0.7, 1, 1.5, 2, 3, 5, 8]
    axes.set_xticks(ticks, [f"{tick:g}×" for tick in ticks])
    axes.minorticks_off()
    axes.set_yticks(
        range(len(families)), [f"{family}  {means[family]:.2f}×" for family in families]
    )
    axes.set_xlabel(
        "Fastest other library's time ÷ narrowmm's. Dots: cases. Bars: geometric means."
    )
    axes.set_title(title, loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(picture, dpi=120)


if __name__ == "__main__":
    draw(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])

"""Draws the JSON of benchmarks/compare: a dot for each case, a bar for each family's mean.

Decode and prefill have panels of their own, beside that of all cases.

Usage: benchmarks/compare --chart RESULTS.json CHART.svg TITLE
"""

import io
import json
import sys
from pathlib import Path
from statistics import geometric_mean

import output
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from phases import PHASES, phase_of

ALL_CASES = "all cases"
INK = "#223344"


def read_leads(results: Path) -> dict[str, dict[str, list[float]]]:
    """For each panel that has any, the leads of each family."""
    panels: dict[str, dict[str, list[float]]] = {
        name: {} for name in (*PHASES, ALL_CASES)
    }
    for record in json.loads(results.read_text()):
        if record["peers"]:
            lead = min(record["peers"].values()) / record["seconds"]
            for name in filter(None, (phase_of(record["case"]), ALL_CASES)):
                panels[name].setdefault(record["family"], []).append(lead)
    return {name: leads for name, leads in panels.items() if leads}


def draw_panel(axes: Axes, families: list[str], leads: dict[str, list[float]]) -> None:
    for family, values in leads.items():
        row = families.index(family)
        mean = geometric_mean(values)
        colour = "#8fbfe0" if mean >= 1 else "#f2b38c"
        axes.barh(row, mean - 1, left=1, height=0.62, color=colour)
        axes.plot(values, [row] * len(values), "o", color=INK, markersize=3)
        axes.text(
            1.01, row, f"{mean:.2f}×", transform=axes.get_yaxis_transform(), va="center"
        )
    axes.axvline(1, color=INK, linewidth=1)
    axes.set_xscale("log")
    ticks = [0.5, 1, 2, 4]
    axes.set_xticks(ticks, [f"{tick:g}×" for tick in ticks])
    axes.minorticks_off()
    axes.set_yticks(range(len(families)), families)
    axes.spines[["top", "right"]].set_visible(False)


def draw(results: Path, picture: Path, title: str) -> None:
    panels = read_leads(results)
    if not panels:
        sys.exit(f"chart: no case in {results} has a peer")
    overall = panels[ALL_CASES]
    families = sorted(overall, key=lambda family: geometric_mean(overall[family]))

    rcParams["svg.fonttype"] = "none"
    figure = Figure(figsize=(10, 1.4 + 0.28 * len(families)), layout="constrained")
    grid = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)
    for axes, (name, leads) in zip(grid[0], panels.items(), strict=True):
        draw_panel(axes, families, leads)
        axes.set_title(name[0].upper() + name[1:], loc="left", fontsize="medium")
    figure.supxlabel(
        "Fastest other library's time ÷ narrowmm's. Dots: cases. Bars: geometric means.",
        fontsize="medium",
    )
    figure.suptitle(title, x=0.01, ha="left")
    drawn = io.BytesIO()
    figure.savefig(drawn, dpi=120, format=picture.suffix[1:])
    output.write(picture, drawn.getvalue())


if __name__ == "__main__":
    target = Path(sys.argv[2])
    if target.suffix not in output.PICTURES:
        sys.exit(f"compare: a chart's name ends in one of {', '.join(output.PICTURES)}")
    try:
        output.check(target, output.PICTURES[target.suffix])
        draw(Path(sys.argv[1]), target, sys.argv[3])
    except (ValueError, OSError) as error:
        sys.exit(f"compare: {error}")

"""A bar chart of a table's ratios."""

from pathlib import Path

import matplotlib
from harness import Result
from matplotlib.figure import Figure


def write_chart(results: list[Result], title: str, path: Path) -> None:
    figure = Figure(figsize=(8.5, 1.1 + 0.3 * len(results)), layout="constrained")
    axes = figure.subplots()
    names, ratios = [result.name for result in results], [result.ratio for result in results]
    # Bars start at equal speed, on a scale where a row at 60x leaves room to tell 1.1x from 2x.
    axes.set_xscale("log", base=2)
    axes.barh(names, [ratio - 1 for ratio in ratios], left=1, height=0.6, color="#5b9bd5", label="measured")
    axes.axvline(1, color="#777777", linewidth=1, linestyle="--", label="equal speed")
    # The figures stand in a column of their own, where no mark can cover them.
    axes.secondary_yaxis("right").set_yticks(range(len(ratios)), [f"{ratio:.2f}x" for ratio in ratios])
    axes.set_ylim(len(results) - 0.5, -0.5)
    axes.xaxis.set_major_formatter("{x:g}x")
    figure.suptitle(title)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "gyre", "text.parse_math": False}):
        figure.savefig(path, metadata={"Date": None})

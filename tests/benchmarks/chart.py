"""Charts of the tables."""

from dataclasses import dataclass
from pathlib import Path

import matplotlib
from harness import Result
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Point:
    series: str
    label: str
    size: int  # bytes
    divergence: float


def save(figure: Figure, path: Path) -> None:
    """Text stays text, and the same figures give the same file."""
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "gyre", "text.parse_math": False}):
        figure.savefig(path, metadata={"Date": None})


def write_divergence_chart(models: dict[str, list[Point]], path: Path) -> None:
    styles = {"gyre quantize": "o-", "gyre at load": "s--", "llama.cpp": "^"}
    figure = Figure(figsize=(5 * len(models), 4.4), layout="constrained")
    for axes, (model, points) in zip(
        figure.subplots(1, len(models), squeeze=False)[0], models.items(), strict=True
    ):
        for series, style in styles.items():
            own = sorted((point for point in points if point.series == series), key=lambda point: point.size)
            places = [(point.size / 1e6, point.divergence) for point in own]
            [line] = axes.plot([x for x, _ in places], [y for _, y in places], style, label=series)
            shift = (5, 3) if series == "llama.cpp" else (-6, -8)
            for point, place in zip(own, places, strict=True):
                side = "right" if shift[0] < 0 else "left"
                axes.annotate(
                    point.label,
                    place,
                    shift,
                    textcoords="offset points",
                    ha=side,
                    size=8,
                    color=line.get_color(),
                )
        axes.set(title=model, xlabel="weights, MB", ylabel="KL divergence, nats", yscale="log", xmargin=0.12)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    save(figure, path)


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
    save(figure, path)

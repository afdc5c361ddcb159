"""The README's chart."""

from pathlib import Path

from matplotlib import rcParams
from matplotlib.figure import Figure


def draw(seconds: dict[str, float], title: str, file: Path) -> None:
    rcParams["svg.fonttype"] = "none"
    names = sorted(seconds, key=seconds.__getitem__, reverse=True)
    figure = Figure(figsize=(7.5, 0.7 + 0.33 * len(names)), layout="constrained")
    axes = figure.subplots()
    colours = ["#2563eb" if name.startswith("bowspark") else "#a8b0bb" for name in names]
    axes.bar_label(axes.barh(names, [seconds[n] for n in names], color=colours), fmt=" %.0f s")
    axes.set_title(title, loc="left", fontsize=11)
    axes.tick_params(left=False, bottom=False, labelbottom=False)
    axes.spines[:].set_visible(False)
    axes.margins(x=0.1)
    figure.savefig(file, metadata={"Date": None, "Creator": None, "Format": None, "Type": None})

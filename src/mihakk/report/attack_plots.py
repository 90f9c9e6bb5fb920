"""Accuracy, precision, recall and F1 against the number of edits."""

from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

METRICS = {"accuracy": "Accuracy", "precision": "Precision", "recall": "Recall", "f1": "F1"}


def metrics_against_edits(curves: Mapping[str, list[dict[str, Any]]]) -> Figure:
    """`curves` holds each recipe's `by_edits`. A dotted line crosses budgets that were not run."""
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    panels = figure.subplots(1, len(METRICS), sharey=True)
    for panel, (metric, title) in zip(panels, METRICS.items(), strict=True):
        for index, (name, curve) in enumerate(curves.items()):
            points = [(at["edits"], at[metric]) for at in curve if at[metric]["value"] is not None]
            nudge = 0.05 * (index - (len(curves) - 1) / 2)  # or the bars would hide each other
            panel.errorbar(
                [edits + nudge for edits, _ in points],
                [at["value"] for _, at in points],
                yerr=[
                    [max(at["value"] - at["low"], 0) for _, at in points],
                    [max(at["high"] - at["value"], 0) for _, at in points],
                ],
                linestyle="-" if len(curve) == curve[-1]["edits"] + 1 else ":",
                marker="os^Dv<>"[index % 7],
                markersize=4,
                elinewidth=0.8,
                label=name,
            )
        panel.set(title=title, xlabel="edits allowed", ylim=(0, 1.02))
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        panel.yaxis.set_major_formatter(PercentFormatter(1))
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(axis="y", alpha=0.25)
    handles, names = panels[0].get_legend_handles_labels()
    figure.legend(handles, names, loc="outside lower center", ncols=len(names), frameon=False)
    return figure

"""The backdoor paper's figures."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

Values = Sequence[float | None]


def cost_by_label(panels: Mapping[str, tuple[Mapping[str, Values], int]]) -> Figure:
    """A row for each method and a column for each trigger size. The marked label is in red."""
    columns = max(len(sizes) for sizes, _ in panels.values())
    figure = Figure((2.1 * columns + 0.6, 2.1 * len(panels)), layout="constrained")
    grid = figure.subplots(len(panels), columns, sharey="row", squeeze=False)
    for row, (method, (sizes, marked)) in zip(grid, panels.items(), strict=True):
        row[0].set_ylabel(f"{method}\nmedian L1")
        for axes, (size, costs) in zip(row, sizes.items(), strict=False):
            labels = range(len(costs))
            colours = ["#b3261e" if label == marked else "#9fb0c0" for label in labels]
            axes.bar(labels, [cost or 0 for cost in costs], color=colours)
            axes.set(title=size, xticks=labels, xlabel="label")
    return figure


def index_by_size(sizes: Sequence[str], methods: Mapping[str, Values]) -> Figure:
    figure = Figure((6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for method, indices in methods.items():
        axes.plot(sizes, [float("nan") if i is None else i for i in indices], "o-", label=method)
    axes.axhline(2, color="grey", linestyle="--", label="threshold")
    axes.set(xlabel="trigger size", ylabel="median anomaly index")
    axes.legend(fontsize="small")
    return figure

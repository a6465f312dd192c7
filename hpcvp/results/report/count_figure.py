"""The posterior of the number of detected clouds."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hpcvp.arrays import Floats
from hpcvp.results.report.style import BLUE, INK, SKY_TINT, new_figure

MOST_CHAINS = 16  # that get marks of their own


def count_figure(counts: Floats) -> Figure:
    """`counts` is (chain, draw)."""
    values = np.arange(counts.min(), counts.max() + 1)
    shares = np.array([(counts == value).mean(axis=1) for value in values])  # (value, chain)
    figure = new_figure(2.4, 5.0)
    axes = figure.subplots()
    axes.bar(values, shares.mean(axis=1), color=SKY_TINT, edgecolor=BLUE, linewidth=0.9, label="posterior")
    shown = shares[:, :MOST_CHAINS]
    places = values[:, None] + np.linspace(-0.25, 0.25, shown.shape[1])
    axes.plot(places.ravel(), shown.ravel(), ".", color=INK, markersize=2.5, label="single chains")
    axes.set(xlabel="Detected clouds", ylabel="Probability", xlim=(values[0] - 1, values[-1] + 1))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside upper center", ncols=2, reverse=True)
    return figure

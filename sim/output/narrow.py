"""A finished figure laid out again for a phone, where the wide one's text is too small to read."""

import textwrap
import warnings
from typing import TYPE_CHECKING, Any

from sim.output.figures import legend_below, svg

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WIDTH = 4.4
"""In inches. A phone shows it at nearly its own size."""
_PANEL_HEIGHT = 2.5
_TITLE_LINE, _TICK_LINE = 38, 26
"""In characters."""


def narrow_svg(figure: "Figure") -> bytes:
    """This changes the figure, so save its wide form first."""
    with warnings.catch_warnings(action="ignore"):  # saving the wide form told of missing letters
        _make_narrow(figure)
    return svg(figure)


def _make_narrow(figure: "Figure") -> None:
    """Stack the panels and wrap the titles. A figure that was laid out by hand is left alone."""
    panels = [axis for axis in figure.axes if axis.get_visible() and axis.get_subplotspec()]
    if not panels or figure.subfigs or not figure.get_constrained_layout():
        return
    height = figure.get_figheight() + 0.6
    places = list(dict.fromkeys(axis.get_subplotspec() for axis in panels))
    if any(place and place.get_geometry()[1] > 1 for place in places):
        height = 1.0 + _PANEL_HEIGHT * len(places)
        _stack(figure, panels, places)
    for text in figure.texts:
        text.set_text(_wrapped(text.get_text(), _TITLE_LINE))
    for axis in panels:
        height += _wrap_labels(axis)
    figure.set_size_inches(WIDTH, height)
    if figure.legends and any(axis.get_legend_handles_labels()[0] for axis in panels):
        figure.legends.clear()
        legend_below(figure)
        rows = figure.legends[0].get_window_extent().height / figure.dpi
        figure.set_figheight(height + rows - 0.3)


def _stack(figure: "Figure", panels: list[Any], places: list[Any]) -> None:
    grid = figure.add_gridspec(len(places), 1)
    for axis in panels:
        axis.set_subplotspec(grid[places.index(axis.get_subplotspec())])
        # Panels that shared an axis left its numbers to a neighbour.
        axis.tick_params(labelbottom=True, labelleft=axis.yaxis.get_label_position() == "left")


def _wrap_labels(axis: Any) -> float:
    """Returns the inches of height that the longer labels need."""
    from matplotlib.ticker import FixedLocator

    for side in "left", "center":
        if title := axis.get_title(side):
            axis.set_title(_wrapped(title, _TITLE_LINE), loc=side)
    axis.set_xlabel(_wrapped(axis.get_xlabel(), _TITLE_LINE))
    for note in axis.texts:
        note.set_text(_wrapped(note.get_text(), _TICK_LINE))
    names = [label.get_text() for label in axis.get_yticklabels()]
    is_named = isinstance(axis.yaxis.get_major_locator(), FixedLocator)
    if not is_named or max(map(len, names), default=0) <= _TICK_LINE:
        return 0
    axis.set_yticks(axis.get_yticks(), [_wrapped(name, _TICK_LINE) for name in names])
    return 0.15 * len(names)


def _wrapped(text: str, width: int) -> str:
    fits = all(len(line) <= width for line in text.splitlines())
    return text if fits else textwrap.fill(text, width)

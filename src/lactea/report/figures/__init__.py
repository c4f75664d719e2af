"""Figures, drawn from a Record alone, so that a reloaded result redraws them.

Each kind of result may have a module here, named as the kind with "_" for "-":

    from lactea.report.style import Plot, plain, subplots

    def figures(record: Record) -> Iterator[Plot]:
        figure, axes = subplots()
        axes.set_title(plain(record.title))
        yield Plot("rotation-curve", "Circular speed, with its 68% band.", figure)
"""

import warnings
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple

from lactea.progress import log
from lactea.result import Record

if TYPE_CHECKING:
    from lactea.report.style import Plot

# A stored result names its own kind, so only these may choose a module to import.
KINDS = (
    *("fit", "field", "export", "combine", "count", "vertical", "sky", "deproject", "scan", "clump", "lens"),
    "weigh",
    *("reproduce-licquia2015", "reproduce-mcmillan2011", "reproduce-dobbie2020", "reproduce-bissantz2002"),
)


class Image(NamedTuple):
    """A drawn figure, and its width on a web page in pixels."""

    name: str
    caption: str
    png: bytes
    width: int


def figures(record: Record) -> list["Plot"]:
    """The record's figures, in the shared style. A kind without a module has none."""
    module = f"{__name__}.{record.kind.replace('-', '_')}"
    if record.kind not in KINDS or find_spec(module) is None:
        return []
    from lactea.report.style import styled

    with styled():
        return list(import_module(module).figures(record))


def render(record: Record) -> list[Image]:
    """The figures as PNG. A fault in drawing is only a warning: it must not cost the user the result."""
    try:
        plots = figures(record)
        if plots:
            log.info("Drawing %d figure%s", len(plots), "s" * (len(plots) > 1))
        return [Image(it.name, it.caption, it.png(), round(100 * it.figure.get_figwidth())) for it in plots]
    except Exception as error:
        warnings.warn(f"the figures could not be drawn: {error!r}", RuntimeWarning, stacklevel=2)
        return []

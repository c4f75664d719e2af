"""Recompute a paper's tables, beside its published values. Each paper's module has `reproduce(seed=...)`."""

from importlib import import_module

from lactea.api.results import Result
from lactea.errors import InputError, suggest

PAPERS = {
    "bissantz2002": "Bissantz & Gerhard 2002: the bar and inner disc from infrared light",
    "dobbie2020": "Dobbie & Warren 2020: the disc's vertical profile, on a simulated catalogue",
    "licquia2015": "Licquia & Newman 2015: stellar mass and star formation rate by meta-analysis",
    "mcmillan2011": "McMillan 2011: mass models of the Milky Way",
}


def reproduce(paper: str, *, seed: int = 0) -> Result:
    """Recompute the tables and figures of one of `PAPERS`."""
    if paper not in PAPERS:
        raise InputError(f"unknown paper '{paper}'; {suggest(paper, PAPERS)}")
    return import_module(f"{__name__}.{paper}").reproduce(seed=seed)

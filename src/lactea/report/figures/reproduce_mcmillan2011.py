"""The paper's figures are those of its fit."""

from lactea.report.figures.fit import figures

__all__ = ["figures"]

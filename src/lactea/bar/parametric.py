"""The parametric models of Bissantz & Gerhard (2002, section 2.1), as a vector of fitted numbers."""

from collections.abc import Mapping
from dataclasses import replace
from types import ModuleType
from typing import Self

import equinox as eqx
import numpy as np

from lactea.errors import InputError, suggest
from lactea.galaxy.model import Galaxy
from lactea.galaxy.spiral import TwoLayerDisc
from lactea.galaxy.sun import Sun
from lactea.galaxy.triaxial import TriaxialBulge
from lactea.result import Floats

PRIORS = {
    "bulge.light": (22.0, 2.0),
    "bulge.scale_radius": (0.1, 1.5),
    "bulge.cutoff_radius": (2.2, 0.5),
    "bulge.axis_ratio_y": (0.45, 0.5),
    "bulge.axis_ratio_z": (0.35, 0.5),
    "disc.surface_density": (4.0, 2.0),
    "disc.scale_length": (2.4, 0.5),
    "disc.scale_height": (0.22, 0.5),
    "disc.thin_scale_height": (0.045, 0.4),
    "disc.thin_ratio": (0.4, 1.0),
    "disc.arm_contrast": (1.5, 0.5),
}
"""The median and logarithmic width of each number's log-normal prior. They are wide, and only keep a fit
finite where the map says nothing. The two amplitudes are relative to the map's own brightness.

`bulge.light` is density x axis_ratio_y x (scale_radius / 0.1 kpc)^1.8, which a map fixes almost
independently of the other numbers, and `disc.arm_contrast` is 1 + arm_amplitude.
"""

_AMPLITUDES = np.isin(list(PRIORS), ["bulge.light", "disc.surface_density"])


class Family(eqx.Module):
    """A bulge and a disc. Parameters are measured in prior widths from the prior's median."""

    sun: Sun
    arms: str | None = eqx.field(static=True)
    arm_width: float
    medians: Floats
    widths: Floats

    @classmethod
    def build(cls, sun: Sun, arms: str | None, arm_width: float, fixed: Mapping[str, float]) -> Self:
        """`arms` is one of `ARM_PATTERNS`, or None. `fixed` holds entries of `PRIORS` at given values."""
        for name in fixed.keys() - PRIORS.keys():
            raise InputError(f"cannot fix '{name}': {suggest(name, PRIORS)}")
        medians, widths = np.array([(fixed[n], 0) if n in fixed else p for n, p in PRIORS.items()]).T
        return cls(sun, arms, arm_width, medians, widths)

    def brightened(self, factor: float) -> Self:
        return replace(self, medians=self.medians * factor**_AMPLITUDES)

    def galaxy(self, parameters: Floats, xp: ModuleType = np) -> Galaxy:
        """The model, whose density is in the map's unit per kpc. Entries past the family's are ignored."""
        values = self.medians * xp.exp(self.widths * parameters[: len(PRIORS)])
        light, core, cutoff, in_plane, vertical, *layers, contrast = values
        bulge = TriaxialBulge(light / in_plane * (0.1 / core) ** 1.8, core, cutoff, in_plane, vertical)
        disc = TwoLayerDisc(*layers)
        if self.arms is not None:
            disc = disc.with_arms(self.arms, self.sun.bar_angle, contrast - 1, self.arm_width)
        return Galaxy({"bulge": bulge, "disc": disc}, self.sun)

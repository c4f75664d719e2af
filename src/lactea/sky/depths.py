"""Measured microlensing optical depths, as a data set."""

import math
from typing import ClassVar

import numpy as np
from jax import Array

from lactea.galaxy.component import parameter
from lactea.result import Floats
from lactea.sky.dataset import Measurements
from lactea.sky.lensing import optical_depth
from lactea.sky.view import View


class OpticalDepths(Measurements):
    """Optical depths in units of 1e-6, for sources weighted by density x distance^`source_power`."""

    longitudes: Floats
    latitudes: Floats
    source_power: float = parameter("", 0.0, lower=-math.inf)

    label: ClassVar[str] = "Optical depth (1e-6)"

    def positions(self) -> tuple[str, Floats]:
        return "|b| (deg)", np.degrees(np.abs(self.latitudes))

    def predict(self, view: View) -> Array:
        return 1e6 * optical_depth(
            view.galaxy, self.longitudes, self.latitudes, self.source_power, refine=0.4
        )

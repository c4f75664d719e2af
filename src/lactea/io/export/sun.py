"""A model's Sun as plain values."""

import numpy as np

from lactea.errors import InputError
from lactea.galaxy.model import Galaxy
from lactea.galaxy.sampled import exact_field
from lactea.io.export.builders import SunValues


def sun_values(galaxy: Galaxy) -> SunValues:
    """Its place in kpc, its motion relative to a circular orbit, and that orbit's speed in km/s."""
    values = {name: float(getattr(galaxy.sun, name)) for name in ("radius", "height", "u", "v", "w")}
    radius = values["radius"]
    squared = -radius * exact_field(galaxy, np.array(radius), np.array(0.0))[1]
    if not squared > 0:
        raise InputError("this model has no circular orbit at the Sun, so the Sun's velocity is not defined")
    return values | {"circular_speed": float(np.sqrt(squared))}

"""Integrate the Sun's orbit in gala and in galpy, over posterior draws of a Milky Way model.

    python examples/sun_orbit.py [MODEL [DRAWS]]

MODEL is a built-in name or the result folder of `lactea fit`. Each draw has its own Sun, as well as its own
potential, so the two must be kept together.
"""

import sys

import astropy.units as u
import numpy as np
from gala.dynamics import PhaseSpacePosition
from galpy.orbit import Orbit
from galpy.util.conversion import get_physical

import lactea

TIMES = np.linspace(0, 1000, 4001) * u.Myr


def in_gala(potential, frame):
    x = -np.sqrt(frame.galcen_distance**2 - frame.z_sun**2)
    sun = PhaseSpacePosition(u.Quantity([x, 0 * u.kpc, frame.z_sun]), frame.galcen_v_sun.xyz)
    orbit = potential.integrate_orbit(sun, t=TIMES)
    r = orbit.spherical.distance
    return u.Quantity([r.min(), r.max(), np.abs(orbit.z).max()]).to_value(u.kpc)


def in_galpy(potential, frame):
    radius = np.sqrt(frame.galcen_distance**2 - frame.z_sun**2)
    inward, forward, upward = frame.galcen_v_sun.xyz
    units = get_physical(potential)
    orbit = Orbit([radius, -inward, forward, frame.z_sun, upward, 0 * u.deg], **units)
    orbit.integrate(TIMES, potential)
    return [orbit.rperi(quantity=False), orbit.rap(quantity=False), orbit.zmax(quantity=False)]


def main(model="lactea2027", draws=20):
    frames = lactea.galactocentric_frame(model, draws=draws)
    extents = {
        "gala": list(map(in_gala, lactea.to_gala(model, draws=draws), frames)),
        "galpy": list(map(in_galpy, lactea.to_galpy(model, draws=draws), frames)),
    }
    print(f"The Sun's orbit over 1 Gyr, in kpc: mean and sd of {draws} posterior draws")
    for tool, rows in extents.items():
        summary = zip(("pericentre", "apocentre", "height"), np.mean(rows, 0), np.std(rows, 0), strict=True)
        print(f"{tool:6}", *(f"{name} {mean:.3f} +- {sd:.3f}" for name, mean, sd in summary), sep="   ")
    return extents


if __name__ == "__main__":
    main(*sys.argv[1:2], *map(int, sys.argv[2:]))

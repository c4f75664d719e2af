"""The cost of mcmillan2011's log posterior on one core, beside a tuned galpy call.

The galpy call builds the same model from new parameters and gives the circular speed at 300 radii and K_z,
which is the least that a likelihood needs. It is tuned for speed: a coarse Hankel rule, eight radii with a
spline, and a bulge that is computed once.
"""

import os
import timeit

if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import galpy.potential as gp
import numpy as np
from scipy.interpolate import CubicSpline

import lactea
from lactea.constants import G

RADII, KNOTS = np.geomspace(3, 20, 300), np.geomspace(3, 20, 8)


def fastest(function, number):
    function()
    return min(timeit.repeat(function, number=number, repeat=7)) / number


def galpy_call(parameters, bulge_squared):
    """In kpc and km/s, with G folded into the amplitudes."""
    thin, thin_length, thick, thick_length, bulge, halo, halo_radius, sun = parameters
    parts = [
        gp.DoubleExponentialDiskPotential(
            G * surface / (2 * height), hr=length, hz=height, de_n=60, de_h=0.05
        )
        for surface, length, height in ((thin, thin_length, 0.3), (thick, thick_length, 0.9))
    ]
    parts.append(gp.NFWPotential(4 * np.pi * G * halo * halo_radius**3, halo_radius))
    squared = bulge * bulge_squared - [R * sum(part.Rforce(R, 0.0) for part in parts) for R in KNOTS]
    return CubicSpline(np.log(KNOTS), np.sqrt(squared))(np.log(RADII)), sum(
        part.zforce(sun, 1.1) for part in parts
    )


def main():
    posterior, galaxy = lactea.log_posterior("mcmillan2011"), lactea.load_model("mcmillan2011").galaxy
    bulge = galaxy.components["bulge"]
    bulge_squared = np.asarray(bulge.circular_speed(KNOTS)) ** 2 / bulge.scale_density
    error = np.abs(galpy_call(posterior.start, bulge_squared)[0] / galaxy.circular_speed(RADII) - 1).max()
    peer = fastest(lambda: galpy_call(posterior.start, bulge_squared), 10)
    print(f"tuned galpy, forces only (v_c error {error:.0e}): {1e6 * peer:,.0f} us")
    rows = posterior.start * np.random.default_rng(0).lognormal(0, 0.02, (2048, len(posterior.start)))
    timings = {
        "as the sampler calls it, 2,048 at a time": fastest(lambda: posterior.many(rows), 2) / len(rows),
        "32 at a time, as emcee would": fastest(lambda: posterior.many(rows[:32]), 50) / 32,
        "one at a time from Python": fastest(lambda: posterior(posterior.start), 500),
    }
    for how, seconds in timings.items():
        print(f"lactea, whole log posterior, {how}: {1e6 * seconds:.1f} us, {peer / seconds:,.0f} times less")


if __name__ == "__main__":
    main()

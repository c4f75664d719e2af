"""Forces per second on one core, and their error: lactea's table beside galpy and gala, for McMillan 2017.

    python benchmarks/forces.py

The table is built first, on all cores and with nothing compiled in advance.
"""

import os
import subprocess
import sys
import time

import jax
import numpy as np

import lactea
from lactea.galaxy.sampled import exact_field, force_errors

MODEL = "mcmillan2017"
CHECKS = 200


def points(count):
    """Scattered over 0.1 < R < 100 kpc, from the plane to high above it."""
    rng = np.random.default_rng(1)
    R = np.exp(rng.uniform(np.log(0.1), np.log(100), count))
    return R, R * rng.choice([-1, 1], count) * np.exp(rng.uniform(np.log(1e-3), np.log(3), count))


def report(label, force, count, exact):
    R, z = points(count)
    seconds = []
    for _ in range(4):  # the first run compiles
        start = time.perf_counter()
        jax.block_until_ready(force(R, z))
        seconds.append(time.perf_counter() - start)
    error = force_errors(np.array(force(*points(CHECKS))), exact).max()
    print(f"{label:44}{count / min(seconds):>14,.0f}{error:>14.1e}", flush=True)


def from_galpy(potential):
    from galpy.potential import evaluateRforces, evaluatezforces
    from galpy.util.conversion import get_physical

    ro, vo = get_physical(potential).values()
    return lambda R, z: [
        f(potential, R / ro, z / ro, use_physical=False) * vo**2 / ro
        for f in (evaluateRforces, evaluatezforces)
    ]


def from_gala(potential):
    return lambda R, z: potential.acceleration(np.array([R, 0 * R, z])).to_value("km2 / (s2 kpc)")[::2]


def build():
    galaxy, tabulate = lactea.load_model(MODEL).galaxy, lactea.tabulate
    for label in ("compilation included", "compiled already"):
        start = time.perf_counter()
        table = tabulate(galaxy)
        print(f"Table built in {time.perf_counter() - start:.2f} s, {label}; checked to {table.error:.1e}")


def evaluate():
    from gala.potential import MilkyWayPotential
    from galpy.potential.mwpotentials import McMillan17

    galaxy = lactea.load_model(MODEL).galaxy
    table, exact = lactea.tabulate(galaxy), exact_field(galaxy, *points(CHECKS))[1:]
    print(f"{'':44}{'points / s':>14}{'worst error':>14}")
    report("lactea.tabulate", table.force, 2**21, exact)
    report("lactea.tabulate, inside a user's jit", jax.jit(lambda R, z: table.force(R, z)), 2**21, exact)
    report("lactea, exact", galaxy.force, 2000, exact)
    report("galpy's own McMillan17, from Python", from_galpy(McMillan17), 20, exact)
    report("gala, as lactea exports the model", from_gala(lactea.to_gala(galaxy)), 100_000, exact)
    report(
        "gala's MilkyWayPotential v2 (another model)",
        from_gala(MilkyWayPotential(version="v2")),
        2**20,
        exact,
    )


if __name__ == "__main__":
    if sys.argv[1:] == ["--one-core"]:
        evaluate()
    else:
        build()
        # JAX sizes its threads when it starts, so this needs a new process.
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        subprocess.run([sys.executable, __file__, "--one-core"], check=True)

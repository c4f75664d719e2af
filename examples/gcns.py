"""The vertical profile of real stars within 95 pc, from the Gaia Catalogue of Nearby Stars.

    python examples/gcns.py gcns_catalog.dat.gz [OUTPUT_FOLDER]

The file is the copy of the catalogue (ESA/Gaia/DPAC) in the Python package bioverse 1.2.0. Any table with
`ra`, `dec`, a distance `d` in pc and an absolute magnitude `M_G` will do.
"""

import sys
from pathlib import Path

import lactea

HYADES = ("-44 pc", "0 pc", "-17 pc", "10 pc")

# The sample is far too shallow to show a thick disc, and only the curvature of the thin one.
ONE_DISC = {"profiles": "free", "discs": 1, "sensitivity": False}
ANALYSES = {
    "symmetric": {"symmetries": "symmetric"},
    "symmetric, H 250-350 pc": {"symmetries": "symmetric", "prior_limits": {"H1": ("250 pc", "350 pc")}},
    "asymmetric": {"symmetries": "asymmetric"},
}


def count(catalogue):
    """Stars with 4 < M_G < 13 are complete to 95 pc."""
    return lactea.count(
        catalogue,
        columns={"distance": "d:pc"},
        absolute_magnitude=(4, 13),
        sphere="95 pc",
        slices=19,
        exclude_spheres=[HYADES],
    )


def interval(summary, factor=1, digits=2):
    median, up, down = summary.median, summary.high - summary.median, summary.median - summary.low
    return f"{factor * median:.{digits}f} +{factor * up:.{digits}f} -{factor * down:.{digits}f}"


def main(catalogue, folder=None):
    counts = count(catalogue)
    print(f"{counts['stars_counted']:,} stars. Medians and 68% intervals:\n")
    row = "{:38}{:20}{:18}{:16}{}".format
    print(row("", "alpha", "z_sun [pc]", "scatter [%]", "ln Z"))
    for name, options in ANALYSES.items():
        (fit,) = lactea.vertical(counts, **ONE_DISC, **options)["fits"]
        found = fit["parameters"]
        cells = (
            interval(found["alpha"]),
            interval(found["z_sun"], 1000, 1),
            interval(found["scatter"], 100, 1),
        )
        print(row(name, *cells, f"{fit['ln_evidence']:.2f}"))
    print(row("Warren, Ahmed & Laithwaite", "0.29 +0.12 -0.13", "", "", ""))
    print(row("Bennett & Bovy 2019", "", "20.8 +0.3 -0.3", "", ""))
    if folder:
        lactea.vertical(counts, profiles=("exp", "sech", "sech2", "free"), discs=1).save(folder)
        print(f"\nEvery profile, with figures: {Path(folder) / 'report.html'}")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])

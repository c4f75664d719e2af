"""`lactea sky`."""

import lactea
from lactea.cli.common import OUTPUT, Output, Seed, run


def command(
    model: str,
    /,
    *,
    noise: float = 0.0,
    longitudes: tuple[float, float] = (-40.0, 40.0),
    latitudes: tuple[float, float] = (-15.0, 15.0),
    pixel: float = 0.5,
    seed: Seed = 0,
    output: Output = OUTPUT,
) -> int:
    """Simulate a model's surface brightness. With --out DIR, it is written to DIR/map.fits.

    Args:
        model: A built-in name, a TOML recipe, a GalPot .Tpot file or a result folder.
        noise: The sd of Gaussian noise added to each pixel, in magnitudes.
        longitudes: The map's lowest and highest longitude, in degrees.
        latitudes: Its lowest and highest latitude.
        pixel: The pixel size, in degrees.
    """
    return run(
        output,
        lambda: lactea.sky(
            model, noise=noise, longitudes=longitudes, latitudes=latitudes, pixel=pixel, seed=seed
        ),
    )

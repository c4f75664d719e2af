"""`lactea deproject`, and the options that `lactea scan` shares with it."""

from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

import lactea
from lactea.cli.common import OUTPUT, Columns, Flag, Output, Seed, column_mapping, run


@Parameter(name="*", group=Group("Data", sort_key=-2))
@dataclass(frozen=True, kw_only=True)
class Data:
    """The data.

    Args:
        noise: One error for every pixel, in magnitudes. By default the errors are estimated from the map.
        errors: A map of standard errors, such as 'map.fits[ERR]'.
        mask: A map whose non-zero pixels are left out.
        invert_mask: Keep the mask's non-zero pixels instead.
        dust: A far-infrared map that traces extinction and dust emission. Repeat it for more.
        beam: The beam's full width at half maximum, in degrees. By default the header's BMAJ, or none.
        zodiacal: Fit a smooth foreground that follows the ecliptic.
        region: The largest |l| and |b| to fit, in degrees.
        crpix_shift: Add this to CRPIX1 and CRPIX2 of every FITS image, to mend a header that is off.
        clump: A table of l, b and clump_mu, the red clump's peak distance modulus.
        clump_noise: The error of those moduli, if the table gives none.
        clump_width: The sd of the clump's absolute magnitudes.
    """

    noise: float | None = None
    errors: str | None = None
    mask: str | None = None
    invert_mask: Flag = False
    dust: Annotated[tuple[str, ...], Parameter(consume_multiple=False, show_default=False)] = ()
    beam: float | None = None
    zodiacal: bool = True
    region: tuple[float, float] = (40.0, 15.0)
    crpix_shift: tuple[float, float] = (0.0, 0.0)
    columns: Columns = ()
    clump: str | None = None
    clump_noise: float = 0.026
    clump_width: float = 0.3
    clump_columns: Annotated[
        tuple[str, ...],
        Parameter(
            name="--clump-column",
            help="As --column, for the clump table.",
            consume_multiple=False,
            show_default=False,
        ),
    ] = ()


@Parameter(name="*", group=Group("Model", sort_key=-1))
@dataclass(frozen=True, kw_only=True)
class Model:
    """The model.

    Args:
        sun_radius: The Sun's distance from the Galaxy's axis, in kpc.
        sun_height: The Sun's height above the plane, in kpc.
        grid: The number of cells along x, y and z.
        box: How far the grid reaches from the centre along x, y and z, in kpc.
        arms: The spiral pattern.
        arm_width: The arms' full width at half maximum, in kpc.
        smoothing: The coordinates in which the density is kept smooth.
        smoothness: Hold this penalty's weight. By default cross-validation chooses it.
        symmetry: The same, for eight-fold symmetry.
        spiral: The same, for keeping to the parametric arms near the plane.
        disc_stiffness: The same, for the factor on those three weights in the disc.
        members: The ensemble's size; 0 for no uncertainties.
        mass_to_light: Msun per unit of brightness x kpc2. By default it is fitted to terminal velocities.
    """

    sun_radius: float = 8.0
    sun_height: float = 0.014
    grid: tuple[int, int, int] = (60, 60, 41)
    box: tuple[float, float, float] = (5.0, 5.0, 1.5)
    arms: Literal["four", "two-major", "two-minor", "none"] = "four"
    arm_width: float = 0.3
    smoothing: Literal["cartesian", "cylindrical"] = "cartesian"
    smoothness: float | None = None
    symmetry: float | None = None
    spiral: float | None = None
    disc_stiffness: float | None = None
    members: int = 32
    mass_to_light: float | None = None
    seed: Seed = 0


DATA, MODEL = Data(), Model()


def keywords(data: Data, model: Model) -> dict[str, Any]:
    given = {field.name: getattr(group, field.name) for group in (data, model) for field in fields(group)}
    return given | {
        "columns": column_mapping(data.columns),
        "clump_columns": column_mapping(data.clump_columns),
    }


def command(
    map: str, /, *, bar_angle: float, data: Data = DATA, model: Model = MODEL, output: Output = OUTPUT
) -> int:
    """Find the inner Galaxy's light in three dimensions. With --out DIR, it is written to DIR/density.fits.

    Args:
        map: A FITS image, a HEALPix file, or a table of l, b and brightness.
        bar_angle: Between the bar and the line from the Sun to the centre, in degrees.
    """
    return run(output, lambda: lactea.deproject(map, bar_angle=bar_angle, **keywords(data, model)))

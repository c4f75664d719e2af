"""What Gaia, VizieR, SDSS and the journals call the usual columns, and the units that go without saying."""

from typing import NamedTuple


class Usual(NamedTuple):
    names: tuple[str, ...]
    unit: str | None = None


_GROUPS = (
    Usual(("ra", "ra_j2000", "RA_ICRS", "RAJ2000", "RAdeg", "_RAJ2000", "_RA", "right_ascension"), "deg"),
    Usual(
        ("dec", "dec_j2000", "DE_ICRS", "DEJ2000", "DEdeg", "_DEJ2000", "_DE", "DE", "decl", "declination"),
        "deg",
    ),
    Usual(("l", "GLON", "_Glon", "gal_l", "galactic_longitude", "longitude"), "deg"),
    Usual(("b", "GLAT", "_Glat", "gal_b", "galactic_latitude", "latitude"), "deg"),
    Usual(("parallax", "Plx"), "mas"),
    Usual(("pmra_cosdec", "pmra", "pm_ra_cosdec", "pmE", "mu_x"), "mas/yr"),
    Usual(("pmdec", "pm_dec", "pmDE", "pmN", "mu_y"), "mas/yr"),
    Usual(("v_lsr", "VLSR"), "km/s"),
    Usual(("v_term_lsr", "v_term", "v_terminal", "terminal_velocity", "VLSR"), "km/s"),
    Usual(("v_c", "v_circ", "circular_speed", "circular_velocity"), "km/s"),
)


def usual(name: str) -> Usual:
    """The other names of a wanted column, and its customary unit."""
    return next((group for group in _GROUPS if name in group.names), Usual(()))

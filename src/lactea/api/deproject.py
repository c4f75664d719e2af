"""`lactea.deproject`: the three-dimensional light of the inner Galaxy, from a map of the sky."""

from typing import Any

from lactea.api.deprojection import report
from lactea.api.deprojection.options import degrees_of_bar, prepare
from lactea.api.results import Result
from lactea.io.maps import MapSource
from lactea.io.quantities import Amount


def deproject(map: MapSource, *, bar_angle: Amount, **options: Any) -> Result:
    """Fit the bulge and disc of Bissantz & Gerhard (2002), then a penalised correction on a grid.

    The result works as a model in `sky`, `clump` and `lens`, and saving it writes density.fits.

    Args:
        map: A FITS image, a HEALPix file, or a table of l, b and brightness; as a path or an astropy object.
        bar_angle: Between the bar and the line from the Sun to the centre, in degrees.
        options: The attributes of `lactea.api.deprojection.options.Options`, such as `noise`, `beam`,
            `dust`, `clump`, `grid` and `seed`.
    """
    angle = degrees_of_bar(bar_angle)
    return report.run(prepare(map, options).at(angle))

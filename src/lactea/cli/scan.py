"""`lactea scan`."""

from typing import Annotated

from cyclopts import Parameter

import lactea
from lactea.cli.common import OUTPUT, Output, run
from lactea.cli.deproject import DATA, MODEL, Data, Model, keywords


def command(
    map: str,
    /,
    *,
    angles: Annotated[tuple[float, ...], Parameter(consume_multiple=True)] = (10, 15, 20, 25, 30, 35, 40, 45),
    cluster: str | None = None,
    workers: int | None = None,
    data: Data = DATA,
    model: Model = MODEL,
    output: Output = OUTPUT,
) -> int:
    """Rank bar angles by held-out likelihood. With --out DIR, a rerun skips the angles finished there.

    Args:
        map: A FITS image, a HEALPix file, or a table of l, b and brightness.
        angles: The bar angles to try, in degrees.
        cluster: A Dask scheduler's address.
        workers: How many angles run at once on this machine.
    """
    options = keywords(data, model)
    options.update(folder=output.out, overwrite=output.overwrite)
    return run(output, lambda: lactea.scan(map, angles=angles, cluster=cluster, workers=workers, **options))

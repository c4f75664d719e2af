"""`lactea field`."""

import lactea
from lactea.cli.common import OUTPUT, Columns, Output, Seed, column_mapping, run


def command(
    model: str,
    points: str,
    /,
    *,
    column: Columns = (),
    draws: int = 200,
    seed: Seed = 0,
    output: Output = OUTPUT,
) -> int:
    """Potential, force and density of a model at given points.

    Args:
        model: A built-in name, a TOML recipe, a GalPot .Tpot file or a result folder.
        points: A table with the columns R_kpc and z_kpc.
        draws: For a fitted model, how many posterior draws give the uncertainty; 0 for none.
    """
    return run(output, lambda: lactea.field(model, points, columns=column_mapping(column), draws=draws))

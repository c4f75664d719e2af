"""`lactea fit`."""

from typing import Annotated, Literal

from cyclopts import Parameter

import lactea
from lactea.cli.common import OUTPUT, Columns, Output, Seed, column_mapping, run
from lactea.errors import InputError


def command(
    model: str,
    /,
    *,
    table: Annotated[tuple[str, ...], Parameter(consume_multiple=False, show_default=False)] = (),
    column: Columns = (),
    sampler: Literal["auto", "importance", "smc", "metropolis"] | None = None,
    effective_samples: int | None = None,
    tension: bool | None = None,
    seed: Seed = 0,
    output: Output = OUTPUT,
) -> int:
    """Fit a mass model to data, and sample its posterior.

    Args:
        model: A built-in name such as mcmillan2011, a TOML recipe, or an earlier fit's folder.
        table: Your own file in place of a constraint's table, as NAME=FILE. Repeat it for more.
        sampler: The default, auto, is importance sampling, with SMC if its diagnostics fail.
        effective_samples: Wanted of the worst parameter; 4000 unless the recipe says otherwise.
        tension: Also refit without each constraint in turn. On by default for a full report with figures.
    """
    if wrong := [pair for pair in table if "=" not in pair]:
        raise InputError(f"--table takes NAME=FILE, as in masers=mine.csv, not '{wrong[0]}'")
    return run(
        output,
        lambda: lactea.fit(
            model,
            tables=dict(pair.split("=", 1) for pair in table),
            columns=column_mapping(column),
            sampler=sampler,
            effective_samples=effective_samples,
            tension=bool(output.out and not output.no_figures) if tension is None else tension,
            seed=seed,
        ),
    )

"""`lactea reproduce`."""

import lactea
from lactea.cli.common import OUTPUT, Output, Seed, run


def command(paper: str, /, *, seed: Seed = 0, output: Output = OUTPUT) -> int:
    """Recompute a paper's tables, beside the published values.

    Args:
        paper: licquia2015, mcmillan2011, dobbie2020 or bissantz2002.
    """
    return run(output, lambda: lactea.reproduce(paper, seed=seed))

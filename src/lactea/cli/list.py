"""`lactea list`."""

import lactea
from lactea.cli.common import Flag, Output, run


def command(*, json: Flag = False) -> int:
    """List the built-in models, recipes and tables.

    Args:
        json: Print one JSON object.
    """
    return run(Output(json=json), lactea.list)

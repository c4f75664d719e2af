"""`lactea show`."""

from json import dumps

import lactea
from lactea.cli.common import Flag


def command(name: str, /, *, json: Flag = False) -> int:
    """Print a built-in recipe or table, to copy and edit.

    Args:
        name: A name from `lactea list`.
        json: Print one JSON object, with the keys "name" and "text".
    """
    text = lactea.show(name)
    print(dumps({"name": name, "text": text}) if json else text.rstrip("\n"))
    return 0

"""Infer the Milky Way's structure from data, with honest uncertainties.

Each public name is imported when it is first used, so `import lactea` is instant and no verb pays for
another's libraries. A new name goes in `_EXPORTS` and, for editors and type checkers, in the imports below.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_EXPORTS = {
    "InputError": "lactea.errors",
    "Result": "lactea.api.results",
    "Summary": "lactea.result",
    "list": "lactea.api.list",
    "load": "lactea.api.results",
    "reproduce": "lactea.api.reproduce",
    "show": "lactea.api.show",
}

if TYPE_CHECKING:
    from lactea.api.list import list as list
    from lactea.api.reproduce import reproduce as reproduce
    from lactea.api.results import Result as Result
    from lactea.api.results import load as load
    from lactea.api.show import show as show
    from lactea.errors import InputError as InputError
    from lactea.result import Summary as Summary


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'lactea' has no attribute {name!r}")
    return getattr(import_module(_EXPORTS[name]), name)


def __dir__() -> Any:
    return [*_EXPORTS, "__version__"]

"""`lactea.list`: what is built in."""

from lactea.api.reproduce import PAPERS
from lactea.api.results import Result
from lactea.io import builtin
from lactea.result import Table


def list() -> Result:
    """The built-in models, other recipes, tables, and the papers that `reproduce` knows."""
    recipes = builtin.recipes().values()
    groups = {
        "models": {it.name: it.description for it in recipes if it.kind == "model"},
        "recipes": {it.name: f"({it.kind}) {it.description}" for it in recipes if it.kind != "model"},
        "tables": {it.name: it.description for it in builtin.tables().values()},
        "papers": PAPERS,
    }
    tables = [
        Table(title.capitalize(), ["Name", "Description"], [*entries.items()])
        for title, entries in groups.items()
        if entries
    ]
    note = "`lactea show NAME` prints a model, recipe or table to copy and edit."
    return Result("list", "Built into lactea", groups, tables, notes=[note])

"""`lactea.show`: the text of something built in."""

from lactea.errors import InputError, suggest
from lactea.io import builtin


def show(name: str) -> str:
    """A built-in recipe as TOML, or a built-in table as CSV with its source in a comment."""
    entries = builtin.tables() | builtin.recipes()
    if name not in entries:
        raise InputError(f"nothing built in is named '{name}'; {suggest(name, entries)}")
    entry = entries[name]
    text = entry.path.read_text("utf-8")
    if entry.kind != "table":
        return text
    return f"# {entry.description}\n# Cite: {', '.join(entry.citations)}\n{text}"

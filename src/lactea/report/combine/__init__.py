"""The result of `lactea combine`: its values, tables, notes and stored arrays."""

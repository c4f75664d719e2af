"""The public verbs: read the input, run an analysis, attach units."""

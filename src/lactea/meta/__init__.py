"""Meta-analysis of published measurements."""

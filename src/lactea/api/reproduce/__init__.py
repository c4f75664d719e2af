"""Recompute a paper's tables beside the published values."""

"""Summaries and figures, drawn from values already computed."""

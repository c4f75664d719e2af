"""Infer the Milky Way's structure from data, with honest uncertainties."""

"""The record of a comparison of vertical profiles."""

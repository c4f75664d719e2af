"""Deprojection of the inner Galaxy."""

"""Mass models fitted to kinematic data."""

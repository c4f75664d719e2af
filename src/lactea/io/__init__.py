"""Files and astropy objects to plain arrays, and results back to files."""

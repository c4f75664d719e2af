"""The input of `lactea combine`: a table of measurements, their correlations, and recipes."""

"""Model recipes: their keys, and the components and data sets that they describe."""

"""A linear model's scores as sums over the columns of a raw table."""

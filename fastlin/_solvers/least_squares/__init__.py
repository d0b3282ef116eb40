"""Ridge regression on class indicators."""

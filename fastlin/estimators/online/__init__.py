"""Models that learn a row at a time."""

"""From a raw table to columns of numbers."""

"""Many classes or labels from a model of two."""

"""Statistics of row blocks that merge: moments, counts and scatter, with checks of their range."""

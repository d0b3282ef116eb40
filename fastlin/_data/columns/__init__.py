"""One column's values, whatever library held them, and how strings spell numbers and dates."""

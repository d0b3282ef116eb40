"""From mixed tables to model input: read columns, gather statistics, make a plan, and apply it."""

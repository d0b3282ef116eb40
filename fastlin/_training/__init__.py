"""Statistics, objectives, the choice of solver, closed forms and epoch drivers."""

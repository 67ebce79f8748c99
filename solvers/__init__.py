"""The solver race. Run `python -m solvers --help` in a clone; docs/race.md gives the method."""

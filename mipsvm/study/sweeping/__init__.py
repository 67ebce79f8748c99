"""A grid of cases: its settings, its bags, running it, storing it and reporting on it."""

"""Our own exact solvers: branch-and-bound, and enumeration as the plain check on it."""

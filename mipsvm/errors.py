"""The two errors that a user is meant to see. Each message is one line that names the cause."""


class InputError(ValueError):
    """The data or a setting cannot be used."""


class SolverError(RuntimeError):
    """A solver is missing, refused the problem, or gave an answer that fails our checks."""

"""The errors that users see. Each message names the cause and the remedy."""


class CogevalError(Exception):
    """A fault that the user can mend; the command line and R show its message without a traceback."""


class InputError(CogevalError, ValueError):
    """Data, a model or an argument that cannot be used as given."""


class SetupError(CogevalError, RuntimeError):
    """A missing program, package or data file."""

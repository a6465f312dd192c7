"""The errors that users see as one message, with no traceback."""


class InputError(Exception):
    """Bad input. The message names the file, the line where there is one, and the fix."""


class CannotWrite(InputError):
    """The disk is full or read-only, which is no fault of the model."""


class DensityError(InputError):
    """A user's log-density raised or returned NaN. The message gives the parameter values."""


class Interrupted(Exception):
    """A signal stopped the run after a checkpoint. The same call resumes it."""

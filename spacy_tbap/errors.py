"""The error that users can fix. The command line prints it without a traceback."""


class InputError(ValueError):
    """Something is wrong with a file, a setting or a pipeline that the user gave us."""

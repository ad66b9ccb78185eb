"""The one error that commands print without a traceback."""


class UserError(Exception):
    """A mistake in settings or files. The message names the cause and the remedy."""

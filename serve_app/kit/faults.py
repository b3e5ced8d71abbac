"""Reports unexpected exceptions without their text, which may quote a memory or a secret."""

import logging
import traceback

from serve_app.errors import INTERNAL_FAULT, RetentiveError

# Serve routes this logger into each replica's own log file.
logger = logging.getLogger("ray.serve")


def reportable(error: BaseException) -> RetentiveError:
    """Return an error that is safe to show, logging where an unexpected one came from."""
    if isinstance(error, RetentiveError):
        return error
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error("Unexpected %s (message withheld)\n%s", type(error).__qualname__, frames)
    return RetentiveError(INTERNAL_FAULT)

"""Reports unexpected exceptions without their text, which may quote a memory or a secret."""

import logging
import traceback

from serve_app.errors import INTERNAL_FAULT, RetentiveError
from serve_app.kit.logs import Throttle, name_origin
from serve_app.kit.origin import current_origin

# Serve routes this logger's parent into each replica's own log file.
logger = logging.getLogger("ray.serve.retentive")
logger.addFilter(Throttle())
logger.addFilter(name_origin)


def reportable(error: BaseException) -> RetentiveError:
    """Return an error that is safe to show, logging where an unexpected one came from."""
    if not isinstance(error, RetentiveError):
        frames = "".join(traceback.format_tb(error.__traceback__))
        logger.error("Unexpected %s (message withheld)\n%s", type(error).__qualname__, frames)
    elif error.args != (INTERNAL_FAULT,):
        return error
    origin = current_origin.get()
    return RetentiveError(f"{INTERNAL_FAULT} Request id: {origin.request_id}" if origin else INTERNAL_FAULT)

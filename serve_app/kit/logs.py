"""What is done to each of Retentive's log lines: it names its request, and cannot be repeated without bound."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

from serve_app.kit.origin import current_origin

LINES_PER_SECOND = 10


def name_origin(record: logging.LogRecord) -> bool:
    if origin := current_origin.get():
        record.request_id = origin.request_id
        if origin.tenant:
            record.tenant = origin.tenant
    return True


@dataclass(slots=True)
class _Spent:
    second: int = -1
    lines: int = 0
    skipped: int = 0


class Throttle:
    """Each place in the source has an allowance of its own, so that an outage's flood hides no other line."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._spent: dict[tuple[str, int], _Spent] = {}

    def __call__(self, record: logging.LogRecord) -> bool:
        spent, second = self._spent.setdefault((record.pathname, record.lineno), _Spent()), int(self._clock())
        if spent.second != second:
            spent.second, spent.lines = second, 0
        if spent.lines >= LINES_PER_SECOND:
            spent.skipped += 1
            return False
        spent.lines += 1
        if spent.skipped:
            record.skipped, spent.skipped = spent.skipped, 0
        return True

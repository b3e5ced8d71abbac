"""Contenders take turns at an operation, so that a drift in the machine's speed reaches all alike."""

import random
import time
from collections.abc import Callable

from loadtests.benchmark.systems import Contender
from loadtests.benchmark.worker import Timed
from loadtests.timing import Timings

TURN_S, MAX_TURN_CALLS = 0.15, 20
LEAST_CALLS, LONG_CALL_MS = 2, 5000
SETTLING_S = 0.02
"""An encoder's threads spin for a while after its call."""


def take_turns(
    contenders: list[Contender],
    rounds: int,
    call: Callable[[Contender], Timed],
    tidy: Callable[[Contender, list[dict]], object] = lambda contender, answers: None,
) -> dict[str, Timings]:
    """After a call each to warm up. `tidy` gets a turn's answers, and undoes its writes."""
    timings, chance = {each.name: Timings() for each in contenders}, random.Random(0)
    for contender in contenders:
        tidy(contender, [call(contender).answer])
    for _ in range(rounds):
        for contender in chance.sample(contenders, len(contenders)):
            if _has_had_enough(timings[contender.name].client_ms, rounds):
                continue
            time.sleep(SETTLING_S)
            turn, ends_at = [], time.monotonic() + TURN_S
            while not turn or (len(turn) < MAX_TURN_CALLS and time.monotonic() < ends_at):
                turn.append(call(contender))
            tidy(contender, [each.answer for each in turn])
            add_to(timings[contender.name], turn)
    return timings


def add_to(timings: Timings, calls: list[Timed]) -> Timings:
    timings.client_ms += [each.ms for each in calls]
    timings.server_ms += [each.answer["latency_ms"] for each in calls if "latency_ms" in each.answer]
    return timings


def _has_had_enough(times_ms: list[float], rounds: int) -> bool:
    spent_ms = sum(times_ms)
    return spent_ms > rounds * TURN_S * 1000 and (len(times_ms) >= LEAST_CALLS or spent_ms > LONG_CALL_MS)

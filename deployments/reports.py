"""Gathers the replicas' metrics. Serve knows which replicas there are, also while Postgres is down."""

import asyncio
from collections.abc import Awaitable, Iterable

from ray import serve

from deployments.handles import Handle
from serve_app.kit.faults import logger
from serve_app.monitoring.metrics import Report

PATIENCE_S = 4.0
"""More than Metadata gives Postgres, and less than Prometheus gives a scrape."""


def replica_name() -> str:
    """As in the replica's log lines."""
    return serve.get_replica_context().replica_id.unique_id


async def gather_reports(handles: Iterable[Handle]) -> list[Report]:
    reports: list[Report] = []
    deadline = asyncio.get_running_loop().time() + PATIENCE_S

    async def patiently(handle: Handle, work: Awaitable[None]) -> None:
        try:
            async with asyncio.timeout_at(deadline):
                await work
        except Exception as error:
            logger.warning("A replica of %s gave no metrics: %s", handle.deployment_name, type(error).__name__)

    async def keep(report: Awaitable[Report]) -> None:
        reports.append(await report)

    async def ask_all(handle: Handle) -> None:
        # The public `results_async` gives all or nothing in its time, so one frozen replica would hide the others.
        calls = await handle.broadcast("report_metrics")._fetch_replica_results_async()
        await asyncio.gather(*(patiently(handle, keep(call.get_async())) for call in calls))

    await asyncio.gather(*(patiently(handle, ask_all(handle)) for handle in handles))
    return reports

from typing import Any

from deployments.reports import replica_name
from serve_app.metadata.service import MetadataService
from serve_app.monitoring.metrics import Report
from serve_app.settings import load_settings


class Metadata(MetadataService):
    async def __init__(self, config_args: dict[str, Any]) -> None:  # type: ignore[misc]
        super().__init__(load_settings(config_args))
        await self.start()

    async def report_metrics(self) -> Report:
        return await self.watch.report(replica_name())

    async def check_health(self) -> None:
        await self.keep_postgres_up()

    async def __del__(self) -> None:
        await self.stop()

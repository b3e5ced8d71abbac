from os import PathLike
from pathlib import Path
from typing import Self

from fastapi import APIRouter

from serve_app.plugins.registry import Plugins


class Server:
    """`retentive up`, with routes of your own. Other settings come from the environment."""

    def __init__(
        self,
        *,
        port: int = 8420,
        host: str = "127.0.0.1",
        workspace_path: str | PathLike[str] | None = None,
        auth_token: str | None = None,
    ) -> None:
        """`workspace_path` is the data folder. `auth_token` becomes the key of the tenant `default`."""
        self._host, self._port = host, port
        self._data_dir = Path(workspace_path) if workspace_path else None
        self._auth_token = auth_token
        self._plugins = Plugins()

    def register_router(self, prefix: str, router: APIRouter | str) -> Self:
        """A router is copied to each replica. One that is named as `module:name` is imported there instead."""
        self._plugins.routers.append((prefix, router))
        return self

    def allow_public(self, path: str) -> Self:
        """This full path, and all below it, then need no key."""
        self._plugins.public_paths.append(path)
        return self

    def start(self) -> None:
        """Runs until Ctrl-C or SIGTERM."""
        # Imported here, so that a replica that imports a plug-in does not load the launcher.
        from serve_app.cli.options import settings_for
        from serve_app.cli.up import run_server

        run_server(settings_for(self._data_dir), self._host, self._port, self._plugins, self._auth_token)

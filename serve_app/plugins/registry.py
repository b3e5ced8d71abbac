"""The plug-in routers of a server, and their public paths."""

import io
import pickle
import pkgutil
import threading
from dataclasses import dataclass, field
from typing import Any

import cloudpickle
from fastapi import APIRouter

from serve_app.errors import SetupError
from serve_app.settings import Settings

_LOCKS: dict[type, object] = {type(make()): make for make in (threading.Lock, threading.RLock)}


@dataclass
class Plugins:
    routers: list[tuple[str, APIRouter | str]] = field(default_factory=list)
    """A string is `module:name`, which each replica imports."""
    public_paths: list[str] = field(default_factory=list)

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        try:
            _Pickler(buffer).dump(self)
        except (TypeError, pickle.PicklingError) as error:
            raise SetupError(
                f"A router cannot be copied to the replicas: {error}. Put it in a module, and register 'module:name'."
            ) from None
        return buffer.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: object) -> Any:
        # FastAPI's routers hold locks. Each replica gets its own.
        return (_LOCKS[type(value)], ()) if type(value) in _LOCKS else super().reducer_override(value)


def plugins_of(settings: Settings, embedded: Plugins | None = None) -> Plugins:
    """The settings' own, then an embedding program's, with each path in one spelling."""
    embedded = embedded or Plugins()
    routers = [(_path(prefix), router) for prefix, router in [*settings.routers.items(), *embedded.routers]]
    return Plugins(routers, list(map(_path, [*settings.public_paths, *embedded.public_paths])))


def imported(router: APIRouter | str) -> APIRouter:
    try:
        found = pkgutil.resolve_name(router) if isinstance(router, str) else router
    except (ImportError, AttributeError, ValueError) as error:
        raise SetupError(f"The router {router!r} cannot be imported: {error}.") from None
    if not isinstance(found, APIRouter):
        raise SetupError(f"{router!r} is not a FastAPI APIRouter.")
    return found


def _path(given: str) -> str:
    """With a slash at the start and none at the end; the root is empty."""
    return "".join(f"/{segment}" for segment in given.strip().split("/") if segment)

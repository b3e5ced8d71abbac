"""Loops that Numba compiles. On a few hundred values, one such call costs what two NumPy calls do."""

import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import config, njit, types
from numba.core.caching import InTreeCacheLocator

from serve_app.kit.compile_cache import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])


class SharedCache(InTreeCacheLocator):  # type: ignore[misc]
    """Numba's own cache would miss a change to a constant in another file."""

    def get_cache_path(self) -> str:
        return str(cache_folder())


config.CACHE_LOCATOR_CLASSES = f"{__name__}.SharedCache"


def reads(scalar: str, dimensions: int = 1) -> Any:
    return types.Array(getattr(types, scalar), dimensions, "C", readonly=True)


def writes(scalar: str, dimensions: int = 1) -> Any:
    return types.Array(getattr(types, scalar), dimensions, "C")


def compiled(*parameters: Any, nogil: bool = False) -> Callable[[Function], Function]:
    """Compile on import, for these types alone, so that no request ever waits for the compiler."""
    signature = tuple(getattr(types, kind) if isinstance(kind, str) else kind for kind in parameters)
    options = {
        "cache": os.access(cache_folder(), os.W_OK),
        "nogil": nogil,
        "error_model": "numpy",
        "fastmath": {"reassoc", "contract"},
    }
    return cast(Callable[[Function], Function], njit(signature, **options))

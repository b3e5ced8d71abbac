"""Loops that Numba compiles. On a few hundred values, one such call costs what two NumPy calls do."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit, types

Function = TypeVar("Function", bound=Callable[..., Any])


def reads(scalar: str, dimensions: int = 1) -> Any:
    return types.Array(getattr(types, scalar), dimensions, "C", readonly=True)


def writes(scalar: str) -> Any:
    return types.Array(getattr(types, scalar), 1, "C")


def compiled(*parameters: Any, nogil: bool = False) -> Callable[[Function], Function]:
    """Compile on import, for these types alone, so that no request ever waits for the compiler."""
    signature = tuple(getattr(types, kind) if isinstance(kind, str) else kind for kind in parameters)
    options = {"cache": True, "nogil": nogil, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    return cast(Callable[[Function], Function], njit(signature, **options))

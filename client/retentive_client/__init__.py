"""The Python client of Retentive."""

from retentive_client.client import Client
from retentive_client.errors import ApiError, RetentiveError, Unreachable
from retentive_client.models import (
    CodeIndex,
    CodeResult,
    Forgotten,
    Indexed,
    Ingested,
    Memory,
    NewMemory,
    QueryResult,
    SkippedFile,
)

__version__ = "0.5.0"
__all__ = [
    "ApiError",
    "Client",
    "CodeIndex",
    "CodeResult",
    "Forgotten",
    "Indexed",
    "Ingested",
    "Memory",
    "NewMemory",
    "QueryResult",
    "RetentiveError",
    "SkippedFile",
    "Unreachable",
]

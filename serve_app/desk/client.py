"""Runs a function in Metadata, inside one transaction. The call and its result pass through Ray sealed."""

import asyncio
import pickle
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import exc
from sqlmodel import Session

from serve_app.crypto.sealing import Sealer
from serve_app.desk.interface import Metadata
from serve_app.desk.transaction import Transaction
from serve_app.desk.view import MAX_AGE_S, ClusterView
from serve_app.errors import RetentiveError, Unavailable
from serve_app.kit.faults import reportable
from serve_app.kit.origin import Origin, current_origin
from serve_app.records.callers import Caller
from serve_app.storage.store import Store

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Desk:
    """The ingress's end."""

    def __init__(
        self, metadata: Metadata, transit: Sealer, view: ClusterView, count_replicas: Callable[[], int]
    ) -> None:
        self._metadata = metadata
        self._transit = transit
        self._view = view
        self._count_replicas = count_replicas

    async def run(
        self,
        caller: Caller,
        operation: Callable[Concatenate[Transaction, Arguments], Result],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        """Returns once no replica can be acting on keys or projects that the operation has changed."""
        origin = (own := current_origin.get()) and Origin(own.request_id, own.tenant)
        sealed = self._transit.seal(pickle.dumps((origin, caller, operation, arguments, keywords)), "operation")
        result: Result
        result, outdates_caches = pickle.loads(self._transit.open(await self._metadata.transact(sealed), "result"))
        if outdates_caches:
            self._view.outdate()
            if self._count_replicas() > 1:
                await asyncio.sleep(MAX_AGE_S)
        return result


def transact(store: Store, sealed: bytes) -> bytes:
    """Metadata's end. Only a holder of the root key can have sealed what is unpickled here."""
    origin, caller, operation, arguments, keywords = pickle.loads(store.vault.transit.open(sealed, "operation"))
    current_origin.set(origin)
    try:
        with Session(store.engine, expire_on_commit=False) as session, session.begin():
            transaction = Transaction(session, store.vault, caller)
            result = operation(transaction, *arguments, **keywords)
        return store.vault.transit.seal(pickle.dumps((result, transaction.outdates_caches)), "result")
    except (exc.OperationalError, exc.TimeoutError):
        safe: RetentiveError = Unavailable("The database is not available; try again shortly.")
    except Exception as error:
        safe = reportable(error)
    # Outside the handler, so that Ray finds no cause to log.
    raise safe

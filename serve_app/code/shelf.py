"""The repositories that a shard has in memory. They have a budget of their own, so code evicts no memories."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from serve_app.code.corpus import Corpus
from serve_app.code.envelope import CodeEnvelope
from serve_app.code.files import CodeFile
from serve_app.code.repository import CodeChange
from serve_app.code.segments import Arrival, Segment, revised
from serve_app.errors import TryAgain
from serve_app.kit.arrays import Packed
from serve_app.leases import LeaseKeeper
from serve_app.messages.code import RepoRef
from serve_app.records.memory import Scope


class Repo:
    """A cache of one version of a repository's rows."""

    envelope: CodeEnvelope

    def __init__(self, ref: RepoRef, epoch: int) -> None:
        self.ref = ref
        self.epoch = epoch
        self.version = 0
        self.files: dict[str, CodeFile] = {}
        self.unencoded: OrderedDict[str, CodeFile] = OrderedDict()
        """The files that lack some vector: source first, and of that the latest, as being worked on."""
        self.lock = asyncio.Lock()
        """Held to load or change it. A search needs none."""
        self.writes = 0
        """How many are under way, with those that do not need the lock yet."""
        self.loaded = False
        self.discarded = False
        self.users = 0
        self.ram_bytes = 0
        self._segments: list[Segment] = []
        self._corpus: Corpus | None = None

    def corpus(self) -> Corpus:
        self._corpus = self._corpus or Corpus(self._segments)
        return self._corpus

    def give_vector(self, chunks: list[tuple[CodeFile, int]], vector: Packed) -> None:
        for file, row in chunks:
            file.vectors[row], file.lacks_vector[row] = vector, False
            if self.unencoded.get(file.path) is file and not file.lacks_vector.any():
                del self.unencoded[file.path]

    def change(self) -> CodeChange:
        return CodeChange(self.ref.scope.partition, self.epoch, self.envelope.bank_id, self.envelope.wrapped_key)

    async def revise(self, removed: list[CodeFile], arrivals: Sequence[Arrival]) -> None:
        # NumPy sorts without the GIL.
        self._segments = await asyncio.to_thread(revised, self._segments, {file.path for file in removed}, arrivals)
        self._corpus = None
        for file in removed:
            del self.files[file.path]
            self.unencoded.pop(file.path, None)
            self.ram_bytes -= file.ram_bytes
        for file, _ in arrivals:
            self.files[file.path] = file
            if file.lacks_vector.any():
                self.unencoded[file.path] = file
                self.unencoded.move_to_end(file.path, last=not file.is_source)
            self.ram_bytes += file.ram_bytes


class Shelf:
    def __init__(self, budget_bytes: int, leases: LeaseKeeper) -> None:
        self.budget_bytes = budget_bytes
        self._leases = leases
        self._repos: OrderedDict[RepoRef, Repo] = OrderedDict()

    @property
    def ram_bytes(self) -> int:
        return sum(repo.ram_bytes for repo in self._repos.values())

    @contextmanager
    def using(self, ref: RepoRef) -> Iterator[Repo]:
        """Safe from eviction meanwhile. It is here before it is loaded, so that an erasure reaches a load too."""
        epoch = self._leases.epoch_of(ref.scope.partition)
        if (repo := self._repos.get(ref)) and repo.epoch != epoch:
            self.discard(repo)
        repo = self._repos[ref] = self._repos.get(ref) or Repo(ref, epoch)
        self._repos.move_to_end(ref)
        repo.users += 1
        try:
            yield repo
        finally:
            self.make_room()
            repo.users -= 1
            if not repo.users and not repo.files:
                self.discard(repo)

    def confirm(self, repo: Repo) -> None:
        """Raise unless it is still the truth."""
        if repo.discarded or self._leases.epoch_of(repo.ref.scope.partition) != repo.epoch:
            raise TryAgain("The code index is being reloaded; try again shortly.")

    def make_room(self) -> None:
        """Drop idle repositories, least recently used first."""
        excess = self.ram_bytes - self.budget_bytes
        for repo in list(self._repos.values()) if excess > 0 else ():
            if excess > 0 and not repo.users:
                excess -= repo.ram_bytes
                self.discard(repo)

    def discard(self, repo: Repo) -> None:
        if not repo.discarded:
            repo.discarded = True
            del self._repos[repo.ref]

    def scopes(self) -> set[Scope]:
        return {ref.scope for ref in self._repos}

    def forget(self, scopes: set[Scope]) -> None:
        self._discard_if(lambda repo: repo.ref.scope in scopes)

    def discard_unleased(self) -> None:
        self._discard_if(lambda repo: self._leases.epochs.get(repo.ref.scope.partition) != repo.epoch)

    def _discard_if(self, unwanted: Callable[[Repo], bool]) -> None:
        for repo in list(filter(unwanted, self._repos.values())):
            self.discard(repo)

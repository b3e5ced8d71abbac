"""Postgres with pgvector, after its README: binary COPY, then HNSW by inner product, and iterative scans."""

import os
import shutil
import subprocess
import tempfile
from itertools import islice
from pathlib import Path

import psycopg
from pgvector.psycopg import register_vector

from loadtests.benchmark.bank import Bank
from loadtests.benchmark.peers.vector_store import SERVERS, VectorStore
from loadtests.benchmark.rows import PAGE_SIZE, TOP_K, Narrowing, Row
from serve_app.kit.arrays import Floats

OPTIONS = (
    "-c listen_addresses= -c shared_buffers=4GB -c maintenance_work_mem=3GB -c max_wal_size=4GB -c jit=off "
    f"-c random_page_cost=1.1 -c max_parallel_maintenance_workers={min(os.cpu_count(), 8) - 1} "
    "-c hnsw.iterative_scan=relaxed_order"
)
_COLUMNS = "id, number, team, rank, text"
_COPY = "COPY memories FROM STDIN WITH (FORMAT BINARY)"


class Postgres(VectorStore):
    def __init__(self, _folder: Path) -> None:
        super().__init__()
        # Postgres refuses root, and no other user can reach into the benchmark's folder.
        self._user = "nobody" if os.geteuid() == 0 else None
        self._folder = tempfile.mkdtemp(prefix="pgvector-")
        self.store = Path(self._folder, "data")
        shutil.chown(self._folder, self._user or os.geteuid())
        self._run("initdb", "--username=peer", "--auth=trust", "--encoding=UTF8", "--no-locale")
        self.start()

    def start(self) -> None:
        self._run("pg_ctl", "start", f"--log={self._folder}/log", "-o", f"-k {self._folder} {OPTIONS}")
        self._db = psycopg.connect(host=self._folder, user="peer", dbname="postgres", autocommit=True)
        self._db.execute("CREATE EXTENSION IF NOT EXISTS vector")
        register_vector(self._db)

    def stop(self) -> None:
        self._db.close()
        self._run("pg_ctl", "stop", "--timeout=600")

    def build(self, bank: Bank) -> None:
        self._db.execute("DROP TABLE IF EXISTS memories")
        columns = "id bigint PRIMARY KEY, number int, team int, rank int, text text"
        self._db.execute(f"CREATE TABLE memories ({columns}, embedding vector({bank.dimension}))")
        for part in bank.parts():
            self.insert(part.rows, part.vectors)
        for index in ("USING hnsw (embedding vector_ip_ops)", "(team)", "(rank)"):
            self._db.execute(f"CREATE INDEX ON memories {index}")
        self._db.execute("VACUUM ANALYZE memories")
        self._db.execute("CHECKPOINT")

    def chill(self) -> None:
        self.stop()
        self.start()

    wake = VectorStore.query

    def warm(self) -> None:
        self._db.execute("CREATE EXTENSION IF NOT EXISTS pg_prewarm")
        self._db.execute("SELECT pg_prewarm(oid) FROM pg_class WHERE relname LIKE 'memories%'")

    def search(self, vector: Floats, narrowing: Narrowing) -> list[int]:
        statement = f"SELECT {_COLUMNS} FROM memories {_where(narrowing)} ORDER BY embedding <#> %b LIMIT {TOP_K}"
        return [row[1] for row in self._db.execute(statement, [vector])]

    def page(self, narrowing: Narrowing) -> dict:
        statement = f"SELECT {_COLUMNS} FROM memories {_where(narrowing)} ORDER BY id DESC LIMIT {PAGE_SIZE}"
        return {"found": [row[1] for row in self._db.execute(statement)]}

    def insert(self, rows: list[Row], vectors: Floats) -> list[int]:
        ids = list(islice(self.ids, len(rows)))
        values = [
            (row_id, *row.metadata.values(), row.text, vector)
            for row_id, row, vector in zip(ids, rows, vectors, strict=True)
        ]
        if len(values) == 1:
            self._db.execute("INSERT INTO memories VALUES (%s, %s, %s, %s, %s, %b)", values[0])
            return ids
        with self._db.cursor().copy(_COPY) as copy:
            copy.set_types(["int8", "int4", "int4", "int4", "text", "vector"])
            for each in values:
                copy.write_row(each)
        return ids

    def replace(self, row_id: int, row: Row, vector: Floats) -> None:
        self._db.execute("UPDATE memories SET text = %s, embedding = %b WHERE id = %s", [row.text, vector, row_id])

    def remove(self, ids: list[int]) -> None:
        self._db.execute("DELETE FROM memories WHERE id = ANY(%s)", [ids])

    def erase(self) -> None:
        # As for one user of many. Dropping the table would be another job.
        self._db.execute("DELETE FROM memories")

    def export(self) -> None:
        statement = f"COPY (SELECT row_to_json(each) FROM (SELECT {_COLUMNS} FROM memories) each) TO STDOUT"
        with self._db.cursor().copy(statement) as copy:
            for _ in copy:
                pass

    def close(self) -> None:
        self._run("pg_ctl", "stop", "--mode=immediate")
        shutil.rmtree(self._folder)

    def _run(self, program: str, *arguments: str) -> None:
        command = [(SERVERS / program).resolve(), "-D", self.store, *arguments]
        subprocess.run(command, user=self._user, cwd="/", stdout=subprocess.DEVNULL, check=True)


def _where(narrowing: Narrowing) -> str:
    if narrowing.team is not None:
        return f"WHERE team = {narrowing.team}"
    return "" if narrowing.least_rank is None else f"WHERE rank >= {narrowing.least_rank}"

import asyncio
import json
import os
import pty
import subprocess
from typing import Any

from typer.testing import CliRunner

from loadtests.server import RETENTIVE, free_port
from serve_app.cli.main import app
from serve_app.errors import RetentiveError
from tests.support.cluster import Api, Cluster

NOISY = "Bees \x1b]0;title\x07\x1b[2J\x9b1m\x7f\u202e swarm\rin Kraków 👩‍🌾\nin May"


class Shell:
    def __init__(self, url: str, key: str) -> None:
        self.environment = {"RETENTIVE_URL": url, "RETENTIVE_API_KEY": key}

    async def run(self, *arguments: str, stdin: str | bytes | None = None) -> tuple[int, str]:
        """In this process. A refusal's text is returned in place of the output."""
        result = await asyncio.to_thread(CliRunner().invoke, app, arguments, stdin, self.environment)
        refusal = result.exception
        return result.exit_code, refusal.detail if isinstance(refusal, RetentiveError) else result.stdout

    async def json(self, *arguments: str) -> Any:
        status, output = await self.run(*arguments, "--json")
        assert (status, output[:-1].isascii(), output[:-1].isprintable()) == (0, True, True), output
        return json.loads(output)

    async def at_a_terminal(self, *arguments: str, typed: bytes = b"") -> subprocess.CompletedProcess[str]:
        keyboard, terminal = pty.openpty()
        os.write(keyboard, typed)
        options = {"env": os.environ | self.environment, "stdin": terminal, "capture_output": True, "text": True}
        done = await asyncio.to_thread(subprocess.run, [*RETENTIVE, *arguments], **options)
        os.close(keyboard), os.close(terminal)
        return done


async def test_memories_are_added_found_and_forgotten_and_never_steer_the_terminal(api: Api, cluster: Cluster) -> None:
    shell = Shell(await cluster.serve(api), api.key)
    _, bees = await shell.run("add", "-", "-u", "ana", "--metadata", '{"hives": 3}', stdin=NOISY + "\n")
    tea = await shell.json("add", "I drink tea", "-u", "bob", "--kind", "fact", "--agent", "bot")
    await shell.run("add", "Elsewhere", "-u", "bob", "--project", "p\x1b[2J")

    [found] = (await shell.json("search", "insects", "--filters", '{"hives": 3}'))["results"]
    assert (found["id"], found["memory"]) == (bees.strip(), NOISY)
    lines = (await shell.run("search", "bees", "--explain"))[1].split("\n")
    assert lines[0].endswith(r"Bees \x1b]0;title\x07\x1b[2J\x9b1m\x7f\u202e swarm\rin Kraków " + "👩‍🌾")
    assert (lines[1], lines[2].split()[:2]) == ("      in May", [found["id"], "ana"])
    assert any(line.endswith(" meaning") for line in lines)
    assert await shell.run("search", "tea", "-u", "nobody") == (0, "No memories were found.\n")
    assert r"Project  default_org/p\x1b[2J: 1 memory" in (await shell.run("status"))[1]

    assert await shell.run("forget", tea["id"]) == (0, "Forgot 1 memory.\n")
    declined = await shell.at_a_terminal("forget", "-u", "ana", typed=b"n\n")
    assert (declined.returncode, "of ana in every project?" in declined.stderr) == (1, True)
    assert (await shell.json("forget", "-u", "ana", "--yes"))["deleted_count"] == 1
    status = await shell.json("status")
    assert (status["status"], status["tenant"], len(status["shards"])) == ("ok", "acme", 2)
    assert [project["memories"] for project in status["projects"]] == [0, 1]
    await cluster.stop_shards()
    code, output = await shell.run("status")
    assert (code, "256 of 256 partitions have no shard" in output) == (1, True)


async def test_each_slip_is_named_and_erases_nothing(api: Api, cluster: Cluster) -> None:
    shell, viewer = Shell(await cluster.serve(api), api.key), await api.new_key(role="VIEWER")
    await api.ingest("kept")
    for arguments, cause in {
        ("add", "x"): "`user_id` is required",
        ("add", "x", "-u", "ana", "--metadata", "[1]"): "--metadata must be a JSON object",
        ("add", "caf\udce9", "-u", "ana"): "not valid UTF-8",
        ("add", "-", "-u", "ana"): "stdin is not UTF-8",
        ("add", "x", "-u", "ana", "--key", viewer.key): "may only read",
        ("forget",): "Give a memory's id",
        ("forget", "-u", "ana"): "Add --yes",
        ("forget", "", "-u", "ana", "--yes"): "`memory_id` must not be blank",
        ("forget", "-u", "ana", "--project", "", "--yes"): "`project_id` must not be blank",
        ("status", "--key", "wrong"): "unknown or has been revoked",
        ("add", "x", "-u", "ana", "--key", f'"Bearer {viewer.key}"\r'): "may only read",
        ("export", "no/such.json"): "There is no folder no.",
        ("status", "--key", ""): "Set RETENTIVE_API_KEY",
        ("status", "--url", "http://127.0.0.1:port"): "address is not valid",
        ("status", "--url", f"http://127.0.0.1:{free_port()}"): "Is it running",
    }.items():
        code, output = await shell.run(*arguments, stdin=b"\xff")
        assert (code, cause in output) == (1, True), output
    quoted = await shell.at_a_terminal("forget", "mem_\x1b[2J")

    assert quoted.stderr.endswith("There is no memory with the `memory_id` mem_\\x1b[2J.\n")
    assert await api.texts() == ["kept"]

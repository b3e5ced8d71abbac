"""Hosts on one bridge, each in a network namespace. The clients are on the bridge itself, and are never cut off."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from loadtests.rig.sandbox import run

_SUBNET = "10.77.0"


@dataclass(frozen=True)
class Host:
    name: str
    address: str

    def command(self, *words: object) -> list[str]:
        return ["ip", "netns", "exec", self.name, *map(str, words)]


class Network:
    def __init__(self) -> None:
        self.hosts: list[Host] = []
        run("ip", "link", "add", "name", "switch", "type", "bridge")
        _bring_up([], "switch", f"{_SUBNET}.1")

    def add_host(self, name: str) -> Host:
        host = Host(name, f"{_SUBNET}.{len(self.hosts) + 2}")
        run("ip", "netns", "add", name)
        run("ip", "link", "add", "name", name, "type", "veth", "peer", "name", "eth0", "netns", name)
        run("ip", "link", "set", "dev", name, "master", "switch", "up")
        _bring_up(host.command(), "eth0", host.address)
        self.hosts.append(host)
        return host


@contextmanager
def cut(host: Host, others: Iterable[Host]) -> Iterator[None]:
    """Packets vanish on arrival, so that neither sender is told."""
    others = [other for other in others if other != host]
    deaf_to = {host: others} | {other: [host] for other in others}
    for listener, senders in deaf_to.items():
        rule = f"ip saddr {{ {', '.join(sender.address for sender in senders)} }} drop"
        table = f"table ip cut {{\nchain input {{\ntype filter hook input priority 0\n{rule}\n}}\n}}\n"
        run(*listener.command("nft", "-f", "-"), input=table, text=True)
    try:
        yield
    finally:
        for listener in deaf_to:
            run(*listener.command("nft", "delete", "table", "ip", "cut"))


def _bring_up(within: list[str], device: str, address: str) -> None:
    run(*within, "ip", "address", "add", f"{address}/24", "dev", device)
    for each in ("lo", device):
        run(*within, "ip", "link", "set", "dev", each, "up")

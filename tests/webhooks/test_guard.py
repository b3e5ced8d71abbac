"""The guard's verdicts alone: no socket is connected here."""

import socket
from ipaddress import ip_network

import pytest

from serve_app.settings import Settings
from serve_app.webhooks.guard import AddressGuard

INSIDE = """127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 255.255.255.255 :: ::1
fe80::1%lo fc00::1 fec0::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1::1 2130706433 127.1"""


@pytest.mark.parametrize("host", INSIDE.split())
def test_no_socket_is_made_for_an_inside_address(host: str) -> None:
    with pytest.raises(PermissionError):
        AddressGuard([], secure=True).socket_for((socket.AF_INET, socket.SOCK_STREAM, 0, "", (host, 443)))


def test_public_addresses_need_https_and_the_operators_networks_do_not(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("RETENTIVE_WEBHOOK_ALLOWED_NETWORKS", "10.0.0.0/8, ::1")
    networks = Settings().webhook_allowed_networks
    hosts = ["11.0.0.1", "2600::1", "10.0.0.1", "::ffff:10.0.0.1", "192.168.0.1"]

    assert networks == (ip_network("10.0.0.0/8"), ip_network("::1"))
    assert list(map(AddressGuard(networks, secure=True).permits, hosts)) == [True, True, True, True, False]
    assert list(map(AddressGuard(networks, secure=False).permits, hosts)) == [False, False, True, True, False]

"""Keeps webhooks away from the networks that only this server can reach."""

import socket
from collections.abc import Sequence
from ipaddress import IPv4Network, IPv6Address, IPv6Network, ip_address
from typing import Any

from yarl import URL

from serve_app.errors import InvalidRequest

SETTING = "RETENTIVE_WEBHOOK_ALLOWED_NETWORKS"


class AddressGuard:
    """HTTPS may go to any public address. The operator's networks may also be reached, by plain HTTP too."""

    def __init__(self, allowed_networks: Sequence[IPv4Network | IPv6Network], secure: bool) -> None:
        self._allowed_networks = allowed_networks
        self._secure = secure

    def permits(self, host: str) -> bool:
        """Raises `ValueError` if `host` is not an address."""
        address = ip_address(host)
        if isinstance(address, IPv6Address):
            address = address.ipv4_mapped or address
        if any(address in network for network in self._allowed_networks):
            return True
        tunnelled = isinstance(address, IPv6Address) and (address.sixtofour or address.teredo or address.is_site_local)
        return self._secure and address.is_global and not (address.is_multicast or address.is_reserved or tunnelled)

    def socket_for(self, target: tuple[Any, ...]) -> socket.socket:
        """Called with the very address that is about to be dialled, so a name that changes its answer gains nothing."""
        family, kind, protocol, _, (host, *_) = target
        try:
            permitted = self.permits(host)
        except ValueError:
            permitted = False
        if not permitted:
            raise PermissionError(f"The receiver's address is outside {SETTING}.")
        return socket.socket(family, kind, protocol)


def checked_url(text: str, allowed_networks: Sequence[IPv4Network | IPv6Network]) -> str:
    """Refuses at once what is sure to be refused when it is dialled."""
    try:
        url = URL(text.strip())
        host = url.host
    except ValueError:
        host = None
    if not host or url.scheme not in (("https", "http") if allowed_networks else ("https",)):
        raise InvalidRequest("`url` must be an HTTPS address such as https://example.com/hook.")
    is_local_name = f".{host.rstrip('.')}".endswith(".localhost")
    try:
        permitted = AddressGuard(allowed_networks, url.scheme == "https").permits(
            "127.0.0.1" if is_local_name else host
        )
    except ValueError:
        permitted = True
    if not permitted:
        raise InvalidRequest(f"`url` must be HTTPS to a public address, unless the operator lists it in {SETTING}.")
    return text.strip()

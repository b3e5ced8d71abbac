"""One name for all the spellings of a git remote, without its credentials."""

import hashlib
import re

_URL = re.compile(
    r"[a-z][a-z0-9+.-]*://(?:[^/?#]*@)?(?P<host>[\w.-]+|\[[0-9a-f:]+\])(?::\d*)?(?P<path>/[^?#@]*)([?#].*)?"
)
_SCP = re.compile(r"(?:[^/]*@)?(?P<host>[\w.-]{2,}):(?!//)(?P<path>[^?#@:]+)")
# Where a forge's ssh and https addresses differ by more than their form.
_ALIASES = [
    (r"^(?:www|ssh|altssh)\.", ""),
    (r"^dev\.azure\.com/v3/", "dev.azure.com/"),
    (r"/_git/", "/"),
    (r"^([^/]+)/scm/(?=[^/]+/)", r"\1/"),
]


def remote_name(url: str) -> str:
    """Such as `github.com/acme/shop`. An address of any other form is hashed, since it may hold a password anywhere."""
    address = _URL.fullmatch(url.lower()) or _SCP.fullmatch(url.lower())
    if not address:
        return f"remote-{short_hash(url)}"
    name = f"{address['host']}/{address['path'].strip('/').removesuffix('.git')}"
    for pattern, replacement in _ALIASES:
        name = re.sub(pattern, replacement, name)
    return name


def short_hash(*parts: object) -> str:
    return hashlib.sha256(ascii(list(map(str, parts))).encode()).hexdigest()[:10]

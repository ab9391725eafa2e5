"""Who may call."""

import hmac
import ipaddress
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import urlsplit

from barcast.errors import Code, Refusal


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@lru_cache(maxsize=16)
def _names_loopback(host_header: bytes) -> bool:
    try:
        return is_loopback(urlsplit("//" + host_header.decode("latin-1")).hostname or "")
    except ValueError:
        return False


class Access:
    def __init__(self, api_key: str | None) -> None:
        self._key = api_key.encode() if api_key else None
        self.needs_key = self._key is not None

    def check_key(self, sent: bytes) -> None:
        if self._key is not None and not hmac.compare_digest(sent, self._key):
            raise Refusal(Code.UNAUTHORIZED, "Send the gateway's API key in the X-API-Key header.")

    def check_site(self, headers: Mapping[bytes, bytes]) -> None:
        """Any web page can make a browser post a form to this machine, or rebind its own name to it."""
        host, origin = headers.get(b"host"), headers.get(b"origin")
        if origin is not None and origin.partition(b"://")[2] != host:
            raise Refusal(Code.FOREIGN_ORIGIN, "Requests from another site's web page are refused.")
        if self._key is None and host is not None and not _names_loopback(host):
            raise Refusal(
                Code.FOREIGN_ORIGIN, "Without an API key, the gateway answers only as 127.0.0.1 or localhost."
            )

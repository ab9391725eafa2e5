"""Who may call."""

import hmac
import ipaddress
import logging
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit

from barcast.api import logs
from barcast.errors import BarcastError, Code, Refusal

log = logging.getLogger(__name__)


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


def check_spelling(key: str, place: str) -> None:
    if not all("!" <= character <= "~" for character in key):
        raise BarcastError(f"{place} travels in a header, so it must be ASCII with no spaces.")


def read_keys(path: Path) -> list[str]:
    """One a line. Blank lines, and those that start with #, are skipped."""
    try:
        lines = [line.strip() for line in path.read_text("utf-8-sig", errors="replace").splitlines()]
    except OSError as error:
        raise BarcastError(f"{path} cannot be read: {error.strerror}.") from None
    keys = {number: line for number, line in enumerate(lines, 1) if line and line[0] != "#"}
    for number, key in keys.items():
        check_spelling(key, f"The key on line {number} of {path}")
    if not keys:
        raise BarcastError(f"{path} holds no key. Write one a line.")
    return list(keys.values())


class Access:
    def __init__(self, api_key: str | None, key_file: Path | None) -> None:
        self._fixed, self._file = [api_key] if api_key else [], key_file
        self.needs_key = bool(api_key or key_file)
        self._fault = ""
        self._accept(read_keys(key_file) if key_file else [])

    def reread(self) -> None:
        """A file that is missing, empty or holds a bad key leaves the keys as they were."""
        if self._file is None:
            return
        try:
            keys = read_keys(self._file)
        except BarcastError as error:
            if self._fault != str(error):
                log.error("%s The keys stay as they were.", error)
            self._fault = str(error)
            return
        before, self._fault = self._keys, ""
        self._accept(keys)
        if self._keys != before:
            log.info("The keys have changed", extra={"keys": len(self._keys)})

    def _accept(self, keys: list[str]) -> None:
        logs.never_show(self._fixed + keys)
        self._keys = [key.encode() for key in self._fixed + keys]

    def check_key(self, sent: bytes) -> None:
        if self.needs_key and not any(hmac.compare_digest(sent, key) for key in self._keys):
            raise Refusal(Code.UNAUTHORIZED, "Send the gateway's API key in the X-API-Key header.")

    def check_site(self, headers: Mapping[bytes, bytes]) -> None:
        """Any web page can make a browser post a form to this machine, or rebind its own name to it."""
        host, origin = headers.get(b"host"), headers.get(b"origin")
        if origin is not None and origin.partition(b"://")[2] != host:
            raise Refusal(Code.FOREIGN_ORIGIN, "Requests from another site's web page are refused.")
        if not self.needs_key and host is not None and not _names_loopback(host):
            raise Refusal(
                Code.FOREIGN_ORIGIN, "Without an API key, the gateway answers only as 127.0.0.1 or localhost."
            )

"""How a gateway is set up, and the ports that it claims."""

import os
import socket
from dataclasses import dataclass, field
from pathlib import Path

from barcast.api.access import is_loopback
from barcast.errors import BarcastError

KEY_VARIABLE = "BARCAST_API_KEY"


@dataclass(frozen=True)
class Settings:
    """`barcast serve --help` describes each."""

    repo: Path
    host: str
    http_port: int
    grpc_port: int
    workers: int
    triton: str | None
    device: str
    deadline_ms: int
    max_queue: int
    aliases: dict[str, str]
    api_key: str | None = field(repr=False)

    def __post_init__(self) -> None:
        if self.triton and self.device != "cpu":
            raise BarcastError("--triton and --device cuda each say where the models run. Give one of them.")
        if not self.api_key and not is_loopback(self.host):
            raise BarcastError(
                f"Other machines can reach the host {self.host!r}, so it needs a key. "
                f"Set {KEY_VARIABLE} to a long random string, and send it as X-API-Key."
            )
        if self.api_key and not all("!" <= character <= "~" for character in self.api_key):
            raise BarcastError(f"{KEY_VARIABLE} travels in a header, so it must be ASCII with no spaces.")

    def address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"

    def listen(self, port: int, option: str) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            listener = socket.create_server((self.host, port), family=family, backlog=2048)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
            raise BarcastError(f"Cannot listen on {self.address(port)}: {cause}. See {option}.") from None
        # Connections inherit it. Without it, a reply's body can wait 40 ms for the ACK of its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener

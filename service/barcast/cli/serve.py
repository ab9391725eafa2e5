import difflib
import os
from pathlib import Path
from typing import Any

import click

from barcast.cli._options import alias_option, folder_options, setting

_PORT = click.IntRange(0, 65535)
_MILLISECONDS = click.IntRange(1, 86_400_000)
"""A day at most, since gRPC's settings are 32-bit."""
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@folder_options
@setting(
    "--triton",
    metavar="HOST:PORT",
    help="Run the models on Triton. Load is spread over every address of HOST, and over a list with commas.",
)
@setting("--device", type=click.Choice(["cpu", "cuda"]), default="cpu", help="For models run in process.")
@setting("--host", default="127.0.0.1", help="Any address but loopback needs BARCAST_API_KEY or --key-file.")
@setting("--http-port", type=_PORT, default=8000, help="0 takes a free port.")
@setting("--grpc-port", type=_PORT, default=50051)
@setting("--workers", type=click.IntRange(1), default=1, help="Processes, a core each. Not on Windows.")
@setting(
    "--deadline-ms",
    type=_MILLISECONDS,
    default=3000,
    help="A request not answered by then gets 504. Keep it below the EA's timeout.",
)
@setting(
    "--max-queue",
    type=click.IntRange(1),
    default=1024,
    help="Requests that may wait for one model in one worker. More get 429.",
)
@setting(
    "--max-connections",
    type=click.IntRange(1, 1_000_000),
    default=4096,
    help="On each port of one worker, and as many gRPC calls and streams. More are refused.",
)
@setting(
    "--send-timeout-ms",
    type=_MILLISECONDS,
    default=30_000,
    help="How long a caller may take to send one request, read an HTTP reply or answer a gRPC ping.",
)
@alias_option
@setting("--key-file", type=_FILE, help="API keys, one a line, besides BARCAST_API_KEY. Edits apply at once.")
@setting("--tls-cert", type=_FILE, help="A PEM certificate chain. With --tls-key, both ports speak only TLS.")
@setting("--tls-key", type=_FILE, help="Its PEM private key, with no password.")
@setting(
    "--journal/--no-journal",
    default=True,
    help="Store every decision under --data-dir. Live scores, drift and shadow versions need it.",
)
@setting("--journal-max-mb", type=click.IntRange(64), default=1000, help="The oldest decisions go first.")
@setting("--journal-max-days", type=click.IntRange(1), default=400)
@setting("--log-decisions", is_flag=True, help="Log a line for every decision, which costs throughput.")
def command(**options: Any) -> None:
    """Answer forecasts over REST and gRPC."""
    from barcast.api.settings import KEY_VARIABLE, Settings
    from barcast.api.workers import serve

    _refuse_misspelt([KEY_VARIABLE, *(str(option.envvar) for option in command.params)])
    serve(Settings(api_key=os.environ.get(KEY_VARIABLE), **options))


def _refuse_misspelt(known: list[str]) -> None:
    """Only near misses: Kubernetes sets BARCAST_PORT and others for a Service named barcast."""
    for name in os.environ.keys() - known:
        if name.startswith("BARCAST_") and (meant := difflib.get_close_matches(name, known, 1, cutoff=0.92)):
            raise click.UsageError(f"{name} is not a setting. Did you mean {meant[0]}?")

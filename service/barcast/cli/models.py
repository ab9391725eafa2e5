from pathlib import Path

import click

from barcast.cli._options import repo_options


@click.command()
@repo_options
def command(repo: Path) -> None:
    """List every model version, with its verdict on each symbol. A star marks the one in service."""
    from barcast.repository.store import Store, open_version, read_pointer, version_numbers
    from barcast.repository.versions import BrokenModel

    for folder in Store.with_starters(repo).folders().values():
        for number in version_numbers(folder):
            try:
                info = open_version(folder, number).info()
                star = "*" if number == read_pointer(folder).version else " "
            except BrokenModel as error:
                click.echo(f"! {folder.name} {number}  {error}")
                continue
            edges = ", ".join(f"{symbol} {edge}" for symbol, edge in info["edge"].items())
            click.echo(
                f"{star} {folder.name} {number}  {info['timeframe']}, {info['bars_needed']} bars  {edges}"
            )

from pathlib import Path

import click

from barcast.cli._options import repo_options


@click.command()
@click.argument("name")
@click.argument("version", type=click.IntRange(1), required=False)
@repo_options
def command(name: str, version: int | None, repo: Path) -> None:
    """Put a VERSION of one of your models in service; by default, its newest. Running gateways follow."""
    from barcast.serving.promotion import promote

    click.echo(f"{promote(repo, name, version)} is in service.")

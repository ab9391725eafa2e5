from pathlib import Path

import click

from barcast.cli._options import repo_options


@click.command()
@click.argument("name")
@repo_options
def command(name: str, repo: Path) -> None:
    """Return to the version that served before the last promotion. Running gateways follow."""
    from barcast.serving.promotion import roll_back

    click.echo(f"{roll_back(repo, name)} is in service.")

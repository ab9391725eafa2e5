from pathlib import Path

import click

from barcast.cli._options import repo_options


@click.command()
@click.argument("name")
@click.argument("version", type=click.IntRange(1), required=False)
@click.option("--shadow", is_flag=True, help="Only score it on live requests, beside the version in service.")
@repo_options
def command(name: str, version: int | None, shadow: bool, repo: Path) -> None:
    """Put a VERSION of one of your models in service; by default, its newest. Running gateways follow."""
    from barcast.serving.promotion import promote, start_shadow

    if shadow:
        click.echo(f"{start_shadow(repo, name, version)} runs in shadow.")
    else:
        click.echo(f"{promote(repo, name, version)} is in service.")

from pathlib import Path

import click

from barcast.cli._options import repo_options


@click.command()
@click.argument("name")
@click.option("--shadow", is_flag=True, help="Only stop the version that runs in shadow.")
@repo_options
def command(name: str, shadow: bool, repo: Path) -> None:
    """Return to the version that served before the last promotion. Running gateways follow."""
    from barcast.serving.promotion import end_shadow, roll_back

    if shadow:
        click.echo(f"{name} version {end_shadow(repo, name)} no longer runs in shadow.")
    else:
        click.echo(f"{roll_back(repo, name)} is in service.")

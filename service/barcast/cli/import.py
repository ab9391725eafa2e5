from pathlib import Path

import click

from barcast.cli._options import repo_options

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("import")
@click.argument("model", type=_FILE)
@click.option(
    "--describe", type=_FILE, required=True, help="A TOML file of its features, scaler and outputs."
)
@click.option("--name", required=True, help="The name to serve it under.")
@repo_options
def command(model: Path, describe: Path, name: str, repo: Path) -> None:
    """Serve and back-test an ONNX MODEL that you already have."""
    from barcast.training.importing.importer import WINDOWS, import_model

    version, batching, warnings = import_model(repo, name, model, describe)
    manifest = version.manifest
    for warning in warnings:
        click.echo(f"Warning: {warning}", err=True)
    click.echo(
        f"Imported {version} into {repo}, with {batching}.\n"
        f"It matched the original on {WINDOWS} generated windows. It reads {manifest.bars_needed} "
        f"{manifest.reads.timeframe} bars, and gives {', '.join(tensor.role for tensor in manifest.outputs)}."
    )
    if version.number > 1:
        click.echo(f"To put it in service, run: barcast promote {name} {version.number}")

from pathlib import Path

import click

from barcast.cli._options import FOLDER, repo_options


@click.command()
@click.option("--out", type=FOLDER, required=True, help="The folder for Triton's --model-repository.")
@click.option(
    "--target", type=click.Choice(["torchscript", "cuda-graphs", "tensorrt", "onnx"]), default="torchscript"
)
@click.option("--model", "names", multiple=True, help="Only this model. By default, all.")
@repo_options
def command(out: Path, target: str, names: tuple[str, ...], repo: Path) -> None:
    """Write a Triton model repository."""
    from barcast.repository.store import Store
    from barcast.training.triton_repository import export_model

    store = Store.with_starters(repo)
    for folder in [store.folder(name) for name in names] or store.folders().values():
        for version, written in export_model(folder, out, target):
            click.echo(f"Exported {version} as {written} to {out / version.name}")

from pathlib import Path

import click

from barcast.cli._options import FOLDER, repo_options


@click.command()
@click.option("--out", type=FOLDER, required=True, help="The folder to write, as for --model-repository.")
@click.option(
    "--target",
    type=click.Choice(["torchscript", "cuda-graphs", "tensorrt", "onnx", "metatrader"]),
    default="torchscript",
)
@click.option("--model", "names", multiple=True, help="Only this model. By default, all.")
@repo_options
def command(out: Path, target: str, names: tuple[str, ...], repo: Path) -> None:
    """Write a Triton model repository, or files that MetaTrader runs by itself."""
    from barcast.repository.store import Store
    from barcast.training.triton_repository import export_model

    store = Store.with_starters(repo)
    if target == "metatrader":
        from barcast.training.terminal_export import export_for_terminal

        for version in export_for_terminal(store, names, out):
            click.echo(f"Exported {version} to {out}. {version.name}.txt says how to feed it.")
        return
    for folder in [store.folder(name) for name in names] or store.folders().values():
        for version, written in export_model(folder, out, target):
            click.echo(f"Exported {version} as {written} to {out / version.name}")

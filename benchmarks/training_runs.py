"""What the training benchmarks share: their options, one train-and-test run, and their output."""

import json
import multiprocessing
import platform
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import torch

from barcast.evaluation.backtest import evaluate
from barcast.training.driver import trained_version
from barcast.training.fit import Run
from barcast.training.recipes import recipe_for
from barcast.training.task import Source, Task

ACTOR_FAMILIES = ("samformer", "st_expert", "ste_flownet")


def run_options(command):
    options = (
        click.option(
            "--family", "families", type=click.Choice(ACTOR_FAMILIES), multiple=True, default=ACTOR_FAMILIES
        ),
        click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu"),
        click.option("--jobs", type=click.IntRange(1), default=1, help="Runs side by side, one thread each."),
        click.option("--seed", type=int, default=0, help="Of training."),
        click.option("--epochs", type=click.IntRange(1), help="In place of each family's default."),
        click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="A JSON file to write."),
    )
    for option in reversed(options):
        command = option(command)
    return command


def train_and_test(family, history, dates, **run):
    """As `barcast train` does it, with nothing kept. Returns the Evaluation, and facts of the training."""
    source = Source(Path(), history.symbol, history.clock)
    task = Task((source,), lambda _: history, dates=dates, run=Run(quiet=True, **run))
    start = time.process_time()
    with (
        tempfile.TemporaryDirectory() as repo,
        trained_version(family, recipe_for(family).train, task, Path(repo), family) as (trained, version),
    ):
        evaluation = evaluate(version, *task.split.tests()[0], task.costs)
    return evaluation, {
        "epochs": trained.progress.epochs,
        "best_epoch": trained.progress.best_epoch,
        "cpu_seconds": round(time.process_time() - start),
    }


def run_all(function, cases, jobs):
    """`function(*case)` for each, in order. Workers are spawned, since CUDA does not survive a fork."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(jobs, context, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        results = []
        for result in pool.map(function, *zip(*cases, strict=True)):
            results.append(result)
            click.echo(f"{len(results)}/{len(cases)} {json.dumps(result)}", err=True)
    return results


def finish(results, misses, out, device):
    """Writes the JSON, and fails if any target was missed."""
    if out:
        machine = torch.cuda.get_device_name() if device == "cuda" else platform.machine()
        record = {"torch": torch.__version__, "device": machine, "misses": misses, **results}
        out.write_text(json.dumps(record, indent=2) + "\n")
    if misses:
        raise click.ClickException("Missed: " + "; ".join(misses))
    click.echo("Every target is met.")

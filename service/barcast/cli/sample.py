from pathlib import Path

import click


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def command(file: Path) -> None:
    """Write generated H1 bars to a new FILE, laid out like MetaTrader 5's export."""
    from barcast.market.bars import iso
    from barcast.market.synthetic import sample_bars

    with file.open("x", encoding="ascii") as out:
        print("<DATE>", "<TIME>", "<OPEN>", "<HIGH>", "<LOW>", "<CLOSE>", "<TICKVOL>", sep="\t", file=out)
        for time, *prices, volume in sample_bars().rows():
            day, clock = iso(time).replace("-", ".").split("T")
            print(day, clock, *(f"{price:.5f}" for price in prices), int(volume), sep="\t", file=out)

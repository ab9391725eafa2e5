import click


def show_table(header, rows):
    """As Markdown, for the docs."""
    for row in (header, ["---"] * len(header), *rows):
        click.echo(f"| {' | '.join(map(str, row))} |")
    click.echo()

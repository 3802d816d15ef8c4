"""The command line. Commands import what they need when they run, so --help is quick."""

from typing import Annotated

import typer

from hpcosmo.cli import machine, snapshots, spectra, stages
from hpcosmo.core import __version__

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (*stages.COMMANDS, *snapshots.COMMANDS, *spectra.COMMANDS, *machine.COMMANDS):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"hpcosmo {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Estimate cosmological parameters from the 3D dark-matter distribution.

    Every command also runs under mpirun and srun.
    """


def main() -> None:
    app(prog_name="hpcosmo")

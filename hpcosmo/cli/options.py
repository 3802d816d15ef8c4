"""Options that several commands share."""

from typing import Annotated

from typer import Argument, Option

ConfigSource = Annotated[
    str,
    Argument(metavar="PRESET|FILE.toml", help="demo, workstation, paper, or a settings file."),
]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting, such as suite.steps=10."),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
BoxSize = Annotated[
    float | None, Option("--box-size", help="In Mpc/h, for a file that does not state it.")
]
LengthUnit = Annotated[
    str | None,
    Option("--length-unit", help="Mpc/h, kpc/h, Mpc or kpc, for a file that cannot tell."),
]
Types = Annotated[str, Option("--types", help="Particle types, such as 0,1; 1 is dark matter.")]


def particle_types(text: str) -> list[int]:
    from hpcosmo.core.errors import UserError

    words = text.replace(",", " ").split()
    if not words or not all(word.isdecimal() for word in words):
        raise UserError(f"--types {text}: list type numbers, such as 1 or 0,1")
    return [int(word) for word in words]

"""Options that several commands share."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from hpcosmo.core.errors import UserError

if TYPE_CHECKING:
    from hpcosmo.snapshots.opening import ReadOptions

ConfigSource = Annotated[
    str,
    Argument(
        metavar="PRESET|FILE.toml",
        help="demo, workstation, paper, redshift-demo, paper-redshift, or a settings file.",
    ),
]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting, such as suite.steps=10."),
]
DeviceChoice = Annotated[
    str | None, Option("--device", help="auto (a GPU for each rank, if there is one), cpu or cuda.")
]
OwnCode = Annotated[
    list[str] | None,
    Option(
        "--code",
        metavar="MODULE:NAME",
        help="Your own network, summary function or estimator that a file needs; repeatable.",
    ),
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
ArrayName = Annotated[
    str | None, Option("--array", help="Which array of an .npz or plain HDF5 file.")
]
GridIndex = Annotated[
    int | None, Option("--index", help="Which of a file's ready-made grids or channels.")
]
Scheme = Annotated[
    str | None,
    Option("--scheme", help="ngp, cic, tsc or pcs; of a ready-made grid, how it was made."),
]
Snapshots = Annotated[
    list[str], Argument(metavar="SNAPSHOT...", help="Files, stems, folders or quoted patterns.")
]


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set."""
    return {name: value for name, value in options.items() if value is not None}


def with_device(overrides: list[str] | None, device: str | None) -> list[str]:
    return [*(overrides or []), *([f"runtime.device={device}"] if device else [])]


def read_options(
    box_size: float | None,
    length_unit: str | None,
    types: str,
    array: str | None,
    index: int | None = None,
    scheme: str | None = None,
) -> "ReadOptions":
    from hpcosmo.snapshots.opening import ReadOptions

    words = types.replace(",", " ").split()
    if not words or not all(word.isdecimal() for word in words):
        raise UserError(f"--types {types}: list type numbers, such as 1 or 0,1")
    return ReadOptions(box_size, length_unit, [int(word) for word in words], array, index, scheme)

"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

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
Samples = Annotated[
    Path | None, Option(metavar="ROOT", help="Write GetDist's ROOT.txt, .paramnames and .ranges.")
]
Plot = Annotated[Path | None, Option(help="Draw the posterior into this .pdf, .png or .svg file.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set."""
    return {name: value for name, value in options.items() if value is not None}

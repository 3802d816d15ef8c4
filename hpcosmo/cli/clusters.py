"""Commands on galaxy clusters."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from hpcosmo.cli.job import mpi_job
from hpcosmo.cli.options import AsJson, BoxSize, given
from hpcosmo.cli.printing import print_clusters, print_fields

app = Typer(no_args_is_help=True, help="Dynamical masses, anomalous clusters and galaxy counts.")


@app.command()
def train(
    catalogues: Annotated[list[Path], Argument(help="Files from 'hpcosmo halos'.")],
    output: Annotated[Path, Option("-o", "--output", help="The model to write, an .npz file.")],
    interlopers: Annotated[
        bool, Option(help="Observe all galaxies in a cylinder, or only true members.")
    ] = True,
    aperture: Annotated[float | None, Option(help="The cylinder's radius; 1.6 Mpc/h.")] = None,
    velocity_cut: Annotated[float | None, Option(help="Its half length; 2500 km/s.")] = None,
    least_mass: Annotated[float | None, Option(help="Of a cluster; 7e13 M☉/h.")] = None,
    mass_per_galaxy: Annotated[float | None, Option(help="1.5e12 M☉/h by default.")] = None,
    box_size: BoxSize = None,
    as_json: AsJson = False,
) -> None:
    """Learn masses from mock observations of halos, and show the scatter on held-out ones."""
    with mpi_job() as comm:
        from hpcosmo.halos.catalogue import read_catalogue
        from hpcosmo.halos.clusters.masses import load_mass_model, train_mass_model
        from hpcosmo.halos.clusters.observing import Survey
        from hpcosmo.parallel.world import on_root

        choices = given(interlopers=interlopers, aperture=aperture, velocity_cut=velocity_cut)
        choices |= given(least_mass=least_mass, mass_per_galaxy=mass_per_galaxy)
        survey = Survey.checked(choices, "clusters train")
        if output.exists():
            load_mass_model(output)  # refuses to replace any other file
        model = train_mass_model(
            [read_catalogue(one, box_size) for one in catalogues], survey, comm
        )
        on_root(comm, lambda: model.save(output))
        if as_json:
            print(json.dumps(model.scatter))
        else:
            print_fields(
                {"Scatter of log10 mass on held-out halos": model.scatter, "Model": output}
            )


@app.command()
def predict(
    model: Annotated[Path, Argument(help="From 'hpcosmo clusters train'.")],
    table: Annotated[Path, Argument(help="A row for each galaxy: cluster, velocity, radius.")],
    length_unit: Annotated[
        str | None, Option(help="Of the radii: Mpc/h (the default), kpc/h, Mpc or kpc.")
    ] = None,
    h: Annotated[float | None, Option("--h", min=0.2, max=1.5, help="For Mpc and kpc.")] = None,
    as_json: AsJson = False,
) -> None:
    """Estimate each cluster's mass, and list the most anomalous clusters first."""
    with mpi_job():
        from hpcosmo.halos.clusters.masses import load_mass_model
        from hpcosmo.halos.clusters.members import read_members
        from hpcosmo.halos.clusters.weighing import weigh_clusters

        records = weigh_clusters(load_mass_model(model), read_members(table, length_unit, h))
        if as_json:
            print(json.dumps(records))
        else:
            print_clusters(records)


@app.command()
def galaxies(
    catalogue: Annotated[Path, Argument(help="A row for each halo, with its number of galaxies.")],
    target: Annotated[str | None, Option(help="That column, if it is not n_gal.")] = None,
    column: Annotated[
        list[str] | None, Option(help="A property to use; repeatable, and all by default.")
    ] = None,
    apply: Annotated[Path | None, Option(help="A table of other halos to predict for.")] = None,
    as_json: AsJson = False,
) -> None:
    """Regress the number of galaxies on halo properties."""
    with mpi_job():
        from hpcosmo.halos.occupation import fit_occupation

        model = fit_occupation(catalogue, target, column or [])
        fields = {
            name: vars(model)[name] for name in ("properties", "rms_error", "rms_error_of_mean")
        }
        counts = model.predict_table(apply).tolist() if apply else []
        if as_json:
            print(json.dumps(fields | {"galaxies": counts}))
        else:
            print_fields(fields, "# ")
            print("".join(f"{count:.4g}\n" for count in counts), end="")

"""Commands on galaxy clusters."""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from hpcosmo.cli.job import mpi_job
from hpcosmo.cli.options import AsJson
from hpcosmo.cli.printing import print_clusters, print_fields
from hpcosmo.cli.snapshot_options import Given, parameter_options

app = Typer(no_args_is_help=True, help="Dynamical masses, anomalous clusters and galaxy counts.")


@app.command()
@parameter_options("sigma_8", "omega_b", "h", "n_s", "m_nu", "omega_k")
def train(
    catalogues: Annotated[list[Path], Argument(help="Files from 'hpcosmo halos'.")],
    output: Annotated[Path, Option("-o", "--output", help="The model to write, an .npz file.")],
    parameters: Given,
    interlopers: Annotated[
        bool, Option(help="Observe all galaxies in a cylinder, or only true members.")
    ] = True,
    aperture: Annotated[float | None, Option(help="The cylinder's radius; 1.6 Mpc/h.")] = None,
    velocity_cut: Annotated[float | None, Option(help="Its half length; 2500 km/s.")] = None,
    least_mass: Annotated[float | None, Option(help="Of a cluster; 7e13 M☉/h.")] = None,
    mass_per_galaxy: Annotated[float | None, Option(help="1.5e12 M☉/h by default.")] = None,
    box_size: Annotated[float | None, Option(help="In Mpc/h, if a file does not state it.")] = None,
    as_json: AsJson = False,
) -> None:
    """Learn masses from mock observations of halos, and show the scatter on held-out ones."""
    with mpi_job() as comm:
        from hpcosmo.api.clusters import train_cluster_masses

        model = train_cluster_masses(
            catalogues,
            output,
            interlopers=interlopers,
            aperture=aperture,
            velocity_cut=velocity_cut,
            least_mass=least_mass,
            mass_per_galaxy=mass_per_galaxy,
            box_size=box_size,
            comm=comm,
            **parameters,
        )
        if as_json:
            print(json.dumps(model.scatter))
        else:
            print_fields(
                {"Scatter of log10 mass on held-out halos": model.scatter, "Model": output}
            )


@app.command()
@parameter_options("sigma_8", "omega_b", "n_s", "m_nu", "omega_k")
def predict(
    model: Annotated[Path, Argument(help="From 'hpcosmo clusters train'.")],
    table: Annotated[Path, Argument(help="A row for each galaxy: cluster, velocity, radius.")],
    parameters: Given,
    length_unit: Annotated[
        str | None,
        Option(help="Of the radii: Mpc/h (the default), kpc/h, Mpc, kpc, arcsec, arcmin or deg."),
    ] = None,
    velocity_unit: Annotated[str | None, Option(help="km/s (the default) or m/s.")] = None,
    velocities: Annotated[
        Literal["rest", "observed"] | None,
        Option(help="In the cluster's frame (the default), or cz."),
    ] = None,
    radii: Annotated[
        Literal["comoving", "physical"] | None, Option(help="Comoving by default.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Estimate each cluster's mass, and list the most anomalous clusters first."""
    with mpi_job():
        from hpcosmo.api.clusters import weigh_clusters

        records = weigh_clusters(
            model,
            table,
            length_unit=length_unit,
            velocity_unit=velocity_unit,
            velocities=velocities,
            radii=radii,
            **parameters,
        )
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
        from hpcosmo.api.clusters import fit_galaxy_counts

        model = fit_galaxy_counts(catalogue, target, column or [])
        fields = {
            "properties": model.properties,
            "rms_error": model.rms_error,
            "rms_error_of_mean": model.rms_error_of_mean,
        }
        counts = model.predict(apply).tolist() if apply else []
        if as_json:
            print(json.dumps(fields | {"galaxies": counts}))
        else:
            print_fields(fields, "# ")
            print("".join(f"{count:.4g}\n" for count in counts), end="")

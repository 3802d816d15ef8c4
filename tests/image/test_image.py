"""The demo inside the Apptainer image, on two ranks through sbatch."""

import json
import os

from tests.slurm.daemons import Checkout, slurm_daemons


def test_demo_in_the_image(tmp_path):
    with slurm_daemons() as slurm_conf:
        checkout = Checkout(
            tmp_path,
            SLURM_CONF=slurm_conf,
            HPCOSMO_IMAGE=os.environ["HPCOSMO_TEST_IMAGE"],
            HPCOSMO_CACHE=str(tmp_path / "empty cache"),
            APPTAINER_USERNS="1",
        )
        jobs = checkout.run("jobs/submit.sh").split()[1::2]
        logs = [checkout.finish(job, seconds=900) for job in jobs]
    assert "training with horovod on 2 × cpu" in logs[1]
    scores = json.loads((checkout.folder / "runs/demo/metrics.json").read_text())["estimators"]
    errors = {name: scores[name]["sigma_8"]["mean_relative_error"] for name in scores}
    assert errors["convnet"] < errors["prior_mean"] / 2
    assert errors["likelihood"] < errors["prior_mean"]

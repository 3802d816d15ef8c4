"""The baseline that ignores the data."""

from hpcosmo.core.settings import Settings
from hpcosmo.dataset.cubes import Cube
from hpcosmo.estimators.estimator import Estimate, Estimator
from hpcosmo.estimators.job import State, TrainingJob


class PriorMean(Estimator):
    reads = ()
    role = "baseline"
    has_section = False

    @classmethod
    def fit(cls, job: TrainingJob, settings: Settings) -> State:
        return {"mean": job.labels[job.split.train].mean(axis=0)}

    def predict(self, cube: Cube) -> Estimate:
        return Estimate(self.state["mean"])

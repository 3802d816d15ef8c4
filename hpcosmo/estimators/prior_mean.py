"""The baseline that ignores the data."""

from hpcosmo.core.settings import Settings
from hpcosmo.dataset.cubes import Cube
from hpcosmo.dataset.geometry import Geometry
from hpcosmo.estimators.protocol import Estimate, Estimator, State, TrainingJob


class PriorMean(Estimator):
    def __init__(self, state: State, settings: Settings, geometry: Geometry) -> None:
        self._mean = state["mean"]

    @staticmethod
    def fit(job: TrainingJob, settings: Settings) -> State:
        return {"mean": job.labels[job.split.train].mean(axis=0)}

    def predict(self, cube: Cube) -> Estimate:
        return Estimate(self._mean)

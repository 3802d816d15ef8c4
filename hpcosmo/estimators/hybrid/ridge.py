"""The hybrid of model formats 2 and 3, which can still predict."""

import numpy as np

from hpcosmo.dataset.cubes import Cube
from hpcosmo.estimators.estimator import Conditions, Estimate
from hpcosmo.estimators.hybrid.estimator import Hybrid
from hpcosmo.estimators.readout import read_out
from hpcosmo.statistics.summaries import NAMES


class RidgeHybrid(Hybrid):
    """One ridge regression on the summaries and on the outputs of the run's conv-net."""

    def predict_under(self, cube: Cube, conditions: Conditions) -> Estimate:
        names = np.asarray(self.state.get("summary_names", NAMES)).tolist()
        summaries = self.settings.summaries.features(cube, names)
        features = np.concatenate([summaries, self.network.outputs(cube)])
        return Estimate(read_out(self.state["readout"], features))

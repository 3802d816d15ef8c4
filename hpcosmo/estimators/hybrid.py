"""Physical summaries joined with the conv-net, over the whole cube."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from hpcosmo.dataset.cubes import Cube
from hpcosmo.dataset.geometry import Geometry
from hpcosmo.estimators.convnet.estimator import Convnet
from hpcosmo.estimators.convnet.settings import ConvnetSettings
from hpcosmo.estimators.estimator import Cost, Estimate, Estimator, Workload
from hpcosmo.estimators.job import State, TrainingJob
from hpcosmo.estimators.readout import fit_readout_on, read_out
from hpcosmo.estimators.summaries import SummariesSettings
from hpcosmo.statistics.summaries import NAMES

_NETWORK = "convnet."


class HybridSettings(ConvnetSettings):
    """It has no section of its own, and follows those of its two parts."""

    summaries: SummariesSettings = SummariesSettings()


class Hybrid(Estimator):
    """One ridge regression on the summaries and on the outputs of the run's conv-net.

    The network's pooled features would carry more of its overfitting into the regression.
    """

    Settings = HybridSettings
    reads = ("density", "summaries")
    builds_on = ("convnet",)
    refined = preferred = True
    has_section = False

    @classmethod
    def by_default(cls, geometry: Geometry | None) -> bool:
        return geometry is not None

    @classmethod
    def cost(cls, settings: HybridSettings, work: Workload) -> Cost:
        # Running the network on the held-out cubes takes about as long as one epoch.
        return Cost(seconds=Convnet.cost(settings, work).seconds / settings.epochs)

    @classmethod
    def settings_from(cls, name: str, sections: Mapping[str, Any]) -> HybridSettings:
        return HybridSettings(**dict(sections["convnet"]), summaries=sections["summaries"])

    @classmethod
    def fit(cls, job: TrainingJob, settings: HybridSettings) -> State:
        network = dict(job.states["convnet"])
        outputs = network.pop("training_outputs", None)
        if outputs is None:
            run = Convnet(network, settings, job.dataset.geometry).outputs
            outputs = np.array(job.map(run, job.split.train, "run the conv-net"))
        names, summaries = settings.summaries.training_features(job)
        state = {_NETWORK + name: array for name, array in network.items()}
        state["summary_names"] = np.array(names)
        return state | fit_readout_on(job, np.hstack([summaries, outputs]))

    @cached_property
    def _network(self) -> Convnet:
        state = {
            name.removeprefix(_NETWORK): array
            for name, array in self.state.items()
            if name.startswith(_NETWORK)
        }
        return Convnet(state, self.settings, self.geometry)

    def predict(self, cube: Cube) -> Estimate:
        names = np.asarray(self.state.get("summary_names", NAMES)).tolist()
        summaries = self.settings.summaries.features(cube, names)
        features = np.concatenate([summaries, self._network.outputs(cube)])
        return Estimate(read_out(self.state["readout"], features))

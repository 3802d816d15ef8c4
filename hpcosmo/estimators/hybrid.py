"""Physical summaries joined with the conv-net, over the whole cube."""

import numpy as np

from hpcosmo.dataset.cubes import Cube
from hpcosmo.dataset.geometry import Geometry
from hpcosmo.estimators.convnet.estimator import Convnet
from hpcosmo.estimators.protocol import Estimate, Estimator, State, TrainingJob
from hpcosmo.estimators.readout import fit_readout, read_out
from hpcosmo.estimators.settings import ConvnetSettings
from hpcosmo.models.outliers import summaries_of
from hpcosmo.parallel.sharing import map_over_ranks

_NETWORK = "convnet."


class Hybrid(Estimator):
    """One ridge regression on the summaries and on the outputs of the run's conv-net.

    The network's pooled features would carry more of its overfitting into the regression.
    """

    def __init__(self, state: State, settings: ConvnetSettings, geometry: Geometry) -> None:
        own = {
            name.removeprefix(_NETWORK): state[name] for name in state if name.startswith(_NETWORK)
        }
        self._network, self._readout = Convnet(own, settings, geometry), state["readout"]

    @staticmethod
    def fit(job: TrainingJob, settings: ConvnetSettings) -> State:
        train, fitted = job.split.train, job.models("convnet")
        run = Convnet(fitted, settings, job.dataset.geometry).outputs
        outputs = map_over_ranks(
            job.comm, train.tolist(), lambda n: run(job.cube(n)), "run the conv-net"
        )
        features = np.hstack([summaries_of(job, train), outputs])
        state = {
            _NETWORK + name: fitted[name] for name in fitted if not name.startswith("familiar.")
        }
        return state | fit_readout(features, job.labels[train], *job.origins(train))

    def predict(self, cube: Cube) -> Estimate:
        features = np.concatenate([cube.summaries, self._network.outputs(cube)])
        return Estimate(read_out(self._readout, features))

"""The conv-net as an estimator: a cube's estimate is the mean over its sub-cubes."""

from collections.abc import Sequence

import numpy as np
import torch

from hpcosmo.dataset.cubes import Cube
from hpcosmo.dataset.geometry import Geometry
from hpcosmo.dataset.subcubes import SYMMETRIES
from hpcosmo.estimators.convnet.inference import outputs_by_tile
from hpcosmo.estimators.convnet.networks import build_network
from hpcosmo.estimators.convnet.training import Trainer
from hpcosmo.estimators.protocol import Estimate, Estimator, State, TrainingJob
from hpcosmo.estimators.settings import NetworkSettings

_WEIGHTS = "network."
# Every reflection once, and every order of the axes at least once.
_AVERAGED_SYMMETRIES = (0, 9, 18, 27, 36, 45, 6, 31)


class Convnet(Estimator):
    def __init__(self, state: State, settings: NetworkSettings, geometry: Geometry) -> None:
        self._mean, self._scale = state["label_mean"], state["label_scale"]
        self._size = settings.sub_cube_in(geometry.grid)
        self._symmetries = (0,) if settings.follows_paper else _AVERAGED_SYMMETRIES
        self._network = build_network(settings, len(self._mean)).eval()
        self._network.load_state_dict(
            {
                name.removeprefix(_WEIGHTS): torch.from_numpy(array)
                for name, array in state.items()
                if name.startswith(_WEIGHTS)
            }
        )

    @staticmethod
    def fit(job: TrainingJob, settings: NetworkSettings) -> State:
        labels = job.labels
        mean, scale = labels[job.split.train].mean(axis=0), labels[job.split.train].std(axis=0)
        size = settings.sub_cube_in(job.dataset.geometry.grid)
        trainer = Trainer(job, settings, size, (labels - mean) / scale)
        weights = trainer.run().state_dict()
        return {
            "label_mean": mean,
            "label_scale": scale,
            "learning_curve": np.array(trainer.curve),
            **{_WEIGHTS + name: tensor.cpu().numpy() for name, tensor in weights.items()},
        }

    def predict(self, cube: Cube) -> Estimate:
        return Estimate(self._estimates(cube, self._symmetries).mean(axis=(0, 1)))

    def spread(self, cube: Cube) -> np.ndarray:
        return self._estimates(cube, range(SYMMETRIES))

    def _estimates(self, cube: Cube, symmetries: Sequence[int]) -> np.ndarray:
        outputs = outputs_by_tile(self._network, cube.density, self._size, symmetries)
        return self._mean + self._scale * outputs

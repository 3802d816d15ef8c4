"""The conv-net as an estimator: a cube's estimate comes from the mean over its sub-cubes."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from hpcosmo.compute.devices import on_gpu
from hpcosmo.dataset.cubes import Cube
from hpcosmo.dataset.geometry import Geometry
from hpcosmo.dataset.subcubes import SYMMETRIES
from hpcosmo.estimators.convnet.inference import outputs_by_tile
from hpcosmo.estimators.convnet.networks import build_network
from hpcosmo.estimators.convnet.patterns import preferred_inputs
from hpcosmo.estimators.convnet.training import Trainer
from hpcosmo.estimators.protocol import Estimate, Estimator, State, TrainingJob
from hpcosmo.estimators.readout import fit_readout, read_out
from hpcosmo.estimators.settings import NetworkSettings
from hpcosmo.parallel.sharing import map_over_ranks

_WEIGHTS = "network."
# Every reflection once, and every order of the axes at least once.
_AVERAGED_SYMMETRIES = (0, 9, 18, 27, 36, 45, 6, 31)


class Convnet(Estimator):
    """The paper's network averages its outputs. The default one averages its pooled features, and
    a ridge regression on whole cubes reads them out, where its own head knows only sub-cubes.
    """

    def __init__(self, state: State, settings: NetworkSettings, geometry: Geometry) -> None:
        self._mean, self._scale = state["label_mean"], state["label_scale"]
        self._readout = state.get("readout")
        self._size = settings.sub_cube_in(geometry.grid)
        self._symmetries = (0,) if settings.follows_paper else _AVERAGED_SYMMETRIES
        self._network = build_network(settings, self._size, len(self._mean)).eval()
        self._network.load_state_dict(
            {
                name.removeprefix(_WEIGHTS): torch.from_numpy(array)
                for name, array in state.items()
                if name.startswith(_WEIGHTS)
            }
        )

    @staticmethod
    def fit(job: TrainingJob, settings: NetworkSettings) -> State:
        labels, train, geometry = job.labels, job.split.train, job.dataset.geometry
        mean, scale = labels[train].mean(axis=0), labels[train].std(axis=0)
        trainer = Trainer(
            job, settings, settings.sub_cube_in(geometry.grid), (labels - mean) / scale
        )
        weights = trainer.run().state_dict()
        state = {
            "label_mean": mean,
            "label_scale": scale,
            "learning_curve": np.array(trainer.curve),
            **{_WEIGHTS + name: one.cpu().contiguous().numpy() for name, one in weights.items()},
        }
        del trainer  # which may hold the cubes on the GPU
        if not settings.follows_paper:
            pool = Convnet(state, settings, geometry)._features
            rows = map_over_ranks(job.comm, train.tolist(), lambda n: pool(job.cube(n)), "read out")
            state |= fit_readout(np.array(rows), labels[train], *job.origins(train))
        return state

    def _features(self, cube: Cube) -> np.ndarray:
        return self._run(self._network.features, cube, self._symmetries).mean(axis=(0, 1))

    def outputs(self, cube: Cube) -> np.ndarray:
        """The mean of what the network's own head gives, on standardised labels."""
        return self._run(self._network, cube, self._symmetries).mean(axis=(0, 1))

    def predict(self, cube: Cube) -> Estimate:
        return Estimate(self._estimates(cube, self._symmetries).mean(axis=(0, 1)))

    def spread(self, cube: Cube) -> np.ndarray:
        return self._estimates(cube, range(SYMMETRIES))

    def preferred_inputs(self) -> np.ndarray:
        return preferred_inputs(self._network.cpu(), self._size).numpy()

    def _estimates(self, cube: Cube, symmetries: Sequence[int]) -> np.ndarray:
        if self._readout is None:
            return self._mean + self._scale * self._run(self._network, cube, symmetries)
        return read_out(self._readout, self._run(self._network.features, cube, symmetries))

    def _run(
        self, function: Callable[[Tensor], Tensor], cube: Cube, symmetries: Sequence[int]
    ) -> np.ndarray:
        self._network.to(cube.density.device if on_gpu(cube.density) else "cpu")
        return outputs_by_tile(function, cube.density, self._size, symmetries)

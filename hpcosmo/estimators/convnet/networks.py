"""The architectures, ours and the user's."""

import torch
from torch import Tensor, nn

from hpcosmo.estimators.convnet.narrow_layer import NarrowLayer
from hpcosmo.estimators.convnet.network import Network
from hpcosmo.estimators.convnet.normalisation import SharedBatchNorm
from hpcosmo.estimators.convnet.settings import NetworkSettings, PaperSettings
from hpcosmo.estimators.convnet.user_network import UserNetwork


def build_network(settings: NetworkSettings, size: int, targets: int) -> Network:
    if isinstance(settings, PaperSettings):
        return PaperNetwork(size, targets, settings.dropout, not settings.shallow)
    if settings.network:
        return UserNetwork(settings.network, size, targets)
    return PooledNetwork(settings.width, targets)


class PaperNetwork(Network):
    """A reconstruction of the paper's Figure 6, with 1.67 million parameters at 64³."""

    POOLED = ((2, 3), (12, 4))  # channels and kernel
    CONVOLUTIONS = ((64, 4, 2), (64, 3, 1), (128, 2, 1), (128, 2, 1))  # and stride
    DENSE = (1024, 256)
    LEAK = 0.01

    def __init__(self, size: int, targets: int, dropout: float, hidden: bool = True) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        width = 1
        for channels, kernel in self.POOLED:
            layers.append(NarrowLayer(width, channels, kernel, self.LEAK))
            width, size = channels, (size - kernel + 1) // 2
        for channels, kernel, stride in self.CONVOLUTIONS:
            # Batch normalisation would cancel a bias.
            layers += [nn.Conv3d(width, channels, kernel, stride, bias=False)]
            layers += [SharedBatchNorm(channels), nn.LeakyReLU(self.LEAK)]
            width, size = channels, (size - kernel) // stride + 1
        layers.append(nn.Flatten())
        self._convolutional = len(layers)
        width *= size**3
        for units in self.DENSE if hidden else ():
            layers += [nn.Linear(width, units), nn.LeakyReLU(self.LEAK), nn.Dropout(dropout)]
            width = units
        self.layers = nn.Sequential(*layers, nn.Linear(width, targets))

    def forward(self, density: Tensor) -> Tensor:
        return self.layers(density[:, None])

    def features(self, density: Tensor) -> Tensor:
        return self.layers[: self._convolutional](density[:, None])


class PooledNetwork(Network):
    """Strided convolutions of the log density, whose spatial means feed a small dense head.

    The means make it work at any size. They differ little from cube to cube, so they are
    normalised over the batch before the head.
    """

    def __init__(self, width: int, targets: int) -> None:
        super().__init__()
        self.stages = nn.ModuleList(
            [
                nn.Conv3d(1, width, 4, stride=2, padding=1),
                nn.Conv3d(width, 2 * width, 3, stride=2, padding=1),
                nn.Conv3d(2 * width, 2 * width, 3, stride=2, padding=1),
            ]
        )
        features = 5 * width
        self.normalise = SharedBatchNorm(features)
        self.head = nn.Sequential(nn.Linear(features, 128), nn.SiLU(), nn.Linear(128, targets))

    def forward(self, density: Tensor) -> Tensor:
        features = self.features(density)
        with torch.autocast(density.device.type, enabled=False):
            return self.head(features)

    def outputs_and_features(self, density: Tensor) -> Tensor:
        features = self.features(density)
        return torch.cat([self.head(features), features], dim=1)

    def density_of(self, contrast: Tensor) -> Tensor:
        return torch.exp(contrast - 0.5) - 0.1

    def features(self, density: Tensor) -> Tensor:
        x = (torch.log(density + 0.1) + 0.5)[:, None]
        means = []
        for stage in self.stages:
            x = nn.functional.silu(stage(x))
            means.append(x.mean((2, 3, 4), keepdim=True, dtype=torch.float32))
        return self.normalise(torch.cat(means, dim=1)).flatten(1)

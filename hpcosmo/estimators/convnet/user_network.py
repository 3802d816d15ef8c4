"""A user's torch module, made to train on ranks as ours do."""

from copy import deepcopy

import torch
from torch import Tensor, nn

from hpcosmo.core.errors import UserError
from hpcosmo.core.user_code import UserCode
from hpcosmo.estimators.convnet.network import Network
from hpcosmo.estimators.convnet.normalisation import SharedBatchNorm

_BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)
_TRIAL_BATCH = 2


class UserNetwork(Network):
    """`code` is a module, or gives one when called with (size, targets).

    The module maps (n, 1, size, size, size) to (n, targets), and its outputs are its features.
    """

    def __init__(self, code: UserCode, size: int, targets: int) -> None:
        super().__init__()
        self._code, given = code, code.load()
        self.module = deepcopy(given) if isinstance(given, nn.Module) else given(size, targets)
        if not isinstance(self.module, nn.Module):
            raise UserError(f"{code}: gives {type(self.module).__name__}, and no torch.nn.Module")
        with torch.no_grad():  # which also gives lazy layers their sizes
            shape = self.module.cpu().eval()(torch.ones(_TRIAL_BATCH, 1, size, size, size)).shape
        if shape != (_TRIAL_BATCH, targets):
            raise UserError(
                f"{code}: gives shape {tuple(shape)} for {_TRIAL_BATCH} sub-cubes; "
                f"it must give {(_TRIAL_BATCH, targets)}, a column for each target"
            )
        for name, layer in list(self.module.named_modules()):
            if isinstance(layer, _BATCH_NORMS):
                parent, _, child = name.rpartition(".")
                setattr(self.module.get_submodule(parent), child, _AnyBatchNorm(layer))
        self.module.train()

    def forward(self, density: Tensor) -> Tensor:
        return self.module(density[:, None])

    def features(self, density: Tensor) -> Tensor:
        return self(density)

    def outputs_and_features(self, density: Tensor) -> Tensor:
        return self(density).repeat(1, 2)

    def load_weights(self, weights: dict[str, Tensor]) -> None:
        try:
            super().load_weights(weights)
        except RuntimeError as error:
            raise UserError(
                f"{self._code}: has other layers than when the model was trained; "
                "restore it, or train again"
            ) from error


class _AnyBatchNorm(SharedBatchNorm):
    """Stands in for torch's layers, whose statistics would drift apart between ranks."""

    def __init__(self, layer: nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d) -> None:
        super().__init__(layer.num_features, layer.eps, layer.momentum or 0.1)
        self.load_state_dict(self.state_dict() | layer.state_dict())
        self.requires_grad_(layer.affine and layer.weight.requires_grad)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.reshape(*x.shape[:2], -1, 1, 1)).reshape(x.shape)

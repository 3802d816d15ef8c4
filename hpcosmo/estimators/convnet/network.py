"""What the estimators ask of a network."""

from torch import Tensor, nn


class Network(nn.Module):
    """Maps (n, size, size, size) of ρ/ρ̄ to standardised targets."""

    def features(self, density: Tensor) -> Tensor:
        """What the convolutions hand to the dense layers."""
        raise NotImplementedError

    def outputs_and_features(self, density: Tensor) -> Tensor:
        """Side by side, from one pass."""
        raise NotImplementedError

    def load_weights(self, weights: dict[str, Tensor]) -> None:
        self.load_state_dict(weights)

    def first_dense_layer(self, density: Tensor) -> Tensor:
        dense = next(layer for layer in self.modules() if isinstance(layer, nn.Linear))
        return dense(self.features(density))

    def density_of(self, contrast: Tensor) -> Tensor:
        """The density that the first layer sees as `contrast`, plus a constant."""
        return 1 + contrast

"""Settings of the estimators and of their training, apart so that reading them loads no torch."""

from typing import ClassVar, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from hpcosmo.core.errors import UserError, require_choice
from hpcosmo.core.settings import Settings


class PriorMeanSettings(Settings):
    pass


class LikelihoodSettings(Settings):
    theory: Literal["halofit", "hmcode"] = "halofit"
    k_max: PositiveFloat = 0.5  # h/Mpc
    bands: int = Field(default=8, ge=3, le=200)
    match_solver: bool = True  # scale the theory to the training cubes' mean spectrum


class ConvnetSettings(Settings):
    follows_paper: ClassVar[bool] = False

    sub_cube: int = Field(
        default=32, ge=2
    )  # voxels per side; cut down to the grid if that is smaller
    epochs: PositiveFloat = 40
    batch_size: PositiveInt | None = None  # over all ranks; grows with them if not given
    learning_rate: PositiveFloat = 3e-3  # at a batch of 32
    width: PositiveInt = 16  # channels of the first layer

    def sub_cube_in(self, grid: int) -> int:
        return min(self.sub_cube, grid)


class PaperSettings(Settings):
    follows_paper: ClassVar[bool] = True

    sub_cube: int = Field(default=64, ge=56)  # the unpadded layers consume anything smaller
    epochs: PositiveFloat = 48
    batch_size: PositiveInt | None = None
    learning_rate: PositiveFloat = 5e-4
    dropout: float = Field(default=0.5, ge=0, lt=1)

    def sub_cube_in(self, grid: int) -> int:
        if grid < self.sub_cube:
            raise UserError(
                f"the paper's network needs a grid of at least {self.sub_cube}, not {grid}; "
                "raise binning.grid, or use the convnet"
            )
        return self.sub_cube


NetworkSettings = ConvnetSettings | PaperSettings

BASE_BATCH = 32  # the batch at which the learning rate is as set
_LEAST_PER_RANK = 4


def global_batch(settings: NetworkSettings, ranks: int) -> int:
    return settings.batch_size or max(BASE_BATCH, _LEAST_PER_RANK * ranks)


# Name: (module, class, settings).
ESTIMATORS: dict[str, tuple[str, str, type[Settings]]] = {
    "prior_mean": ("prior_mean", "PriorMean", PriorMeanSettings),
    "likelihood": ("likelihood.estimator", "Likelihood", LikelihoodSettings),
    "convnet": ("convnet.estimator", "Convnet", ConvnetSettings),
    "paper": ("convnet.estimator", "Convnet", PaperSettings),
}


class TrainingSettings(Settings):
    estimators: list[str] | None = None  # by default the conv-net, and the likelihood if it applies
    targets: list[str] = Field(default=["omega_m", "sigma_8"], min_length=1)
    test_fraction: float = Field(default=0.1, gt=0, lt=1)
    validation_fraction: float = Field(default=0.1, gt=0, lt=1)
    seed: NonNegativeInt = 0

    @field_validator("estimators")
    @classmethod
    def _known(cls, names: list[str] | None) -> list[str] | None:
        for name in names or ():
            require_choice("estimator", name, ESTIMATORS)
        return names


class RuntimeSettings(Settings):
    """Choices that do not change results, and so may change when a job resumes."""

    gradients: Literal["auto", "horovod", "ddp"] = "auto"
    device: Literal["auto", "cpu", "cuda"] = "auto"

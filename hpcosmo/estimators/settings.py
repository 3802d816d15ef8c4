"""Settings of the estimators and of their training, apart so that reading them loads no torch."""

from typing import ClassVar, Literal, NamedTuple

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
    shallow: Literal[True] | None = None  # without the hidden dense layers, as for redshift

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


class DoubleBasisSettings(Settings):
    features: int = Field(default=20_000, ge=1, le=200_000)
    bandwidth: PositiveFloat | None = None  # δ; chosen on the validation cubes if not given
    penalty: PositiveFloat | None = None  # λ; likewise
    use_masses: bool = True  # correct each sub-cube's estimate for its mass; the paper does not


class Kind(NamedTuple):
    home: str  # module:class
    settings: type[Settings]
    binning: tuple[str, ...] = ()  # what it reads besides the density, which ties it to one box
    refined: bool = False  # learns logarithms, and gets a calibration curve; the baselines do not


_CONVNET = Kind("convnet.estimator:Convnet", ConvnetSettings, refined=True)

# The conv-net on sub-cubes of other sizes, as multiples of its own.
SIZE_CHECKS = {"convnet_half": 0.5, "convnet_double": 2.0}

# In the order of training.
ESTIMATORS = {
    "prior_mean": Kind("prior_mean:PriorMean", PriorMeanSettings),
    "likelihood": Kind("likelihood.estimator:Likelihood", LikelihoodSettings, ("spectrum_mesh",)),
    "convnet": _CONVNET,
    "hybrid": Kind("hybrid:Hybrid", ConvnetSettings, refined=True),
    **dict.fromkeys(SIZE_CHECKS, _CONVNET),
    "paper": Kind("convnet.estimator:Convnet", PaperSettings),
    "double_basis": Kind(
        "double_basis:DoubleBasis", DoubleBasisSettings, ("sets", "radius"), refined=True
    ),
}


class TrainingSettings(Settings):
    estimators: list[str] | None = None  # by default all that apply, except the paper's network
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


def wanted_estimators(training: TrainingSettings, has_sets: bool) -> list[str]:
    """With those that they need, in the order of training."""
    wanted = {"prior_mean", *(training.estimators or ())}
    if training.estimators is None:
        wanted |= {"likelihood", "hybrid"} | ({"double_basis"} if has_sets else set())
    if "hybrid" in wanted:
        wanted.add("convnet")
    return [name for name in ESTIMATORS if name in wanted]


class RuntimeSettings(Settings):
    """Choices that change results only by rounding, and so may change when a job resumes."""

    gradients: Literal["auto", "horovod", "ddp"] = "auto"
    device: Literal["auto", "cpu", "cuda"] = "auto"

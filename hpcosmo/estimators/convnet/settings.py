"""Settings of the two networks, apart so that reading them loads no torch."""

from typing import ClassVar, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from hpcosmo.core.errors import UserError
from hpcosmo.core.settings import Settings
from hpcosmo.core.user_code import Code


class ConvnetSettings(Settings):
    follows_paper: ClassVar[bool] = False

    sub_cube: int = Field(default=32, ge=2)  # voxels per side, or the grid if that is smaller
    epochs: PositiveFloat = 40
    batch_size: PositiveInt | None = None  # over all ranks; grows with them if not given
    learning_rate: PositiveFloat = 3e-3  # at a batch of 32
    width: PositiveInt = 16  # channels of the first layer
    network: Code | None = None  # the user's, in place of ours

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

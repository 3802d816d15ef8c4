"""The chains and the corner plot that a user asks for."""

import os
from pathlib import Path
from typing import NamedTuple, Self

from hpcosmo.models.chains import require_free_root, write_samples
from hpcosmo.models.prediction import Prediction
from hpcosmo.report.corner import draw_posterior, require_free_plot

Name = str | os.PathLike[str] | None


class PosteriorFiles(NamedTuple):
    samples: Path | None  # the root of the chains' names
    plot: Path | None
    origin: str  # a digest of the input; only files that carry it are replaced

    @classmethod
    def of(cls, samples: Name, plot: Name, origin: str = "") -> Self:
        return cls(Path(samples) if samples else None, Path(plot) if plot else None, origin)

    @property
    def wanted(self) -> bool:
        return bool(self.samples or self.plot)

    def numbered(self, number: int) -> Self:
        """NAME-1, NAME-2, …: GetDist would merge NAME_1 and NAME_2 as chains of one run."""
        samples, plot = self.samples, self.plot
        return self._replace(
            samples=samples and Path(f"{samples}-{number}"),
            plot=plot and plot.with_stem(f"{plot.stem}-{number}"),
        )

    def require_free(self) -> None:
        if self.samples:
            require_free_root(self.samples, self.origin)
        if self.plot:
            require_free_plot(self.plot, self.origin)

    def write(self, prediction: Prediction) -> None:
        if self.samples:
            write_samples(self.samples, prediction.posterior, self.origin)
        if self.plot:
            draw_posterior(prediction.posterior, self.plot, self.origin)

"""Where things are in a run folder."""

from dataclasses import dataclass
from pathlib import Path

from hpcosmo.core.errors import UserError
from hpcosmo.core.files import link, remove_drafts, require_own
from hpcosmo.models.files import MODELS_FOLDER


@dataclass(frozen=True)
class RunFolder:
    root: Path

    @property
    def config(self) -> Path:
        return self.root / "config.toml"

    @property
    def dataset(self) -> Path:
        return self.root / "dataset.h5"

    @property
    def metrics(self) -> Path:
        return self.root / "metrics.json"

    @property
    def report(self) -> Path:
        return self.root / "report.html"

    @property
    def figures(self) -> Path:
        """The report's figures, as PDF files."""
        return self.root / "figures"

    @property
    def checks(self) -> Path:
        """Datasets that the models are scored on, besides the test cubes."""
        return self.root / "checks"

    @property
    def beside(self) -> Path:
        """Links to other run folders, whose models are scored on the checks too."""
        return self.root / "beside"

    def model(self, estimator: str) -> Path:
        return self.root / MODELS_FOLDER / f"{estimator}.npz"

    def checkpoint(self, estimator: str) -> Path:
        return self.root / "checkpoints" / f"{estimator}.pt"

    def checkpoint_recipe(self, estimator: str) -> Path:
        return self.checkpoint(estimator).with_suffix(".json")

    def predictions(self, name: str) -> Path:
        return self.root / "predictions" / f"{name}.json"

    def take_over(self) -> None:
        """Clear what a killed job left half written. Files of the user's in our places stop it."""
        own = [self.config, self.metrics]
        if not self.config.exists():
            own += self.predictions("").parent.glob("*.json")
            own += self.checkpoint("").parent.glob("*.json")
        for path in own:
            require_own(path, "hpcosmo_version")
        require_own(self.report, "· hpcosmo</title>")
        for path in (self.model(""), self.checkpoint(""), self.predictions("")):
            remove_drafts(path.parent)
        for path in (self.metrics, self.report):
            remove_drafts(self.root, path.name)

    def add_beside(self, other: Path) -> None:
        """Link another run under its folder's name, or with more of its path if that is taken."""
        parts = other.resolve().parts[1:]
        for count in range(1, len(parts) + 1):
            path = self.beside / "-".join(parts[-count:])
            if not path.exists() or path.samefile(other):
                link(path, other)
                return
        raise UserError(f"{path}: is taken; remove it")

"""What decides a model, so that none is reused for other settings, code or data."""

import json
from pathlib import Path
from typing import Any

from hpcosmo.core.errors import UserError
from hpcosmo.core.settings import require_same_settings
from hpcosmo.core.user_code import code_in
from hpcosmo.dataset.reader import Dataset
from hpcosmo.estimators.registry import TrainingSettings
from hpcosmo.models.files import load_models
from hpcosmo.pipeline.config import Config
from hpcosmo.pipeline.folder import RunFolder

Recipe = dict[str, Any]


def recipe_of(config: Config, name: str, dataset: Dataset) -> Recipe:
    return {"dataset": dataset.fingerprint, "contents": dataset.contents} | _settings(config, name)


def stored_recipes(folder: RunFolder, names: list[str]) -> dict[Path, Recipe]:
    """Of the folder's models, and of the checkpoints of those named that are unfinished."""
    models = load_models(folder.model("").parent)
    found = {folder.model(one.description.estimator): one.description.recipe for one in models}
    for name in names:
        if (path := folder.checkpoint(name)).exists() and folder.model(name) not in found:
            try:
                found[path] = json.loads(folder.checkpoint_recipe(name).read_text())
            except (OSError, ValueError):
                raise UserError(
                    f"{path}: the record of its settings is damaged or missing; delete it, and "
                    f"{name} starts again"
                ) from None
    return found


def require_resumable(config: Config, folder: RunFolder, dataset: Dataset | None) -> None:
    """Refuse a folder that holds models, or unfinished ones, from other settings or data."""
    classes = config.training.classes
    for path, stored in stored_recipes(folder, list(classes)).items():
        if dataset is not None:
            require_same_data(path, stored, dataset)
        # Parsing them again fills in the keys that were added since.
        now = {"training": _split_settings(TrainingSettings.checked(stored["training"], path))}
        wanted = {"training": _split_settings(config.training)}
        if (name := path.stem) in classes:
            now[name] = classes[name].Settings.checked(stored[name], path).as_dict()
            now["code"] = stored.get("code", {})
            wanted = {"code": {}} | _settings(config, name)
            wanted.pop("class", None)
        require_same_settings(path, now, wanted)


def require_same_data(path: Path, recipe: Recipe, dataset: Dataset) -> None:
    contents = recipe.get("contents", dataset.first_contents or dataset.contents)
    if recipe["dataset"] != dataset.fingerprint or contents != dataset.contents:
        raise UserError(
            f"{path}: was trained on other cubes or labels than {dataset.path} now holds; "
            "train into another folder, or delete the folder's models and checkpoints"
        )


def _settings(config: Config, name: str) -> Recipe:
    settings = config.estimator_settings(name)
    recipe: Recipe = {"training": _split_settings(config.training), name: settings.as_dict()}
    code = list(code_in(settings))
    if own_class := config.training.users_estimators.get(name):
        recipe["class"] = str(own_class)
        code.append(own_class)
    if code:
        recipe["code"] = {one.short_name: one.digest() for one in code}
    return recipe


def _split_settings(training: TrainingSettings) -> Recipe:
    return training.model_dump(exclude={"estimators"})

"""The base of all validated settings, and comparing two sets of them."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from hpcosmo.core.errors import UserError, suggest


class Settings(BaseModel):
    """A frozen pydantic model that refuses unknown keys: the base of an estimator's settings."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, Mapping) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'; {cls._suggest_key(key)}")
        return given

    @classmethod
    def _suggest_key(cls, key: str) -> str:
        for name, field in cls.model_fields.items():
            if key in getattr(field.annotation, "model_fields", ()):
                return f"did you mean '{name}.{key}'?"
        return suggest(key, cls.model_fields)

    @classmethod
    def checked(cls, given: Mapping[str, Any], source: object) -> Self:
        """Validate `given`, turning any faults into one message that names `source`."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            faults = [
                ".".join(map(str, fault["loc"]))
                + (": " if fault["loc"] else "")
                + fault["msg"].removeprefix("Value error, ")
                for fault in error.errors()
            ]
            raise UserError(f"{source}: {'; '.join(faults)}") from None

    def as_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)

    def require_same(self, path: Path, stored: Mapping[str, Any]) -> None:
        """Refuse a file that other settings made. A key that it lacks counts as its default."""
        require_same_settings(path, self.checked(stored, path).as_dict(), self.as_dict())


def require_same_settings(path: Path, stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    """Refuse to carry on with a file that other settings made."""
    changes = list(_changes(stored, wanted, ""))
    if changes:
        raise UserError(
            f"{path}: was made with other settings ({'; '.join(changes[:5])}); "
            "choose another output, or delete it to start again"
        )


def _changes(stored: Any, wanted: Any, key: str) -> Iterator[str]:
    if isinstance(stored, Mapping) and isinstance(wanted, Mapping):
        for name in {**stored, **wanted}:
            yield from _changes(stored.get(name), wanted.get(name), f"{key}.{name}".lstrip("."))
    elif stored != wanted:
        yield f"{key} was {stored}, now {wanted}"

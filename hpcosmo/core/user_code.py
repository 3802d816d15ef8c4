"""Users' own networks, summary functions and estimators: objects, or names as `module:name`."""

import ast
import inspect
import re
import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from hpcosmo.core.digests import digest
from hpcosmo.core.errors import UserError

_NAME = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.]*")


class UserCode(str):
    """A name, with the object itself where it was given as one.

    A name that was only found in a dataset or a model is not trusted, and is never imported:
    opening somebody's file must run no code.
    """

    given: object = None
    trusted = True

    @classmethod
    def of(cls, value: object) -> "UserCode":
        if isinstance(value, cls):
            return value
        if isinstance(value, str) and _NAME.fullmatch(value):
            return cls(value)
        if not callable(value):
            raise UserError(f"{value!r} is no class or function, nor its name as 'module:name'")
        defined = _definition(value)
        return cls(f"{defined.__module__}:{defined.__name__.strip('<>')}").standing_for(value)

    def standing_for(self, given: object) -> "UserCode":
        self.given = given
        return self

    @property
    def short_name(self) -> str:
        return re.split("[:.]", self)[-1]

    def load(self) -> Any:
        """The object. Its module may be installed, or lie in the working folder."""
        if self.given is not None:
            return self.given
        if not self.trusted:
            raise UserError(
                f"the file needs the code {self}, which is run only if you name it yourself; "
                f"give --code {self}, or code=[{self.short_name}] in Python"
            )
        if str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))
        try:
            return resolve_name(self)
        except (ImportError, AttributeError) as error:
            raise UserError(
                f"{self}: cannot be imported ({error}); install its module, put that in the "
                "working folder, or add its folder to PYTHONPATH"
            ) from error

    def digest(self) -> str:
        """Of its definition, apart from comments and layout. What that calls is not followed."""
        target = self.load()
        defined = _definition(target)
        try:
            source = ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(defined))))
        except (OSError, TypeError, SyntaxError):  # typed at a prompt, or compiled
            source = self.short_name
        # An instance's arguments show in its repr, less any addresses.
        return digest(source, "" if target is defined else re.sub(r" at 0x\w+", "", repr(target)))


# The type of a setting that holds user code.
Code = Annotated[UserCode, PlainValidator(UserCode.of), PlainSerializer(str, return_type=str)]


def code_in(settings: object) -> Iterator[UserCode]:
    """All that a group of settings holds, at any depth."""
    if isinstance(settings, UserCode):
        yield settings
    elif isinstance(settings, Iterable) and not isinstance(settings, str):
        for item in settings.values() if isinstance(settings, Mapping) else settings:
            yield from code_in(item)


def with_code(stored: Any, code: Iterable[object]) -> Any:
    """Stored tables, with the user's `code` for the names that it matches, the rest untrusted."""
    known = {one.short_name: one for one in map(UserCode.of, code)}

    def restored(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: restored(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(restored, value))
        if not isinstance(value, str) or not _NAME.fullmatch(value):
            return value
        name = UserCode(value)
        name.trusted = False
        if name.short_name in known:
            own = known[name.short_name]
            return own if own.given is None else name.standing_for(own.given)
        return name

    return restored(stored)


def names_in(tables: dict[str, Any]) -> list[str]:
    """The code that a settings file names."""
    return [str(name) for name in code_in(with_code(tables, ()))]


def _definition(target: Any) -> Any:
    """The class or function that was written, of which `target` may be an instance."""
    return target if hasattr(target, "__name__") else type(target)

"""Failures that are reported in one line, without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class UserError(ValueError):
    """A mistake in the input. The message names the file, the cause and the remedy."""


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Begin any complaint with the file or setting that it is about."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{source}: {error}") from None


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown word: its nearest choice, or else all of them."""
    choices = list(choices)
    nearest = get_close_matches(word.lower(), choices, n=1)
    return (
        f"did you mean '{nearest[0]}'?"
        if nearest
        else f"choose from: {', '.join(choices) or 'none'}"
    )


def require_choice(what: str, word: str, choices: Iterable[str]) -> None:
    if word not in choices:
        raise UserError(f"unknown {what} '{word}'; {suggest(word, choices)}")


def require_positive(what: str, value: float) -> None:
    if not 0 < value < float("inf"):
        raise UserError(f"{what} must be a positive number, not {value}")

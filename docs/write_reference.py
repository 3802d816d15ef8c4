"""Write docs/reference.md from the signatures and docstrings of the public names."""

import ast
import inspect
import textwrap
from pathlib import Path

import hpcosmo

INTRODUCTION = """# Reference

Every public name. [From Python](python.md) shows them at work, and says what a source is and how
`comm` is used. Lengths are comoving Mpc/h, k is in h/Mpc, spectra in (Mpc/h)³, velocities in
peculiar km/s and masses in M☉/h. This page is made from the docstrings by `make reference`.
"""

_WIDEST_LINE = 100


def signature(name, function):
    """As it is written in the source, with its aliases of types."""
    node = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    node.args.args = [one for one in node.args.args if one.arg not in ("self", "cls")]
    arguments = ast.unparse(node.args).replace("=", " = ")
    result = f" -> {ast.unparse(node.returns)}" if node.returns and node.name != "__init__" else ""
    text = f"{name}({arguments}){result}"
    if len(text) > _WIDEST_LINE:
        text = f"{name}(\n{_wrapped(arguments)}\n){result}"
    return f"```text\n{text}\n```"


def _wrapped(arguments):
    """Lines break only between arguments."""
    lines, depth, start = [""], 0, 0
    for place, letter in enumerate(arguments + ","):
        depth += (letter in "[(") - (letter in "])")
        if letter == "," and not depth:
            argument, start = arguments[start:place].strip() + ", ", place + 1
            if len(lines[-1] + argument) > _WIDEST_LINE - 4:
                lines.append("")
            lines[-1] += argument
    return "\n".join("    " + line.rstrip() for line in lines)


def members(kind):
    """The methods and properties of ours that have a docstring, in the order of the source."""
    for base in kind.__mro__:
        for name in vars(base) if base.__module__.startswith("hpcosmo") else ():
            member = inspect.getattr_static(kind, name)
            function = next(
                (
                    getattr(member, key)
                    for key in ("__func__", "fget", "func")
                    if hasattr(member, key)
                ),
                member,
            )
            own = member is vars(base)[name] and inspect.isfunction(function)
            if own and name[0] != "_" and function.__doc__:
                yield name, function, not callable(getattr(kind, name))


def entry(name, item):
    parts = [f"### {name}"]
    if inspect.isfunction(item):
        return [*parts, signature(name, item), inspect.getdoc(item)]
    if "__init__" in vars(item) and hasattr(item, "get_params"):
        parts.append(signature(name, item.__init__))
    parts.append(inspect.cleandoc(item.__doc__))
    for member, function, is_property in members(item):
        heading = f"`{name}.{member}`" if is_property else signature(f"{name}.{member}", function)
        parts += [heading, inspect.getdoc(function)]
    return parts


def reference():
    parts = [INTRODUCTION.strip()]
    for module in (hpcosmo, hpcosmo.sets):
        items = {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}
        for heading, wanted in (("functions", inspect.isfunction), ("classes", inspect.isclass)):
            parts.append(f"## {module.__name__}: {heading}")
            for name, item in items.items():
                parts += entry(name, item) if wanted(item) else []
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference(), encoding="utf-8")

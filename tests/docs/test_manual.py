"""The manual's examples run, its links lead somewhere, and its reference is whole."""

import inspect
import os
import re
import runpy
import sys
from dataclasses import fields
from pathlib import Path

import pytest

import hpcosmo
from tests.support import BIN, launch

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(?:^<!-- (.*?) -->\n)?^```(python|sh|toml)\n((?s:.*?))^```", re.MULTILINE)


def script_of(page):
    """One Python script that runs the page's examples in order, in one namespace."""
    lines = []
    for comment, language, code in BLOCK.findall(page.read_text()):
        if comment.startswith("file: "):
            lines.append(f"with open({comment[6:]!r}, 'a') as _file: _file.write({code!r})")
        elif language == "python" and not comment:
            lines.append(code)
        elif language == "sh" and not comment:
            lines.append(f"subprocess.run(['bash', '-ec', {code!r}], check=True, env=_environment)")
    # Once MPI has started, it has added variables that would mislead mpiexec.
    return lines and "\n".join(["import os, subprocess", "_environment = dict(os.environ)", *lines])


@pytest.mark.parametrize("page", list(filter(script_of, PAGES[2:])), ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    (tmp_path / "examples.py").write_text(script_of(page))
    path = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    launch([sys.executable, "examples.py"], cwd=tmp_path, PATH=path, timeout=400)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_reference_is_current():
    reference = runpy.run_path(str(ROOT / "docs/write_reference.py"))["reference"]()
    assert (ROOT / "docs/reference.md").read_text() == reference, "run 'make reference'"


@pytest.mark.parametrize("module", [hpcosmo, hpcosmo.sets], ids=lambda module: module.__name__)
def test_every_public_function_explains_its_arguments(module):
    """Those that the page explains once for all are left out."""
    common = {"comm", "source", "parameters", "device", "options", "config", "overrides"}
    common |= {field.name for field in fields(hpcosmo.ReadOptions)} - {"box_size"}
    for name in module.__all__:
        if inspect.isfunction(function := getattr(module, name)):
            arguments = inspect.signature(function).parameters.keys() - common
            assert not {one for one in arguments if one not in function.__doc__}, name

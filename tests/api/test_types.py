"""A user's script gets real types from `import hpcosmo`."""

import re
import sys
from pathlib import Path

from tests.support import launch

SCRIPT = """
import hpcosmo

cosmology = hpcosmo.Cosmology(omega_m=0.3, sigma_8=0.8, w_0=-0.9)
universe = hpcosmo.simulate(cosmology, 100.0, 32, steps=5)
run = hpcosmo.train(hpcosmo.preprocess([universe], grid=16, redshift=0))
reveal_type(run.model.predict(universe.positions, box_size=100, h=0.7)["omega_m"]["error"])
reveal_type(hpcosmo.summaries(universe))
reveal_type(hpcosmo.power_spectrum(universe.positions, 100, 32).shot_noise)
reveal_type(hpcosmo.sets.kl_divergence(universe.positions, universe.positions))
hpcosmo.simulate(cosmology, 100.0, 32, stepz=5)
hpcosmo.Cosmology(omega_m="0.3", sigma_8=0.8)
hpcosmo.find_halos(universe).mases
hpcosmo.trian
"""


def test_mypy_sees_types_and_mistakes(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    root = Path(__file__).parents[2]
    # The project's own settings let mypy reuse the cache of `make lint`.
    found = launch(
        [sys.executable, "-m", "mypy", tmp_path / "script.py"], cwd=root, status=1
    ).stdout
    revealed = re.findall(r'Revealed type is "(.*)"', found.replace("builtins.", ""))
    assert revealed == ["float", "dict[str, float]", "float", "float"]
    assert re.findall(r"script.py:(\d+): error", found) == ["11", "12", "13", "14"]

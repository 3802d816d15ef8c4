"""hpcosmo beside other codes, as a Markdown table. See docs/performance.md.

python benchmarks/run.py [PART ...] [--sizes N ...]
"""

import argparse
from importlib import import_module

PARTS = (
    "binning",
    "command",
    "nbody",
    "training",
    "ranks",
    "floors",
    "double_basis",
    "divergences",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    parser.add_argument("--sizes", nargs="+", type=int, default=[64, 100, 256, 360, 512])
    arguments = parser.parse_args()
    print("| Work | Case | hpcosmo (s) | Beside (s) | Ratio | |\n|---|---|---|---|---|---|")
    for part in arguments.parts:
        import_module(part).main(arguments.sizes)

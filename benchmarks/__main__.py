"""Runs experiments, and writes their figures, tables and plots."""

import argparse
import importlib
import os
import pkgutil
import sys
from pathlib import Path

# Some machines pin OpenBLAS to old kernels, which would slow the peers. This precedes NumPy.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

from benchmarks import experiments
from benchmarks.bench import Bench, Skipped


def main() -> int:
    names = [module.name for module in pkgutil.iter_modules(experiments.__path__)]
    modules = {name: importlib.import_module(f"{experiments.__name__}.{name}") for name in names}
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="experiments:\n"
        + "\n".join(f"  {name:12}{modules[name].__doc__}" for name in names),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "names",
        nargs="+",
        choices=[*names, "all"],
        metavar="EXPERIMENT",
        help="some of those below, or all",
    )
    parser.add_argument(
        "--data", type=Path, help="a folder with the data sets that docs/benchmarks.md lists"
    )
    parser.add_argument(
        "--out", type=Path, default=Path("benchmarks/results"), help="default: %(default)s"
    )
    parser.add_argument(
        "--quick", action="store_true", help="small sizes, which need no data and check no targets"
    )
    parser.add_argument(
        "--fresh", action="store_true", help="measure again what an earlier run finished"
    )
    options = parser.parse_args()

    missed = 0
    for name in names if "all" in options.names else options.names:
        bench = Bench(name, options.out, options.data, options.quick, options.fresh)
        try:
            modules[name].run(bench)
        except Skipped as reason:
            bench.say(f"Skipped: {reason}")
        except KeyboardInterrupt:
            print("Interrupted. The same command resumes.", file=sys.stderr)
            return 130
        missed += bench.missed
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())

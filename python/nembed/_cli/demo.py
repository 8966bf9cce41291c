"""Map 1,797 handwritten digits, draw the map and score it."""

import argparse
import time

from nembed._estimators.embed import embed
from nembed._report.plotting.picture import picture_format
from nembed._report.plotting.plot import plot
from nembed._report.quality import quality


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", default="nembed-demo.png", help="the picture (default: %(default)s)"
    )


def run(options: argparse.Namespace) -> None:
    from sklearn.datasets import load_digits

    picture_format(options.output)
    X, labels = load_digits(return_X_y=True)
    start = time.perf_counter()
    Z = embed(X, random_state=0)
    print(
        f"Mapped {len(X):,} digits of {X.shape[1]} pixels in {time.perf_counter() - start:.2f} s."
    )
    print(", ".join(f"{name} {score:.3f}" for name, score in quality(X, Z, labels).items()))
    plot(Z, labels, title="Handwritten digits (UCI; Alpaydin and Kaynak)", path=options.output)
    print(f"Wrote {options.output}.")

"""Place new rows on the map of a saved model."""

import argparse
from pathlib import Path

import numpy as np

from nembed._cli.arrays import axis_names, check_format, check_outputs, read_rows, write_rows
from nembed._estimators.loading import load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a file from nembed fit --model")
    parser.add_argument("input", type=Path, help="the new rows, as for nembed fit")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, help="their places, as .csv or .npy"
    )
    parser.add_argument(
        "--novelty",
        action="store_true",
        help="adds a column: how unlike the training data a row is",
    )
    parser.add_argument("--n-jobs", type=int, metavar="N", help="threads (default: all cores)")


def run(options: argparse.Namespace) -> None:
    check_format(options.output)
    check_outputs([options.output], [options.model, options.input])
    model = load(options.model).set_params(n_jobs=options.n_jobs)
    X = read_rows(options.input)
    places = model.transform(X)
    names = axis_names(places.shape[1])
    if options.novelty:
        places = np.column_stack([places, model.novelty(X).astype(np.float32)])
        names.append("novelty")
    write_rows(options.output, places, names)

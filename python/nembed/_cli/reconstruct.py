"""Reconstruct data from places on the map of a saved model."""

import argparse
from pathlib import Path

from nembed._cli.arrays import axis_names, check_format, check_outputs, read_rows, write_rows
from nembed._cli.maps import read_columns
from nembed._estimators.loading import load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a file from nembed fit --model")
    parser.add_argument("map", type=Path, help="the places, as nembed fit and project write them")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, help="the data, as .csv or .npy"
    )
    parser.add_argument("--n-jobs", type=int, metavar="N", help="threads (default: all cores)")


def run(options: argparse.Namespace) -> None:
    check_format(options.output)
    check_outputs([options.output], [options.model, options.map])
    model = load(options.model).set_params(n_jobs=options.n_jobs)
    if options.map.suffix.lower() == ".csv":
        Z = read_columns(options.map, axis_names(model.embedding_.shape[1]))
    else:
        Z = read_rows(options.map)
    rows = model.inverse_transform(Z)
    names = getattr(model, "feature_names_in_", range(rows.shape[1]))
    write_rows(options.output, rows, [str(name) for name in names])

"""Place new rows on the map of a saved model."""

import argparse
from pathlib import Path

import numpy as np

from nembed._cli import common
from nembed._cli.pictures import Pictures
from nembed._io.columns import required_columns
from nembed._io.tables import writing
from nembed._new_points.projection import as_columns

EXAMPLES = """nembed project digits.nembed new.csv -o places.csv --novelty
nembed project atlas.nembed query.h5ad -o query.h5ad --transfer cell_type"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a file from nembed fit --model")
    parser.add_argument(
        "input", type=Path, help="the new rows, as for nembed fit; columns are matched by name"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="FILE",
        help=f"their places, as {writing.FORMATS}",
    )
    parser.add_argument(
        "--novelty",
        action="store_true",
        help="adds a column: how unlike the training data a row is",
    )
    parser.add_argument(
        "--transfer",
        **common.NAMES,
        default=[],
        help="predicts these columns, which the fit kept by --labels or --keep, with a confidence",
    )
    common.add_picture(parser, fits=False)
    common.add_reading(parser)
    common.add_running(parser)


def run(options: argparse.Namespace) -> None:
    common.check_files(options, [], [options.model])
    model = common.load_map(options.model).set_params(**common.running_keywords(options))
    wanted = _wanted_columns(options, list(model._annotations))
    table, labels = common.read_input(options, getattr(model, "feature_names_in_", None))
    if table.rows is not table.annotated:
        vars(model).pop("feature_names_in_", None)  # the reader has matched them
    pictures = Pictures(options, table, labels)
    result = model._projected(table.rows)
    more = {"novelty": result.novelty.astype(np.float32)} if options.novelty else {}
    more |= as_columns(result, wanted)
    common.write_map(options, table, labels, result.places, more)
    pictures.write(result.places, more, reference=model)


def _wanted_columns(options: argparse.Namespace, kept: list[str]) -> list[str]:
    if options.transfer and options.output.suffix.lower() == ".npy":
        raise ValueError(f"{options.output} has no room for --transfer. Write a table instead.")
    if options.transfer and not kept:
        raise ValueError(
            f"{options.model} keeps no labels or values. Fit it with --labels or --keep."
        )
    return [kept[place] for place in required_columns(options.model, options.transfer, kept)]

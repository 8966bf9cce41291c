"""Place new rows on the map of a saved model."""

import argparse
from pathlib import Path

import numpy as np

from nembed._cli import common
from nembed._io.tables import writing

EXAMPLES = "nembed project digits.nembed new.csv -o places.csv --novelty"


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
    common.add_picture(parser)
    common.add_reading(parser)
    common.add_running(parser)


def run(options: argparse.Namespace) -> None:
    common.check_files(options, [], [options.model])
    model = common.load_map(options.model).set_params(**common.running_keywords(options))
    # The reader matches the names, so the model need not.
    table, labels = common.read_input(options, vars(model).pop("feature_names_in_", None))
    places = model.transform(table.rows)
    more = {"novelty": model.novelty(table.rows).astype(np.float32)} if options.novelty else {}
    common.write_map(options, table, labels, places, more)

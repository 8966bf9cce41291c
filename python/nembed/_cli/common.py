"""The options and steps that several commands share."""

import argparse
import csv
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nembed._backends.devices import DEVICES
from nembed._backends.interface import DeviceError
from nembed._cli import pictures
from nembed._io.annotated.conventions import store_map
from nembed._io.columns import find_column, listed
from nembed._io.models.loading import load
from nembed._io.tables import reading, writing
from nembed._io.tables.labels import read_labels
from nembed._io.tables.streams import ending_of
from nembed._io.tables.table import ReadOptions, Table, transposed, unused_name
from nembed._utils.types import Array

# What a user can cause, and gets as one line.
MISTAKES = (
    ValueError,
    OSError,
    MemoryError,
    FloatingPointError,
    ImportError,
    DeviceError,
    csv.Error,
)
# Of an option that takes names of columns.
NAMES: dict[str, Any] = {
    "type": lambda text: text.split(","),
    "metavar": "A,B,…",
    "action": "extend",
}


def say(message: str) -> None:
    print("nembed:", *message.split(), file=sys.stderr)


def add_reading(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the input")
    group.add_argument(
        "--features", **NAMES, help="the columns to use (default: all that hold measurements)"
    )
    group.add_argument("--ignore", **NAMES, default=[], help="columns to carry along but not use")
    add_dialect(group)
    group.add_argument(
        "--transpose",
        action="store_true",
        help="the points are columns, as in a .mtx of genes × cells",
    )
    group.add_argument(
        "--use-rep", metavar="KEY", help="for .h5ad: X or a key of obsm (default: as in scanpy)"
    )


def add_dialect(group: Any) -> None:
    group.add_argument(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether a first line of numbers names the columns",
    )
    group.add_argument(
        "--decimal", choices=[".", ","], metavar="MARK", help="'.' or ',' (default: found out)"
    )


def add_picture(parser: argparse.ArgumentParser, fits: bool) -> None:
    pictures.add_arguments(parser, fits)
    parser.add_argument(
        "--labels",
        metavar="FILE_OR_COLUMN",
        help="a label for each point, or a gene: colours the picture and goes into the output",
    )


def add_running(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("running")
    group.add_argument("--device", choices=DEVICES, default="auto", help="default: auto, the CPU")
    group.add_argument("--n-jobs", type=int, metavar="N", help="threads (default: all cores)")
    group.add_argument(
        "-v",
        "--verbose",
        action="count",
        default=int(sys.stderr.isatty()),
        help="show progress, as a terminal does anyway; twice for each iteration",
    )
    group.add_argument(
        "-q", "--quiet", action="store_const", const=0, dest="verbose", help="show no progress"
    )


def running_keywords(options: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(options, name) for name in ("device", "n_jobs", "verbose")}


def load_map(path: Path) -> Any:
    model = load(path)
    if not hasattr(model, "embedding_"):
        raise ValueError(f"{path} holds a {type(model).__name__}, not a map. Use it from Python.")
    return model


def check_files(options: argparse.Namespace, outputs: list[Path], inputs: list[Path]) -> None:
    is_annotated = ending_of(options.input) == ".h5ad"
    writing.check_format(options.output, takes_annotated=is_annotated)
    pictures.check_options(options)
    # An AnnData that is written back loses nothing.
    in_place = is_annotated and options.output.suffix.lower() == ".h5ad"
    read = [*inputs, options.labels, options.data, None if in_place else options.input]
    writing.check_outputs(
        [options.output, options.plot, options.atlas, options.colors, *outputs], read
    )


def read_input(options: argparse.Namespace, expected: Any = None) -> tuple[Table, str | None]:
    """The table, and which of its carried columns holds the labels."""
    read_options = ReadOptions(
        options.features,
        options.ignore,
        options.labels,
        None if expected is None or options.transpose else list(expected),
        options.header,
        options.decimal,
        options.use_rep,
    )
    is_annotated = ending_of(options.input) == ".h5ad"
    if options.transpose if is_annotated else options.use_rep:
        option = "--transpose" if is_annotated else "--use-rep"
        raise ValueError(f"{option} does not apply to {options.input}.")
    table = reading.read_table(options.input, read_options)
    if options.transpose:
        table = transposed(options.input, table, None if expected is None else list(expected))
    if table.carried and options.output.suffix.lower() == ".npy":
        table.notes.append(f"{options.output} has no room for {listed(list(table.carried))}")
    if options.labels is None:
        return table, None
    names = list(table.carried)
    if (place := find_column(options.labels, names)) is not None:
        return table, names[place]
    if not Path(options.labels).is_file():
        if (values := table.feature(options.labels)) is not None:
            return replace(table, carried=table.carried | {options.labels: values}), options.labels
        known = f" It has {listed(names + (table.names or []))}." if names or table.names else ""
        kind = "column or gene" if is_annotated else "column"
        raise ValueError(
            f"--labels {options.labels} is no file, and no {kind} of {options.input}.{known}"
        )
    ids = next(iter(table.carried.values()), None)
    is_unique = ids is not None and len(set(map(str, ids))) == len(ids)
    labels = read_labels(Path(options.labels), table.rows.shape[0], ids if is_unique else None)
    name = unused_name("label", names)
    return replace(table, carried=table.carried | {name: labels}), name


def tell(table: Table) -> None:
    while table.notes:
        say(table.notes.pop(0))


def write_map(
    options: argparse.Namespace, table: Table, labels: str | None, Z: Array, more: dict[str, Array]
) -> None:
    others = {name: column for name, column in table.carried.items() if name != labels}
    after = more | ({} if labels is None else {labels: table.carried[labels]})
    if options.output.suffix.lower() == ".h5ad":
        store_map(table.annotated, Z, more)
        writing.write_annotated(options.output, table.annotated)
    else:
        rows = (
            np.column_stack([Z, *more.values()]) if options.output.suffix.lower() == ".npy" else Z
        )
        writing.write_table(options.output, rows, writing.axis_names(Z.shape[1]), others, after)
    tell(table)

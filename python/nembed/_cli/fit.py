"""Map the rows of a file."""

import argparse
import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from nembed._cli import common
from nembed._cli.clusters import clusters_for, table_path, write_cluster_table
from nembed._cli.pictures import Pictures
from nembed._cli.reference import read_reference, reference_columns, reference_file
from nembed._compact.model import METRICS
from nembed._estimators.annotated import fit_annotated
from nembed._estimators.clustering import as_columns
from nembed._estimators.eigenmaps import LaplacianEigenmaps
from nembed._estimators.elastic import ElasticEmbedding
from nembed._estimators.log_elastic import LogElasticEmbedding
from nembed._estimators.model import Model
from nembed._estimators.sne import SNE, SymmetricSNE
from nembed._estimators.tabular import takes_any_column
from nembed._estimators.tsne import TSNE
from nembed._estimators.umap import UMAP
from nembed._io.tables import reading, writing
from nembed._io.tables.streams import ending_of
from nembed._io.tables.table import Table
from nembed._neighbors.metrics import canonical
from nembed._optimize.optimizers import OPTIMIZERS
from nembed._runtime.mpi import MpiCommunicator, mpi
from nembed._tables.frame import Frame
from nembed._tables.names import find_column, listed, required_columns
from nembed._tables.numbers import PLAIN
from nembed._tables.wishes import KINDS, Wishes
from nembed._utils.types import Array
from nembed._utils.warning import warn
from nembed.distributed._fit import fit_on
from nembed.nbody._methods import FIT_METHODS

_ESTIMATORS: dict[str, Callable[..., Model]] = {
    "log-elastic": LogElasticEmbedding,
    "elastic": ElasticEmbedding,
    "tsne": TSNE,
    "umap": UMAP,
    "symmetric-sne": SymmetricSNE,
    "sne": SNE,
    "eigenmaps": LaplacianEigenmaps,
}
_FREE_OF_UNITS = ("precomputed", "seuclidean", "mahalanobis", "canberra", "hamming", "jaccard")
_DOMINANT_SHARE = 0.9
_SAMPLED_ENTRIES = 1 << 20

EXAMPLES = """nembed fit table.csv --clusters --plot map.html
nembed fit cells.csv -o map.csv --labels cell_type --plot map.html
nembed fit vectors.parquet -o map.parquet --metric cosine --model text.nembed
nembed fit vectors.npy -o five.npy --objective umap --n-components 5 --min-dist 0
nembed fit today.csv -o map.csv --reference yesterday.csv --reliability
nembed fit cells.h5ad -o mapped.h5ad
mpiexec -n 8 nembed fit big.npy --mpi -o map.npy --checkpoint big.checkpoint"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, help=f"a row for each point: {reading.FORMATS}")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help=f"the map, as {writing.FORMATS}; cells.h5ad goes to cells.nembed.h5ad by default",
    )
    parser.add_argument(
        "--model",
        type=Path,
        metavar="FILE",
        help="saves the model, for nembed project and reconstruct",
    )
    parser.add_argument(
        "--compact",
        type=Path,
        metavar="FILE",
        help="saves a small model without the rows, for nembed project; or as FILE.onnx, for ONNX",
    )
    parser.add_argument(
        "--keep",
        **common.NAMES,
        default=[],
        help="columns that the model keeps beside --labels, for nembed project --transfer",
    )
    parser.add_argument(
        "--clusters",
        nargs="?",
        const=True,
        metavar="FILE",
        help="adds named clusters, and writes their table: map.csv has map.clusters.csv by default",
    )
    common.add_picture(parser, fits=True)
    parser.add_argument(
        "--objective", choices=_ESTIMATORS, default="log-elastic", help="default: %(default)s"
    )

    fit = parser.add_argument_group("keywords of the estimator", argument_default=argparse.SUPPRESS)
    fit.add_argument(
        "--n-components", type=int, metavar="N", help="the map's dimension (default: 2)"
    )
    fit.add_argument("--perplexity", type=float, help="the effective number of neighbours")
    fit.add_argument("--n-neighbors", type=int, metavar="K", help="the number of neighbours")
    fit.add_argument(
        "--bandwidth", type=float, metavar="SIGMA", help="a fixed width in place of a perplexity"
    )
    fit.add_argument("--metric", help="euclidean (default), cosine, correlation, precomputed, …")
    fit.add_argument(
        "--recall", type=float, metavar="SHARE", help="the share of true neighbours to find"
    )
    fit.add_argument(
        "--repulsion", type=float, metavar="LAMBDA", help="the final weight of the repulsion"
    )
    fit.add_argument(
        "--global-weight",
        type=float,
        metavar="FACTOR",
        help="how closely large distances or --reference are kept: 0 is off, 1 the default",
    )
    fit.add_argument(
        "--reference",
        metavar="FILE_OR_A,B",
        help="a layout to follow: an earlier map, columns of coordinates, or a key of obsm",
    )
    fit.add_argument("--method", choices=FIT_METHODS, help="how the repulsion is summed")
    fit.add_argument("--optimizer", choices=["auto", *OPTIMIZERS, "momentum"])
    fit.add_argument(
        "--init",
        metavar="START",
        help="pca (default), spectral or random; for .h5ad also paga or a key of obsm",
    )
    fit.add_argument("--max-iter", type=int, metavar="N", help="iterations in all")
    fit.add_argument(
        "--seed", type=int, dest="random_state", metavar="N", help="makes the map repeatable"
    )
    fit.add_argument(
        "--checkpoint",
        type=Path,
        metavar="FOLDER",
        help="keeps the fit's state, so that the same command resumes",
    )
    fit.add_argument(
        "--densmap", action="store_true", help="keeps sparse regions wide and dense ones small"
    )
    umap = parser.add_argument_group("for --objective umap", argument_default=argparse.SUPPRESS)
    umap.add_argument(
        "--min-dist", type=float, metavar="D", help="how tightly neighbours pack (default: 0.1)"
    )
    umap.add_argument("--spread", type=float, metavar="D", help="the map's scale (default: 1)")
    umap.add_argument("--n-epochs", type=int, metavar="N", help="scales the number of steps")
    group = common.add_reading(parser)
    group.add_argument(
        "--column",
        action="append",
        default=[],
        metavar="NAME=HOW",
        help="maps a column with a weight, such as 2, or as a kind: "
        f"{', '.join(KINDS[1:-1])}; or both, as text:2",
    )
    group.add_argument(
        "--raw", action="store_true", help="maps the columns of numbers unscaled, and no others"
    )
    group.add_argument(
        "--neighbors-key",
        metavar="KEY",
        help="for .h5ad: the stored neighbours to follow, if not scanpy's usual ones",
    )
    common.add_running(parser)
    parser.add_argument(
        "--mpi",
        action="store_true",
        help="under mpiexec: each rank takes its share of a .npy or IDX file",
    )


def run(options: argparse.Namespace) -> None:
    if options.mpi:
        return _run_on_ranks(options)
    model = _model(options)
    table, side, labels = _read_input(options, model)
    kept = _kept_columns(options, table, side, labels)
    pictures = Pictures(options, table, side, labels)
    if options.verbose:
        common.say(f"{table.rows.shape[0]:,} rows of {table.rows.shape[1]:,} features")
        common.tell(table)
    if table.annotated is None:
        if table.encoder is None and not options.raw:
            _warn_of_units(model, table)
        model.fit(table.for_model)
    elif options.features:
        genes = list(map(str, table.annotated.var_names))
        chosen = required_columns(options.input, options.features, genes, "gene")
        model.fit(table.annotated[:, chosen], use_rep="X")
    else:
        note = fit_annotated(
            model,
            table.annotated,
            options.use_rep.split(",") if "," in (options.use_rep or "") else options.use_rep,
            options.neighbors_key,
            for_new_cells=bool(options.model or options.compact),
            given=vars(options),
        )
        table.notes.append(note)
    _write(options, model, table, labels, kept, pictures)


def _read_input(options: argparse.Namespace, model: Model) -> tuple[Table, Table, str | None]:
    """Also gives the model its reference."""
    aside = [*options.keep, *reference_columns(options)]
    wishes_for = partial(_wishes, options, model) if takes_any_column(model) else None
    table, side, labels = common.read_input(options, aside=aside, wishes_for=wishes_for)
    if options.column and table.encoder is None:
        raise ValueError("--column is for a table, and for another objective than umap or tsne.")
    if "reference" in options:
        model.set_params(reference=read_reference(options, table, side, model.n_components))
    return table, side, labels


def _wishes(options: argparse.Namespace, model: Model, frame: Frame) -> Wishes:
    columns: dict[str, Any] = {}
    for text in options.column:
        name, _, how = text.rpartition("=")
        kind, _, weight = how.partition(":") if how[:1].isalpha() else ("auto", "", how)
        if not name or not PLAIN.fullmatch(weight or "1") or "," in weight:
            raise ValueError(
                f"--column takes NAME=KIND, NAME=WEIGHT or NAME=KIND:WEIGHT, not {text!r}."
            )
        columns[name] = kind, float(weight or 1)
    wishes = Wishes.of(frame, columns, model.metric)
    return replace(wishes, scales=False) if options.raw else wishes


def _warn_of_units(model: Model, table: Table) -> None:
    rows = table.rows
    if model.metric in _FREE_OF_UNITS or not isinstance(rows, np.ndarray):
        return
    # Among a few columns, or in a few rows, one may well have most of the variance.
    if rows.dtype.kind not in "iuf" or len(rows) < 10 or rows.shape[1] < 4:
        return
    stride = min(rows.size // _SAMPLED_ENTRIES, len(rows) // 10)
    with np.errstate(all="ignore"):
        variances = rows[:: max(1, stride)].var(axis=0, dtype=np.float64)
        column, share = int(variances.argmax()), variances.max() / variances.sum()
    if share > _DOMINANT_SHARE:
        name = repr(table.names[column]) if table.names else column + 1
        warn(
            f"column {name} holds {share:.0%} of the variance, so the map shows little "
            "else. Leave it out, or standardise the columns with --metric seuclidean."
        )


def _run_on_ranks(options: argparse.Namespace) -> None:
    comm = MpiCommunicator(mpi().COMM_WORLD)
    try:
        with comm.failing_together():
            model = _model(options)
            if not reading.is_one_array(options.input) or options.input.suffix.lower() == ".gz":
                raise ValueError(
                    "With --mpi each rank reads its own rows: give a .npy or a plain IDX file."
                )
            table, side, labels = _read_input(options, model)
            kept = _kept_columns(options, table, side, labels)
            pictures = Pictures(options, table, side, labels)
            fit_on(comm, model, table.rows[comm.even_share(len(table.rows))])
            if comm.rank == 0:
                _write(options, model, table, labels, kept, pictures)
    except (*common.MISTAKES, KeyboardInterrupt):
        if comm.rank == 0:
            raise
        raise SystemExit(1) from None


def _model(options: argparse.Namespace) -> Model:
    """Also checks the files that will be written."""
    estimator = _ESTIMATORS[options.objective]
    accepted = inspect.signature(estimator).parameters
    known = {name for each in _ESTIMATORS.values() for name in inspect.signature(each).parameters}
    keywords: dict[str, Any] = {
        name: value for name, value in vars(options).items() if name in known
    }
    for name in keywords.keys() - accepted:
        raise ValueError(
            f"--{name.replace('_', '-')} does not apply to --objective {options.objective}."
        )
    if options.compact and canonical(keywords.get("metric", "euclidean"), None)[0] not in (
        *METRICS,
        "sqeuclidean",
    ):
        raise ValueError(
            f"--compact takes the metrics {listed(METRICS)}, not {keywords['metric']!r}."
        )
    if options.keep and not (options.model or options.compact):
        raise ValueError("--keep names columns for the model, so it needs --model or --compact.")
    if options.neighbors_key and (options.features or ending_of(options.input) != ".h5ad"):
        raise ValueError("--neighbors-key is for an .h5ad file, and does not go with --features.")
    if options.output is None:
        if ending_of(options.input) == ".h5ad":
            options.output = options.input.with_suffix(".nembed.h5ad")
        elif not options.plot:
            raise ValueError("Name the file for the map with -o, such as -o map.csv.")
    earlier = reference_file(options)
    options.cluster_table = table_path(options)
    common.check_files(
        options,
        [options.model, options.compact, options.cluster_table],
        [earlier] if earlier else [],
    )
    return estimator(**keywords)


def _kept_columns(
    options: argparse.Namespace, table: Table, side: Table, labels: str | None
) -> dict[str, Array]:
    kept = (
        {}
        if labels is None or not (options.model or options.compact)
        else {labels: table.annotation(labels)}
    )
    names, more = list(table.carried), list(side.carried)
    for name in options.keep:
        if (place := find_column(name, names)) is not None:
            kept[names[place]] = table.annotation(names[place])
        elif (place := find_column(name, more)) is not None:
            kept[more[place]] = side.annotation(more[place])
        elif (values := table.feature(name)) is not None:
            kept[name] = values
        else:
            raise ValueError(
                f"--keep {name} is no column of {options.input}. It has {listed(names + more)}."
            )
    return kept


def _write(
    options: argparse.Namespace,
    model: Model,
    table: Table,
    labels: str | None,
    kept: dict[str, Array],
    pictures: Pictures,
) -> None:
    clusters = clusters_for(model, table, pictures.telling_columns()) if options.clusters else None
    if options.model or options.compact:
        if clusters is not None:
            model.annotate(clusters)
        if table.names is not None and table.annotated is None and table.encoder is None:
            model.feature_names_in_ = np.array(table.names, object)
        if table.counters:
            model._extras = model._extras | {"counters": list(table.counters)}
        model.annotate(kept)
        if options.compact:  # first, since it may be refused
            small, is_onnx = model.compact(), options.compact.suffix.lower() == ".onnx"
            (small.to_onnx if is_onnx else small.save)(options.compact)
        if options.model:
            model.save(options.model)
        if values := [name for name, each in model._annotations.items() if each.classes is None]:
            table.notes.append(
                f"the model keeps {listed(values)} as values to average, not classes"
            )
    more = {"reliability": model.reliability_} if options.reliability else {}
    if clusters is None:
        common.write_map(options, table, labels, model.embedding_, more)
    else:
        classes = {"cluster": clusters.names[clusters.level]}
        common.write_map(
            options, table, labels, model.embedding_, more | as_columns(clusters), classes
        )
        write_cluster_table(options.cluster_table, clusters, table)
    pictures.write(model.embedding_, more, model, clusters=clusters)
    common.tell(table)

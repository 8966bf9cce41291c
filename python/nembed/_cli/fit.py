"""Map the rows of a file."""

import argparse
import inspect
from collections.abc import Callable
from pathlib import Path

from nembed._cli.arrays import (
    axis_names,
    check_format,
    check_outputs,
    read_array,
    read_rows,
    write_rows,
)
from nembed._estimators.eigenmaps import LaplacianEigenmaps
from nembed._estimators.elastic import ElasticEmbedding
from nembed._estimators.log_elastic import LogElasticEmbedding
from nembed._estimators.model import Model
from nembed._estimators.sne import SNE, SymmetricSNE
from nembed._estimators.tsne import TSNE
from nembed._optimize.optimizers import OPTIMIZERS
from nembed._plot import picture_format, plot
from nembed._quality import class_numbers
from nembed.nbody._methods import METHODS

_ESTIMATORS: dict[str, Callable[..., Model]] = {
    "log-elastic": LogElasticEmbedding,
    "elastic": ElasticEmbedding,
    "tsne": TSNE,
    "symmetric-sne": SymmetricSNE,
    "sne": SNE,
    "eigenmaps": LaplacianEigenmaps,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input", type=Path, help="a .npy or IDX file with a row or an image for each point"
    )
    parser.add_argument("-o", "--output", type=Path, required=True, help="the map, as .csv or .npy")
    parser.add_argument(
        "--model", type=Path, help="saves the model, for nembed project and reconstruct"
    )
    parser.add_argument("--plot", type=Path, help="a picture of the map, such as map.png")
    parser.add_argument(
        "--labels", help="a file with a label for each point, to colour the picture"
    )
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
        "--repulsion", type=float, metavar="LAMBDA", help="the final weight of the repulsion"
    )
    fit.add_argument("--method", choices=METHODS, help="how the repulsion is summed")
    fit.add_argument("--optimizer", choices=["auto", *OPTIMIZERS])
    fit.add_argument("--init", choices=["pca", "spectral", "random"], help="where the points start")
    fit.add_argument("--max-iter", type=int, metavar="N", help="iterations in all")
    fit.add_argument("--n-jobs", type=int, metavar="N", help="threads (default: all cores)")
    fit.add_argument(
        "--seed", type=int, dest="random_state", metavar="N", help="makes the map repeatable"
    )
    fit.add_argument("-v", "--verbose", action="count", help="report progress")


def run(options: argparse.Namespace) -> None:
    estimator = _ESTIMATORS[options.objective]
    accepted = inspect.signature(estimator).parameters
    known = inspect.signature(LogElasticEmbedding).parameters
    keywords = {name: value for name, value in vars(options).items() if name in known}
    for name in keywords.keys() - accepted:
        raise ValueError(
            f"--{name.replace('_', '-')} does not apply to --objective {options.objective}."
        )
    model = estimator(**keywords)
    check_format(options.output)
    if options.plot:
        picture_format(options.plot)
    check_outputs([options.output, options.model, options.plot], [options.input, options.labels])
    X = read_rows(options.input)
    labels = None if options.labels is None else read_array(Path(options.labels))
    if labels is not None:
        class_numbers(labels, len(X))

    Z = model.fit_transform(X)
    write_rows(options.output, Z, axis_names(Z.shape[1]))
    if options.model:
        model.save(options.model)
    if options.plot:
        plot(Z[:, :3], labels, path=options.plot)

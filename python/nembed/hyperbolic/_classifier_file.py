"""A fitted classifier in a model file."""

import copy
from typing import Any

import numpy as np

from nembed._utils.archive import Archive, Unreadable, write_archive
from nembed._utils.files import PathLike
from nembed._utils.packing import pack_value, unpack_value
from nembed._utils.types import Array
from nembed._utils.validation import real_number, whole_number
from nembed._utils.version import __version__
from nembed.hyperbolic import _labels as labels
from nembed.hyperbolic import _training as training
from nembed.hyperbolic._geometry import ideal_points

ESTIMATOR = "BusemannClassifier"


def write(path: PathLike, model: Any) -> None:
    arrays: dict[str, Array] = {"prototypes_": model.prototypes_, "losses": model.loss_curve_}
    if model._scaling is not None:
        arrays["scaling"] = model._scaling
    for name, tensor in model.network_.state_dict().items():
        is_narrow = tensor.is_floating_point() and tensor.element_size() < 4
        arrays[f"network.{name}"] = (tensor.float() if is_narrow else tensor).cpu().numpy()
    keywords = model.get_params(deep=False) | {"network": None, "device": "auto"}
    if not isinstance(model.random_state, int | np.integer):
        keywords["random_state"] = None
    if model.prototypes is not None:
        keywords["prototypes"] = model.prototypes_
    names = getattr(model, "feature_names_in_", None)
    header = {
        "written_by": __version__,
        "estimator": ESTIMATOR,
        "keywords": {name: pack_value(value, name, arrays) for name, value in keywords.items()},
        "classes": labels.packed(model.classes_),
        "temperature": model.temperature_,
        "row_shape": model._row_shape,
        "has_own_network": model._scaling is None,
        "feature_names": None if names is None else list(names),
    }
    write_archive(path, header, arrays)


def read(archive: Archive, estimator: Any, network: Any) -> Any:
    header = archive.header
    if header["estimator"] != ESTIMATOR:
        raise Unreadable(f"The file holds a {header['estimator']}. Open it with nembed.load.")
    if header["has_own_network"] != (network is not None):
        raise Unreadable(
            "The file holds only your network's weights. Pass one of its shape as network=."
            if network is None
            else "The file holds the default network, so it takes no network=."
        )
    keywords = {name: unpack_value(value, archive) for name, value in header["keywords"].items()}
    model = estimator(**keywords | {"network": network})
    model.classes_ = labels.unpacked(header["classes"])
    model.prototypes_ = archive.array("prototypes_", np.float64, (len(model.classes_), None))
    ideal_points(model.prototypes_, "prototypes")
    model.loss_curve_ = archive.array("losses", np.float64, (None,))
    model.temperature_ = real_number(header["temperature"], "temperature", 1e-6)
    model._row_shape = tuple(whole_number(size, "a row's shape", 1) for size in header["row_shape"])
    model.n_features_in_, model._scaling = model._row_shape[0], None
    if header["feature_names"] is not None:
        model.feature_names_in_ = np.array(list(map(str, header["feature_names"])), object)

    torch = training.torch_module()
    if network is None:
        model._scaling = archive.array("scaling", np.float64, (2, *model._row_shape))
        if model._scaling[1].min() <= 0:
            raise ValueError("a scale is not positive")
        with training.seeded(0):
            model.network_ = training.default_network(
                model.n_features_in_, model.prototypes_.shape[1]
            ).double()
    else:
        model.network_ = copy.deepcopy(network)
    state = {
        name: torch.from_numpy(archive.array(f"network.{name}"))
        for name in archive.names("network.")
    }
    try:
        model.network_.load_state_dict(state)
    except RuntimeError as error:
        raise Unreadable(f"The network does not fit the file's weights: {error}") from None
    model.network_.eval()
    return model

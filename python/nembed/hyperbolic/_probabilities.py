"""From a network's outputs to the classes' probabilities."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from nembed._utils.types import Array, Doubles

# In one dimension this temperature gives logistic regression's probabilities.
PLAIN_TEMPERATURE = 2.0


def logits(outputs: Doubles, prototypes: Doubles) -> Doubles:
    """Minus the Busemann function, log(cosh r − c sinh r), for each prototype."""
    r = np.linalg.norm(outputs, axis=1, keepdims=True)
    cosines = np.clip(outputs @ prototypes.T / np.maximum(r, 1e-300), -1, 1)
    with np.errstate(divide="ignore"):
        values: Doubles = np.log(2) - np.logaddexp(np.log1p(-cosines) + r, np.log1p(cosines) - r)
    return values


def fitted_temperature(scores: Doubles, classes: Array) -> float:
    """As if one more row had gone wrong, so that a flawless sample gives no certainty."""
    doubt = 1 / (len(classes) + 2)

    def loss(log_temperature: float) -> float:
        logs = log_softmax(scores / np.exp(log_temperature), axis=1)
        return float(
            -(1 - doubt) * logs[np.arange(len(logs)), classes].mean() - doubt * logs.mean()
        )

    return float(np.exp(minimize_scalar(loss, bounds=(-7, 7)).x))

"""Trains under one of three losses, resumably, and scores the result."""

import math
import time
import zlib
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor
from tqdm import tqdm

from nembed import hyperbolic

from .images import Images, Split
from .muon import Muon
from .network import Network, varied

LOSSES = ("busemann", "squared-cosine", "cosine")
_BATCH_SIZE = 256
_WARM_UP = 0.05
_ADAM_RATE = 0.01
# A circle gives each class two neighbours. Mistakes cost less when those look like it.
_CIFAR_10_CIRCLE = "airplane ship truck automobile horse deer dog cat frog bird"


@dataclass(frozen=True)
class Recipe:
    loss: str = "busemann"
    dimension: int = 2
    slope: float = 0.1
    epochs: int = 40
    rate: float = 0.05
    width: int = 32
    seed: int = 0

    def name(self, data: Images) -> str:
        return f"cifar-{len(data.names)}-in-{self.dimension}-d-{self.loss}"


@dataclass(frozen=True)
class Result:
    prototypes: Any
    outputs: Any  # of the test images
    is_right: Any
    confidence: Any
    cpu_seconds: float  # of the training

    @property
    def auc(self) -> float:
        """The chance that a right answer has more confidence than a wrong one."""
        is_mixed = self.is_right.any() and not self.is_right.all()
        return float(roc_auc_score(self.is_right, self.confidence)) if is_mixed else math.nan

    def draw(self, data: Images, **where: Any) -> None:
        labels = np.array(data.names)[data.test.classes]
        points = hyperbolic.exponential_map(self.outputs)
        hyperbolic.plot_disc(points, labels, self.prototypes, classes=data.names, **where)


def train_and_test(
    data: Images, recipe: Recipe, checkpoint: Path | None = None, device: str = "cpu"
) -> Result:
    """Goes on from `checkpoint` if that exists, and writes it after each epoch."""
    torch.manual_seed(recipe.seed)
    network = Network(torch.from_numpy(data.train.inputs), recipe.width, recipe.dimension)
    points = _prototypes(data.names, recipe.dimension)
    run = _Run(network.to(device), _loss(recipe, points, device), data.train, recipe, device)
    if checkpoint is not None and checkpoint.exists():
        run.load(checkpoint)
    while run.epoch < recipe.epochs:
        run.train_epoch()
        if checkpoint is not None:
            run.save(checkpoint)
    outputs = _outputs(network, data.test, device)
    products, lengths = outputs @ points.T, np.linalg.norm(outputs, axis=1)
    is_right = products.argmax(axis=1) == data.test.classes
    # The cosine losses ignore an output's length, so their confidence is its best cosine.
    confidence = lengths if recipe.loss == "busemann" else products.max(axis=1) / lengths
    return Result(points, outputs, is_right, confidence, run.cpu_seconds)


def _prototypes(names: list[str], dimension: int) -> Any:
    points, circle = hyperbolic.prototypes(len(names), dimension), _CIFAR_10_CIRCLE.split()
    if dimension == 2 and sorted(names) == sorted(circle):
        return points[[circle.index(name) for name in names]]
    return points


def _loss(recipe: Recipe, points: Any, device: str) -> Callable[[Tensor, Tensor], Tensor]:
    if recipe.loss == "busemann":
        loss: torch.nn.Module = hyperbolic.BusemannLoss(points, recipe.slope)
        return loss.to(device)
    power = {"cosine": 1, "squared-cosine": 2}[recipe.loss]
    return partial(_cosine_loss, torch.from_numpy(points).float().to(device), power)


def _cosine_loss(points: Tensor, power: int, outputs: Tensor, classes: Tensor) -> Tensor:
    return (1 - torch.cosine_similarity(outputs, points[classes])).pow(power).mean()


class _Run:
    def __init__(
        self,
        network: Network,
        loss: Callable[[Tensor, Tensor], Tensor],
        split: Split,
        recipe: Recipe,
        device: str,
    ) -> None:
        self.network, self.loss, self.recipe, self.device = network, loss, recipe, device
        self.inputs, self.classes = torch.from_numpy(split.inputs), torch.from_numpy(split.classes)
        self.epoch, self.cpu_seconds = 0, 0.0
        weights = [each for each in network.body.parameters() if each.ndim > 1]
        others = [each for each in network.body.parameters() if each.ndim == 1]
        self.muon = Muon(weights, recipe.rate)
        self.adam = torch.optim.Adam([*others, *network.last.parameters()], betas=(0.9, 0.99))
        checksum = zlib.crc32(split.classes.tobytes(), zlib.crc32(split.inputs.tobytes()))
        self.settings = {**asdict(recipe), "checksum of the images": checksum}

    def train_epoch(self) -> None:
        start, epochs = time.process_time(), self.recipe.epochs
        # An epoch has its own random numbers, so a resumed run ends as an unbroken one would.
        torch.manual_seed(self.recipe.seed * epochs + self.epoch)
        count, steepest = len(self.classes), 1 + self.recipe.slope * self.recipe.dimension
        batches = torch.randperm(count).tensor_split(math.ceil(count / _BATCH_SIZE))
        bar = tqdm(batches, f"epoch {self.epoch + 1} of {epochs}", mininterval=1)
        self.network.train()
        for step, rows in enumerate(bar):
            done = (self.epoch + (step + 0.5) / len(batches)) / epochs
            share = min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
            self.muon.param_groups[0]["lr"] = share * self.recipe.rate
            self.adam.param_groups[0]["lr"] = share * _ADAM_RATE
            # Each image is mirrored in every other epoch.
            inputs = varied(self.inputs[rows], (rows + self.epoch) % 2 == 0, done)
            outputs = self.network(inputs.to(self.device))
            # Near a prototype's ray the Busemann loss is steep, and the images that are right
            # already would drown the others. So each image's gradient is cut. Under the other
            # losses it is that long only in the first steps, while the outputs are short.
            outputs.register_hook(lambda each: each.renorm(2, 0, steepest / len(each)))
            loss = self.loss(outputs, self.classes[rows].to(self.device))
            if not math.isfinite(value := loss.item()):
                raise FloatingPointError(f"The loss is {value}. Lower the learning rate.")
            self.network.zero_grad()
            torch.autograd.backward(loss)
            self.muon.step()
            self.adam.step()
            bar.set_postfix(loss=f"{value:.3f}", refresh=False)
        self.epoch += 1
        self.cpu_seconds += time.process_time() - start

    def save(self, path: Path) -> None:
        state = {name: getattr(self, name).state_dict() for name in ("network", "muon", "adam")}
        state |= {"settings": self.settings, "epoch": self.epoch, "cpu_seconds": self.cpu_seconds}
        # A kill in the middle of writing leaves the last epoch's file whole.
        draft = path.with_name(f"{path.name}.part")
        with draft.open("wb") as file:
            torch.save(state, file)
        draft.replace(path)

    def load(self, path: Path) -> None:
        try:
            state = torch.load(path, map_location="cpu", weights_only=True)
        except (EOFError, OSError, RuntimeError, UnpicklingError):
            raise ValueError(f"{path} is damaged. Delete it to train from the start.") from None
        for name, value in self.settings.items():
            if (saved := state["settings"][name]) != value:
                raise ValueError(
                    f"{path} is from another run: its {name} is {saved}, not {value}. "
                    "Delete it, or choose another folder for the results."
                )
        for name in ("network", "muon", "adam"):
            getattr(self, name).load_state_dict(state[name])
        self.epoch, self.cpu_seconds = state["epoch"], state["cpu_seconds"]


def _outputs(network: Network, split: Split, device: str) -> Any:
    """The mean of each image's output and its mirror image's."""
    network.eval()
    outputs = []
    with torch.no_grad():
        for inputs in torch.split(torch.from_numpy(split.inputs), _BATCH_SIZE):
            views = inputs, inputs.flip(3)
            outputs.append(torch.stack([network(view.to(device)) for view in views]).mean(0).cpu())
    return torch.cat(outputs).double().numpy()

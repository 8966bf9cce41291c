"""The Busemann paper's CIFAR experiment, with a network that is small enough for a CPU.

    pip install "nembed[torch]"
    python examples/cifar_busemann.py cifar-10-python.tar.gz

The archives are Krizhevsky's, from https://www.cs.toronto.edu/~kriz/cifar.html.
After an interruption, the same command goes on from the last whole epoch.
"""

import argparse
import os
import sys
from pathlib import Path

import torch
from cifar.images import read_images
from cifar.training import LOSSES, Recipe, train_and_test


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def parsed() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add, default = parser.add_argument, "default: %(default)s"
    add("images", type=Path, help="a CIFAR archive, or a folder with train/CLASS and test/CLASS")
    add(
        "--loss",
        choices=LOSSES,
        default=Recipe.loss,
        help=f"the others are (1 - cos)^2 and 1 - cos; {default}",
    )
    add("--dimension", type=positive, default=Recipe.dimension, help=f"of the ball; {default}")
    add("--slope", type=float, default=Recipe.slope, help=f"of the penalty; {default}")
    add("--epochs", type=positive, default=Recipe.epochs, help=default)
    add("--width", type=positive, default=Recipe.width, help=f"of the network; {default}")
    add("--device", choices=["cpu", "cuda"], help="default: cuda if PyTorch finds a GPU")
    add("--out", type=Path, default=Path("cifar-results"), help=default)
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("--device cuda needs an NVIDIA GPU and a build of PyTorch for it")
    if options.out.is_file():
        parser.error("--out must be a folder")
    if not 0 <= options.slope < float("inf"):
        parser.error("--slope must be a number from 0 upwards")
    return options


def main() -> None:
    options = parsed()
    device = options.device or ("cuda" if torch.cuda.is_available() else "cpu")
    recipe = Recipe(
        options.loss, options.dimension, options.slope, options.epochs, width=options.width
    )
    data = read_images(options.images)
    if recipe.dimension == 1 and len(data.names) > 2:
        raise ValueError("One dimension has room for two classes. Raise --dimension.")
    options.out.mkdir(parents=True, exist_ok=True)
    if not os.access(options.out, os.W_OK):
        raise PermissionError(f"{options.out} cannot be written to. Choose another --out.")
    checkpoint = options.out / f"{recipe.name(data)}.pt"
    if checkpoint.exists():
        print(f"Going on from {checkpoint}.")

    result = train_and_test(data, recipe, checkpoint, device)
    print(f"{result.is_right.mean():.1%} of the test images are right.")
    print(f"The confidence tells right from wrong with an AUC of {result.auc:.3f}.")
    if recipe.dimension == 2:
        result.draw(data, path=(picture := checkpoint.with_suffix(".png")))
        print(f"The disc is in {picture}.")


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError, FloatingPointError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("Interrupted. The same command resumes.")

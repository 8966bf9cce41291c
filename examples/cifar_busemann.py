"""The paper's CIFAR experiment: a ResNet-32 trained with the Busemann loss.

NOT RUN: it needs a GPU, torchvision and some hours, and none of its results has been measured.

    python examples/cifar_busemann.py --classes 100 --dimension 5
"""

import argparse
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

from nembed import hyperbolic


def convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
    )


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.stride, self.added = outputs // inputs, outputs - inputs
        self.body = nn.Sequential(
            convolution(inputs, outputs, self.stride), nn.ReLU(), convolution(outputs, outputs)
        )

    def forward(self, x: Tensor) -> Tensor:
        shortcut = nn.functional.pad(
            x[:, :, :: self.stride, :: self.stride], (0, 0, 0, 0, 0, self.added)
        )
        return torch.relu(self.body(x) + shortcut)


def resnet32(dimension: int) -> nn.Module:
    widths = [16] * 6 + [32] * 5 + [64] * 5
    blocks = map(Residual, widths, widths[1:])
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, dimension)
    return nn.Sequential(convolution(3, 16), nn.ReLU(), *blocks, *head)


def images(folder: Path, classes: int, train: bool) -> DataLoader[tuple[Tensor, int]]:
    varied = (
        [transforms.RandomCrop(32, padding=4), transforms.RandomHorizontalFlip()] if train else []
    )
    steps = transforms.Compose([*varied, transforms.ToTensor(), transforms.Normalize(0.48, 0.26)])
    kind = datasets.CIFAR10 if classes == 10 else datasets.CIFAR100
    return DataLoader(kind(folder, train, steps, download=True), 128, shuffle=train, num_workers=4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classes", type=int, choices=[10, 100], default=10)
    parser.add_argument("--dimension", type=int, default=2)
    parser.add_argument("--slope", type=float, default=0.1)
    parser.add_argument("--data", type=Path, default=Path("cifar"))
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()
    device = options.device

    train, test = (images(options.data, options.classes, train) for train in (True, False))
    network = resnet32(options.dimension).to(device)
    prototypes = hyperbolic.prototypes(options.classes, options.dimension)
    criterion = hyperbolic.BusemannLoss(prototypes, options.slope).to(device)
    optimizer = torch.optim.Adam(network.parameters(), lr=5e-4, weight_decay=5e-5)
    schedule = torch.optim.lr_scheduler.MultiStepLR(optimizer, [1000, 1100], gamma=0.1)
    for epoch in range(1, 1111):
        network.train()
        for x, y in train:
            optimizer.zero_grad()
            criterion(network(x.to(device)), y.to(device)).backward()
            optimizer.step()
        schedule.step()
        if epoch % 10 == 0:
            network.eval()
            with torch.no_grad():
                directions = criterion.prototypes.float().T
                right = [(network(x.to(device)) @ directions).argmax(1).cpu() == y for x, y in test]
            print(f"epoch {epoch}: test accuracy {torch.cat(right).float().mean():.3f}")


if __name__ == "__main__":
    main()

"""A residual network that is small enough for a CPU, and how images are shown to it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_PATCH, _PATTERNS = 4, 16
_IMAGES_FOR_WHITENING = 1000
_MOST_SHIFT = 2
# Small images cost less, and teach as much early on: from this share of the epochs on, this side.
_SIDES = {0.0: 16, 0.15: 24, 0.55: 32}


class Network(nn.Module):
    """Six convolutions give each image its features, and three layers map those to the outputs.

    Ten classes cannot be pulled apart in the plane by a linear layer alone, hence the two others.
    """

    def __init__(self, images: Tensor, width: int, dimension: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            _Whitening(images),
            _convolution(2 * _PATTERNS, 2 * width, nn.MaxPool2d(2)),
            _Residual(_convolution(2 * width, 2 * width)),
            _convolution(2 * width, 4 * width),
            _Residual(_convolution(4 * width, 4 * width)),
            nn.MaxPool2d(2),
            _convolution(4 * width, 6 * width),
            _convolution(6 * width, 8 * width),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            _dense(8 * width, 8 * width),
            _dense(8 * width, 8 * width),
        )
        self.last = nn.Linear(8 * width, dimension)

    def forward(self, inputs: Tensor) -> Tensor:
        with torch.autocast(inputs.device.type, torch.bfloat16, has_bfloat16(inputs.device)):
            hidden = self.body(inputs)
        # bfloat16 is too coarse for the angle to a prototype.
        outputs: Tensor = self.last(hidden.float())
        return outputs


def varied(images: Tensor, is_flipped: Tensor, done: float) -> Tensor:
    """Bytes, shrunk early in the training, each shifted at random, and some mirrored."""
    side = max(side for start, side in _SIDES.items() if done >= start)
    if side != images.shape[-1]:
        images = functional.interpolate(images, side, mode="bilinear", antialias=True)
    places = torch.arange(side) + torch.randint(-_MOST_SHIFT, _MOST_SHIFT + 1, (2, len(images), 1))
    rows, columns = side - 1 - (side - 1 - places.abs()).abs()  # reflected at the edges
    columns = torch.where(is_flipped[:, None], columns.flip(1), columns)
    each = torch.arange(len(images))[:, None, None]
    return images.permute(0, 2, 3, 1)[each, rows[:, :, None], columns[:, None]].permute(0, 3, 1, 2)


class _Whitening(nn.Module):
    """A fixed first layer: the principal components of patches, at unit variance, in both signs."""

    filters: Tensor

    def __init__(self, images: Tensor) -> None:
        super().__init__()
        sample = images[torch.randperm(len(images))[:_IMAGES_FOR_WHITENING]] / 255
        patches = functional.unfold(sample, _PATCH, stride=_PATCH).transpose(0, 1).flatten(1)
        variances, patterns = torch.linalg.eigh(patches.cov())
        filters = (patterns / (variances + 5e-4).sqrt()).T[-_PATTERNS:]
        self.register_buffer("filters", torch.cat([filters, -filters]).view(-1, 3, _PATCH, _PATCH))

    def forward(self, images: Tensor) -> Tensor:
        pixels = (images / 255 - 0.5).contiguous(memory_format=torch.channels_last)
        return functional.conv2d(pixels, self.filters, stride=2, padding=1).relu_()


class _Residual(nn.Module):
    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, x: Tensor) -> Tensor:
        total: Tensor = x + self.inner(x)
        return total


def _convolution(inputs: int, outputs: int, *pooling: nn.Module) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    layer.weight.data = layer.weight.data.contiguous(memory_format=torch.channels_last)
    return nn.Sequential(layer, *pooling, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _dense(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU())


def has_bfloat16(device: torch.device) -> bool:
    """Where the processor would emulate it, float32 is faster."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    # PyTorch has no public way to ask, and its older versions none at all.
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())

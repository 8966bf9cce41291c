"""The loss as a PyTorch module."""

from typing import TYPE_CHECKING, Any

from nembed._utils.extras import import_extra
from nembed._utils.validation import as_matrix, one_of, real_number
from nembed.hyperbolic._geometry import ideal_points, loss_and_gradient

if TYPE_CHECKING:
    import torch
else:
    torch = import_extra("torch", "torch", "BusemannLoss")


class _Loss(torch.autograd.Function):
    """Differentiating the formula itself gives NaN at the origin and on a prototype's ray."""

    @staticmethod
    def forward(context: Any, x: Any, p: Any, penalty: float) -> Any:
        loss, gradient = loss_and_gradient(torch, x, p, penalty)
        context.save_for_backward(gradient)
        return loss

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, outer: Any) -> Any:
        return outer[..., None] * context.saved_tensors[0], None, None


class BusemannLoss(torch.nn.Module):
    """The penalised Busemann loss of a network's outputs, before the exponential map.

    Parameters
    ----------
    prototypes : array or tensor of shape (n_classes, dimension)
        Rows of length 1.
    slope : float, default 0.1
        The penalty φ is this times the dimension.
    reduction : "mean", "sum" or "none"

    Call it with outputs of shape (n, dimension) and class numbers of shape (n,).
    """

    prototypes: torch.Tensor

    def __init__(self, prototypes: Any, slope: float = 0.1, reduction: str = "mean") -> None:
        super().__init__()
        points = ideal_points(as_matrix(prototypes, "prototypes"), "prototypes")
        self.register_buffer("prototypes", torch.from_numpy(points))
        self.penalty = real_number(slope, "slope") * points.shape[1]
        self.reduction = one_of(reduction, "reduction", ("mean", "sum", "none"))

    def forward(self, outputs: torch.Tensor, classes: torch.Tensor) -> torch.Tensor:
        count, dimension = self.prototypes.shape
        if outputs.shape != (*classes.shape, dimension):
            raise ValueError(
                f"For classes of shape {tuple(classes.shape)} and prototypes of {dimension} "
                f"dimensions, the outputs cannot have the shape {tuple(outputs.shape)}."
            )
        if classes.is_floating_point() or ((classes < 0) | (classes >= count)).any():
            raise ValueError(f"The classes must be integers from 0 to {count - 1}.")
        x = outputs.to(torch.promote_types(outputs.dtype, torch.float32))
        function: Any = _Loss
        loss: torch.Tensor = function.apply(x, self.prototypes.to(x)[classes.long()], self.penalty)
        if self.reduction == "none":
            return loss
        return loss.mean() if self.reduction == "mean" else loss.sum()

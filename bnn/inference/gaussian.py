"""Gaussians as a network predicts them, in any dimension."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

# Of the trace. In float32 a covariance with a larger spread of variances can round to indefinite.
JITTER = 1e-6


class Moments(NamedTuple):
    """A prediction, whose whole covariance is the sum of its two parts (equations 10 and 11)."""

    mean: Tensor  # [row, axis]
    aleatoric: Tensor  # [row, axis, axis]
    epistemic: Tensor  # [row, axis, axis]

    def take(self, rows: Tensor) -> Moments:
        """The chosen rows."""
        return Moments(*(part[rows] for part in self))


def covariance_size(axes: int) -> int:
    """How many outputs of a network make one covariance."""
    return axes * (axes + 1) // 2


def covariance(raw: Tensor, axes: int) -> Tensor:
    """[..., covariance_size] -> [..., axis, axis], positive definite whatever the input.

    The Cholesky factor is a unit triangle whose rows are scaled, so the first `axes` numbers are
    logarithms of sigmas, the others have no unit, and zeros give the identity. It exports to ONNX.
    """
    eye = torch.eye(axes, dtype=raw.dtype, device=raw.device)
    below = [row * axes + column for row in range(axes) for column in range(row)]
    place = torch.eye(axes * axes, dtype=raw.dtype, device=raw.device)[below]
    triangle = eye + (raw[..., axes:] @ place).reshape(*raw.shape[:-1], axes, axes)
    factor = raw[..., :axes, None].clamp(-12, 12).exp() * triangle
    product = factor @ factor.transpose(-2, -1)
    return product + jitter(product)


def jitter(spread: Tensor) -> Tensor:
    """What to add to covariances [..., axis, axis] so that rounding leaves them definite."""
    eye = torch.eye(int(spread.shape[-1]), dtype=spread.dtype, device=spread.device)
    return JITTER * (spread * eye).sum((-2, -1), keepdim=True) * eye


def log_density(error: Tensor, spread: Tensor) -> Tensor:
    """Of `error` [..., axis] under a Gaussian of zero mean and covariance `spread`."""
    factor = _factor(spread)
    constant = error.shape[-1] * math.log(2 * math.pi)
    total = _whitened(factor, error[..., None]) + _log_determinant(factor) + constant
    return (-total / 2).to(error.dtype)


def mahalanobis(error: Tensor, spread: Tensor) -> Tensor:
    """The squared length of `error` [..., axis], in sigmas of the covariance `spread`."""
    return _whitened(_factor(spread), error[..., None]).to(error.dtype)


def divergence(target: Tensor, fitted: Tensor) -> Tensor:
    """KL(N(0, target) || N(0, fitted)) for covariances [..., axis, axis]. It has no unit."""
    target_factor, factor = _factor(target), _factor(fitted)
    logs = _log_determinant(factor) - _log_determinant(target_factor)
    return ((_whitened(factor, target_factor) - target.shape[-1] + logs) / 2).to(fitted.dtype)


def _factor(spread: Tensor) -> Tensor:
    """A diverged network gives NaN here, which the optimisers skip, where `cholesky` raises."""
    factor: Tensor = torch.linalg.cholesky_ex(spread.double()).L
    return factor


def _whitened(factor: Tensor, columns: Tensor) -> Tensor:
    solved: Tensor = torch.linalg.solve_triangular(factor, columns.double(), upper=False)
    return solved.square().sum((-2, -1))


def _log_determinant(factor: Tensor) -> Tensor:
    return 2 * factor.diagonal(dim1=-2, dim2=-1).log().sum(-1)

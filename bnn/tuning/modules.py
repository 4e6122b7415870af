"""A trained network as torch modules, and from there as one ONNX file."""

import json
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from bnn.export import export
from bnn.tuning.preprocessing import TINY
from bnn.tuning.regression import Network
from bnn.tuning.training import Layer
from bnn.tuning.tuned import INPUT, OUTPUTS

_ACTIVATIONS = {"relu": nn.ReLU, "hardswish": nn.Hardswish}


class Inputs(nn.Module):
    """A table's numbers -> the first layer's inputs. Offsets leave in double precision."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.norm = network.scaler.norm
        self.offset = torch.tensor(network.scaler.offset)
        self.gain = torch.tensor(network.scaler.gain)
        self.projection = None if network.projection is None else torch.tensor(network.projection)

    def forward(self, features: Tensor) -> Tensor:
        if self.norm is not None:
            length = (features.abs() ** self.norm).sum(1, keepdim=True) ** (1 / self.norm)
            features = features / (length + TINY)
        scaled = ((features - self.offset) * self.gain).float()
        return scaled if self.projection is None else scaled @ self.projection


class Whole(nn.Module):
    """`core` between a network's preprocessing and its targets' own units.

    `core` gives a mean, or a mean and two covariances.
    """

    def __init__(self, network: Network, core: nn.Module) -> None:
        super().__init__()
        self.inputs, self.core = Inputs(network), core
        self.centre, self.unit = torch.tensor(network.centre), torch.tensor([network.unit]).double()

    def forward(self, features: Tensor) -> tuple[Tensor, ...]:
        said = self.core(self.inputs(features))
        mean, *spreads = said if isinstance(said, tuple) else (said,)
        covariances = [spread.double() * self.unit**2 for spread in spreads]
        return self.centre + self.unit * mean.double(), *covariances


class Committee(nn.Module):
    """The mean of several networks' answers."""

    def __init__(self, members: Sequence[Whole]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, features: Tensor) -> tuple[Tensor, ...]:
        return (torch.stack([member(features)[0] for member in self.members]).mean(0),)


def linear(layer: Layer) -> nn.Linear:
    module = nn.Linear(*layer.weight.shape)
    module.load_state_dict(
        {"weight": torch.tensor(layer.weight.T), "bias": torch.tensor(layer.bias)}
    )
    return module


def body(network: Network) -> nn.Sequential:
    """The hidden layers."""
    activation = _ACTIVATIONS[network.activation]
    return nn.Sequential(*(m for each in network.layers[:-1] for m in (linear(each), activation())))


def plain(network: Network) -> Whole:
    """The network as it was trained."""
    return Whole(network, nn.Sequential(body(network), linear(network.layers[-1])))


def export_model(whole: nn.Module, features: Sequence[str], targets: Sequence[str]) -> bytes:
    """The file that `TunedModel` opens. It names the columns that go in and come out."""
    example = torch.ones(2, len(features), dtype=torch.float64)
    names = {"features": json.dumps(list(features)), "targets": json.dumps(list(targets))}
    return export(whole, [example], [INPUT], list(OUTPUTS[: len(whole(example))]), names)

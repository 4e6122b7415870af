"""The two built-in search spaces of a fully connected network."""

from bnn.tuning.space import Choice, Range, Space

SCALERS = ("l1", "l2", "standard", "minmax", "none")
PROJECTIONS = ("pca", "whitened", "none")
ACTIVATIONS = ("relu", "hardswish")
LOSSES = ("squared", "distance")

PAPER_COMPONENTS = 7
MAX_COMPONENTS = 512


def paper_space(columns: int) -> Space:
    """Table I of the tuning paper. What the paper does not vary stands at one value."""
    units = Range(12, 256, (1, 4096), log=True, whole=True)
    dropout = Range(0, 0.75, (0, 0.95))
    components = min(columns, PAPER_COMPONENTS)
    return Space(
        {
            "layers": Range(2, 2, (1, 16), whole=True),
            "units_1": units,
            "units_2": units,
            "dropout_1": dropout,
            "dropout_2": dropout,
            "learning_rate": Range(1e-6, 1, (1e-12, 1e12), log=True),
            "batch_size": Range(16, 128, (1, 8192), log=True, whole=True),
            "scaler": Choice(SCALERS, SCALERS),
            "projection": Choice(("pca",), PROJECTIONS),
            "components": Range(
                1, components, (1, columns), whole=True, idle_when=("projection", "none")
            ),
            "input_dropout": Range(0, 0, (0, 0.95)),
            "activation": Choice(("relu",), ACTIVATIONS),
            "loss": Choice(("squared",), LOSSES),
            "rate_decay": Range(0, 0, (0, 1)),
            "weight_decay": Range(0, 0, (0, 10)),
        }
    )


def wide_space(columns: int) -> Space:
    """All of Table I, and more of nearly everything."""
    wider = {
        "layers": [2, 4],
        "units_1": [12, 512],
        "units_2": [12, 512],
        "batch_size": [16, 256],
        "projection": PROJECTIONS,
        "components": [1, min(columns, MAX_COMPONENTS)],
        "input_dropout": [0, 0.6],
        "activation": ACTIVATIONS,
        "loss": LOSSES,
        "rate_decay": [0, 1],
        "weight_decay": [0, 0.2],
    }
    space = paper_space(columns)
    for name, wish in wider.items():
        space = space.changed(name, wish)
    return space


def default_space(columns: int) -> Space:
    """Table I where its seven components can hold every column, else the wide space."""
    return (paper_space if columns <= PAPER_COMPONENTS else wide_space)(columns)


PRESETS = {"auto": default_space, "paper": paper_space, "wide": wide_space}

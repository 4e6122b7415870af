"""Every way to get uncertainty, on any network.

    fitted = Predictor(body, features, data.targets)
    fit(fitted, data, budget)
    network = WAYS["bbk"](fitted, data, budget)   # inputs -> mean, aleatoric, epistemic

A way leaves the fit as it was, so that all can start from the same one.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, repeat

from torch import Tensor, nn

from bnn.inference import variational
from bnn.inference.adam import minibatches, minimise
from bnn.inference.predictor import Budget, Data, Predictor
from bnn.inference.teaching import TEACHINGS, Lesson, Teaching, teacher

Way = Callable[[Predictor, Data, Budget], nn.Module]
Likelihood = Callable[[Tensor, Tensor], Tensor]  # (inputs, targets) -> its log, [row]

ROUGH_SHARE = 0.5  # of the steps


def fit(network: Predictor, data: Data, budget: Budget) -> None:
    """Maximise the likelihood, in place. It also spares SGLD a long burn-in."""

    def loss(rows: Tensor, likelihood: Likelihood) -> Tensor:
        return -likelihood(data.inputs[rows], data.targets[rows]).mean()

    fit_around(network, network, loss, len(data.inputs), budget)


def fit_around(
    whole: nn.Module,
    head: Predictor,
    loss: Callable[[Tensor, Likelihood], Tensor],
    size: int,
    budget: Budget,
) -> None:
    """Fit a network that ends in `head`, by `loss(rows, the head's likelihood)`.

    The first steps take a rough likelihood. Under the true one, a young network explains whatever
    it has yet to learn as noise, and then has little reason to learn it.
    """
    rough = repeat(head.rough_likelihood, int(ROUGH_SHARE * budget.steps))
    likelihoods = chain(rough, repeat(head.log_likelihood))
    minimise(
        whole.train().parameters(),
        lambda pair: loss(*pair),
        zip(minibatches(size, budget.batch, budget.seed), likelihoods, strict=True),
        steps=budget.steps,
        learning_rate=budget.learning_rate,
        max_gradient=1.0,
    )
    whole.eval()


def distil(teaching: Teaching, fitted: Predictor, data: Data, budget: Budget) -> Predictor:
    """A student that answers in one pass (equation 18, by Adam)."""
    student, lessons = teaching.begin(fitted, data, budget)

    def loss(lesson: Lesson) -> Tensor:
        return teaching.loss(student(data.unlabelled[lesson.rows]), lesson.teacher).mean()

    study(student, loss, lessons, budget)
    return student


def study(
    student: nn.Module, loss: Callable[[Lesson], Tensor], lessons: Iterator[Lesson], budget: Budget
) -> None:
    """Lower the loss of the lessons, in place."""
    minimise(
        student.parameters(),
        loss,
        lessons,
        steps=budget.student_steps,
        learning_rate=budget.student_learning_rate,
        max_gradient=1.0,
    )


WAYS: dict[str, Way] = {
    "likelihood": lambda fitted, data, budget: fitted,
    "sgld": teacher,
    **{name: partial(distil, teaching) for name, teaching in TEACHINGS.items()},
    "dropout": variational.dropout,
    "backprop": variational.backprop,
}

"""Algorithm 1 of the tuning paper as a state machine: it hands out trials and hears their errors.

Who trains, and where, is not its concern: see `serial.py` and `parallel.py`.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from bnn.tuning.objective import Objective
from bnn.tuning.space import Config

# So many trials without one finite error end a study: something else is wrong.
MAX_FAILURES = 30

State = Literal["running", "complete", "stopped", "diverged", "crashed", "unfinished"]


@dataclass
class Trial:
    """One training, and what has been heard of it."""

    number: int
    config: Config
    seed: int
    state: State = "running"
    errors: list[float] = field(default_factory=list)  # at the first so many rungs
    heard_s: list[float] = field(default_factory=list)  # the study's time at each of them
    work_s: float = 0.0  # its worker's CPU time
    ended_s: float = 0.0
    note: str = ""

    @property
    def error(self) -> float:
        """Its lowest."""
        return min(self.errors, default=math.inf)

    @property
    def failed(self) -> bool:
        return self.state in ("diverged", "crashed")


@dataclass(frozen=True)
class Step:
    """What a worker says after a piece of a trial."""

    error: float | None  # None between rungs
    work_s: float
    crash: str | None = None


def steps(objective: Objective, config: Config, seed: int) -> Iterator[Step]:
    """Run a trial piece by piece. An exception is its last step."""
    start = time.process_time()
    try:
        for error in objective(config, seed):
            yield Step(error, time.process_time() - start)
            start = time.process_time()
    except Exception as error:
        yield Step(None, time.process_time() - start, f"{type(error).__name__}: {error}"[:500])


class Strategy(Protocol):
    """Chooses trials, and says which to give up."""

    def propose(self, trials: Sequence[Trial]) -> Config:
        """What to try after these, of which some may be running."""

    def stops(self, trial: Trial, trials: Sequence[Trial]) -> bool:
        """Whether to give up one of the trials, which has just reached a rung below the top."""


@dataclass(frozen=True)
class Limits:
    """A study ends with the first of these."""

    budget_s: float
    target: float | None = None
    max_trials: int | None = None


@dataclass
class Study:
    """Its time starts with its first trial's work, and goes on from that of earlier `trials`."""

    strategy: Strategy
    rungs: tuple[float, ...]
    limits: Limits
    seed: int = 0
    trials: list[Trial] = field(default_factory=list)
    on_end: Callable[[Trial], None] = lambda trial: None
    clock: Callable[[], float] = time.monotonic

    def __post_init__(self) -> None:
        self._earlier_s = max((trial.ended_s for trial in self.trials), default=0.0)
        self._zero: float | None = None
        self._lowest = min((trial.error for trial in self.trials), default=math.inf)

    @property
    def elapsed_s(self) -> float:
        return self._earlier_s if self._zero is None else self.clock() - self._zero

    @property
    def best(self) -> Trial | None:
        """The trial with the lowest error at any rung."""
        return min((t for t in self.trials if t.errors), key=lambda t: t.error, default=None)

    @property
    def over(self) -> bool:
        """Whether running trials should be cut. The budget waits for one finite error."""
        if self._lowest == math.inf:
            return sum(trial.failed for trial in self.trials) >= MAX_FAILURES
        reached = self.limits.target is not None and self._lowest <= self.limits.target
        return reached or self.elapsed_s >= self.limits.budget_s

    @property
    def open(self) -> bool:
        """Whether another trial may start."""
        return not self.over and len(self.trials) < (self.limits.max_trials or math.inf)

    def ask(self) -> Trial:
        """Choose the next trial."""
        number = max((trial.number for trial in self.trials), default=-1) + 1
        trial = Trial(number, self.strategy.propose(self.trials), self.seed * 10**6 + number)
        self.trials.append(trial)
        return trial

    def tell(self, trial: Trial, step: Step) -> None:
        """Hear a step. The trial goes on as long as its state is "running"."""
        if self._zero is None:
            self._zero = self.clock() - step.work_s - self._earlier_s
        trial.work_s += step.work_s
        if self.over:
            self._end(trial, "unfinished")
        elif step.crash is not None:
            trial.note = step.crash
            self._end(trial, "crashed")
        elif step.error is not None:
            self._score(trial, step.error)

    def close(self) -> None:
        """End the trials that still run, and forget those that never began."""
        self.trials[:] = [t for t in self.trials if t.state != "running" or t.work_s > 0]
        for trial in self.trials:
            if trial.state == "running":
                self._end(trial, "unfinished")

    def _score(self, trial: Trial, error: float) -> None:
        if not math.isfinite(error):
            self._end(trial, "diverged")
            return
        trial.errors.append(error)
        trial.heard_s.append(self.elapsed_s)
        self._lowest = min(self._lowest, error)
        if len(trial.errors) == len(self.rungs):
            self._end(trial, "complete")
        elif self.strategy.stops(trial, self.trials):
            self._end(trial, "stopped")

    def _end(self, trial: Trial, state: State) -> None:
        trial.state, trial.ended_s = state, self.elapsed_s
        self.on_end(trial)

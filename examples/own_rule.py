r"""Your own fusion rule, in three steps.

1. Write a function from the predicted position and the stations' likelihoods to the posterior.
   Each is a `Gaussian` in information form, so multiplying them means adding their two parts.
   The stations run it, so it must depend on its arguments alone.

2. Try it on the calibration vehicles, against the built-in rules and on the same likelihoods:

       bbk-sim compare --rules robust,product,examples/own_rule.py:one_vote_a_site \
           --set replay.split=calibration

3. When you have done tuning, run it in the stations, on the test vehicles:

       bbk-sim run --set fusion.rule=examples/own_rule.py:one_vote_a_site

This file travels to the stations as text, and the rule gets a calibration of its own.
"""

from collections import Counter
from collections.abc import Sequence

from bbk_sim import Gaussian


def one_vote_a_site(prior: Gaussian, likelihoods: Sequence[Gaussian]) -> Gaussian:
    """The paper's product, except that a site's sectors share a vote: they see the same paths."""
    sectors = Counter(each.site for each in likelihoods)
    return Gaussian(
        prior.information + sum(each.information / sectors[each.site] for each in likelihoods),
        prior.vector + sum(each.vector / sectors[each.site] for each in likelihoods),
    )

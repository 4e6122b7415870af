"""The tracker's input for one round, filled in as messages come."""

import math

import numpy as np

from nodes.protocol.messages import Share
from nodes.protocol.plan import Plan, Source
from nodes.tracking.interface import Tracking

STAMP_BYTES = 8  # before a stored or handed-over track: the round that made it, or 0 for none


class Gathering:
    """Each sender has its own column and each vehicle one prior, so nothing can count twice.

    Rows are copied as bytes: in a process that has just woken, a numpy call costs ten times more.
    """

    def __init__(self, plan: Plan, tracking: Tracking) -> None:
        vehicles = len(plan.fused)
        senders = sum(1 for source in plan.sources.values() if source.likelihoods)
        self._likelihood_bytes = 8 * tracking.likelihood_size
        self._track_bytes = 8 * tracking.track_size
        self._row_bytes = senders * self._likelihood_bytes
        self._likelihoods = bytearray(vehicles * self._row_bytes)
        self._priors = bytearray(vehicles * self._track_bytes)
        self._ranks = [(0, math.inf)] * vehicles

        self.had_prior = bytearray(vehicles)
        self.priors = np.frombuffer(self._priors).reshape(vehicles, tracking.track_size)
        self.likelihoods = np.frombuffer(self._likelihoods).reshape(
            vehicles, senders, tracking.likelihood_size
        )
        self.sites = np.zeros(senders, np.int64)
        self._sites = self.sites.data

    def add(self, source: Source, share: Share) -> bool:
        """Take a sender's rows, unless their size is not as the duties say."""
        column, likelihood_rows, posterior_rows = source
        _, _, sender, _, site, likelihoods, posteriors = share
        size, record = self._likelihood_bytes, STAMP_BYTES + self._track_bytes
        if (
            len(likelihoods) != size * len(likelihood_rows)
            or len(posteriors) != record * len(posterior_rows)
            or not 0 <= site < 2**31
        ):
            return False
        start = 0
        for row in likelihood_rows:
            place = row * self._row_bytes + column * size
            self._likelihoods[place : place + size] = likelihoods[start : start + size]
            self._sites[column] = site
            start += size
        start = 0
        for row in posterior_rows:
            self.offer(row, posteriors[start : start + record], sender)
            start += record
        return True

    def offer(self, row: int, posterior: bytes, sender: float) -> None:
        """Take this as the prior if it is the newest so far, or as new from a lower sender."""
        rank = int.from_bytes(posterior[:STAMP_BYTES], "little"), -sender
        if rank > self._ranks[row]:
            self._ranks[row] = rank
            self.had_prior[row] = 1
            size = self._track_bytes
            self._priors[row * size : (row + 1) * size] = posterior[STAMP_BYTES:]

# SPDX-License-Identifier: GPL-2.0
"""Interleaved repeats, and ratios that a few disturbed runs cannot move."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")
MAX_ROUNDS = 400


def interleave(jobs: Mapping[str, Callable[[], T]], seconds: float,
               min_rounds: int = 3) -> dict[str, list[T]]:
    """Run each job once a round, for about that long. Every other round runs backwards."""
    results: dict[str, list[T]] = {name: [] for name in jobs}
    deadline = time.monotonic() + seconds
    for done in range(MAX_ROUNDS):
        if done >= min_rounds and time.monotonic() > deadline:
            break
        for name in list(jobs)[::-1 if done % 2 else 1]:
            results[name].append(jobs[name]())
    return results


@dataclass(frozen=True)
class Ratio:
    """The median of the rounds' ratios, and a range for it."""

    value: float
    low: float
    high: float
    rounds: int

    @staticmethod
    def of(numerators: Sequence[float], denominators: Sequence[float]) -> Ratio:
        ratios = sorted(a / b for a, b in zip(numerators, denominators))
        count = len(ratios)
        # The sign test's 95% interval, which assumes no distribution. With too
        # few rounds for one, it is the whole range.
        outside = 0
        while sum(math.comb(count, i) for i in range(outside + 2)) <= 0.025 * 2**count:
            outside += 1
        return Ratio(statistics.median(ratios), ratios[outside], ratios[-1 - outside], count)

"""`dep_confidence`: the probability that head and label are right, calibrated on dev."""

from collections.abc import Sequence

import numpy
from numpy.typing import NDArray
from spacy.tokens import Span, Token

UNCALIBRATED = (1.0, 0.0)


def install_extensions() -> None:
    Token.set_extension("dep_confidence", default=None, force=True)
    Span.set_extension("dep_confidence", getter=mean_confidence, force=True)


def mean_confidence(span: Span) -> float | None:
    """The expected share of the span's words that are attached correctly."""
    values = [value for token in span if (value := token._.dep_confidence) is not None]
    return sum(values) / len(values) if values else None


def probability(log_odds: NDArray, scaling: Sequence[float]) -> NDArray:
    slope, bias = scaling
    return 0.5 + 0.5 * numpy.tanh(0.5 * (slope * log_odds.astype("float64") + bias))


def fit_scaling(log_odds: NDArray, is_right: NDArray) -> tuple[float, float]:
    """Platt scaling: the slope and bias that turn the model's log-odds into observed ones."""
    right, wrong = is_right.sum(), (~is_right).sum()
    if not right or not wrong:
        return UNCALIBRATED
    # Platt's soft targets keep the fit finite when the classes separate.
    targets = numpy.where(is_right, (right + 1) / (right + 2), 1 / (wrong + 2))
    inputs = numpy.stack([log_odds, numpy.ones_like(log_odds)], axis=1).astype("float64")
    # The curvature is at most this, so steps against it can't overshoot as Newton's can.
    step = numpy.linalg.pinv(inputs.T @ inputs / 4)
    scaling = numpy.zeros(2)
    for _ in range(500):
        scaling += step @ inputs.T @ (targets - probability(log_odds, scaling.tolist()))
    return float(scaling[0]), float(scaling[1])

"""The backward pass of the runtime's network. Gradients go to the Thinc layers that own them."""

from collections.abc import Callable

import numpy
from numpy import ndarray

from .runtime.fast_encoder import OPS, Encoder, Layer, Node, windows, word_keys
from .runtime.fast_parser import Head, with_ones

# For each embedding table: the rows that a batch used, and their gradients.
RowGradients = list[tuple[Node, ndarray, ndarray]]


class Dropout:
    def __init__(self, rate: float) -> None:
        self.rate = rate
        self.rng = numpy.random.default_rng(numpy.random.randint(2**31))

    def __call__(self, values: ndarray) -> ndarray | float:
        """Drop values in place. Returns what they were multiplied by."""
        if not self.rate:
            return 1.0
        mask = self.rng.random(values.shape, dtype="f") >= self.rate
        factors = mask * numpy.float32(1 / (1 - self.rate))
        values *= factors
        return factors


def encode(
    encoder: Encoder, docs: list[ndarray], dropout: Dropout
) -> tuple[ndarray, Callable[[ndarray], RowGradients]]:
    """Each doc's features to (words, width), and the function that takes the gradient back."""
    features = numpy.concatenate(docs)
    _, firsts, types = numpy.unique(word_keys(features), return_index=True, return_inverse=True)
    rows = encoder.table_rows(features[firsts])
    embeddings, backward_mixer = _apply(encoder.mixer, encoder.look_up(rows))
    padded, places = encoder.pad(embeddings.T[types], list(map(len, docs)))
    vectors = padded.T.copy()
    embedding_mask = dropout(vectors)
    reach, width = encoder.reach, encoder.width
    steps = []
    for layer in encoder.layers:
        outputs, backward_layer = _apply(layer, windows(vectors, reach))
        steps.append((backward_layer, dropout(outputs)))
        outputs += vectors[:, reach : reach + outputs.shape[1]]
        vectors = outputs

    def backward(d_words: ndarray) -> RowGradients:
        d_outputs: ndarray = numpy.zeros(vectors.shape, dtype="f")
        d_outputs.T[places - encoder.margin] = d_words
        for backward_layer, mask in reversed(steps):
            d_windows, words = backward_layer(d_outputs * mask), d_outputs.shape[1]
            d_inputs = numpy.zeros((width, words + 2 * reach), dtype="f")
            d_inputs[:, reach : reach + words] = d_outputs
            for shift, part in enumerate(d_windows.reshape(-1, width, words)):
                d_inputs[:, shift : shift + words] += part
            d_outputs = d_inputs
        d_embeddings = _sum_rows((d_outputs * embedding_mask).T[places], types, len(firsts))
        d_sums = backward_mixer(d_embeddings.T.copy()).reshape(len(rows), width, -1)
        found = []
        for table, own, d_sum in zip(encoder.tables, rows, d_sums):
            used, slots = numpy.unique(own.ravel(), return_inverse=True)
            found.append((table, used, _sum_rows(d_sum.T, slots.reshape(own.shape), len(used))))
        return found

    return vectors.T[places - encoder.margin], backward


def _apply(layer: Layer, inputs: ndarray) -> tuple[ndarray, Callable[[ndarray], ndarray]]:
    candidates = layer.candidates(inputs)
    standard = candidates.max(axis=0)
    chosen = candidates == standard
    factors = layer.standardize(standard)

    def backward(d_outputs: ndarray) -> ndarray:
        products = d_outputs * standard
        layer.norm.inc_grad("G", products.sum(axis=1))
        layer.norm.inc_grad("b", d_outputs.sum(axis=1))
        weighted_average = layer.average * layer.gain[:, 0]
        d_best = d_outputs * layer.gain
        d_best -= weighted_average @ d_outputs
        d_best -= standard * (weighted_average @ products)
        d_best *= factors
        d_candidates = numpy.multiply(chosen, d_best, out=candidates).reshape(-1, inputs.shape[1])
        d_weights = (d_candidates @ inputs.T).reshape(layer.pieces, layer.width, -1)
        layer.maxout.inc_grad("W", d_weights[:, :, :-1].transpose(1, 0, 2).copy())
        layer.maxout.inc_grad("b", d_weights[:, :, -1].T.copy())
        return layer.weights[:, :-1].T @ d_candidates

    return standard * layer.gain + layer.shift, backward


def backward_head(
    head: Head, vectors: ndarray, rows: ndarray, hidden: ndarray, gates: ndarray, d_scores: ndarray
) -> ndarray:
    """All steps of a batch at once. `gates` says how much of each piece went into `hidden`."""
    linear, lower, upper = head.layers
    upper.inc_grad("W", d_scores.T @ hidden)
    upper.inc_grad("b", d_scores.sum(axis=0))
    d_candidates = (gates * (d_scores @ head.upper.T)[:, None]).reshape(len(rows), -1)
    d_table = _sum_rows(d_candidates, rows, (len(vectors) + 1) * head.slots)
    d_table = d_table.reshape(len(vectors) + 1, -1)
    d_joined = d_table[1:].T @ with_ones(vectors)
    shape = (head.slots, head.pieces, head.hidden)
    lower.inc_grad("W", (d_joined @ head.linear.T).reshape(*shape, -1).swapaxes(1, 2).copy())
    lower.inc_grad("b", d_candidates.sum(axis=0).reshape(shape[1:]).T.copy())
    lower.inc_grad("pad", d_table[0].reshape(1, *shape).swapaxes(2, 3).copy())
    d_linear = head.lower.T @ d_joined
    linear.inc_grad("W", d_linear[:, :-1].copy())
    linear.inc_grad("b", d_linear[:, -1].copy())
    return d_table[1:] @ head.joined[:, :-1]


def _sum_rows(values: ndarray, targets: ndarray, size: int) -> ndarray:
    """Add each row of `values` to the one or several rows that `targets` names for it."""
    sums = numpy.zeros((size, values.shape[1]), dtype="f")
    values = numpy.ascontiguousarray(values)
    for column in targets.reshape(len(values), -1).T:
        OPS.scatter_add(sums, column.astype("int32"), values)
    return sums

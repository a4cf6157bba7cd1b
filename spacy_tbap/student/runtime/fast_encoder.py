"""spaCy's hash embeddings and window encoder, computed in NumPy from the same weights.

Arrays have a column for each word, so that maxout and layer norm run over contiguous rows.
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any, Generic, TypeVar

import numpy
from numpy import ndarray
from spacy.attrs import intify_attr
from spacy.tokens import Doc
from thinc.api import NumpyOps

OPS: Any = NumpyOps()
Node = Any  # a Thinc layer; its array types refuse NumPy's indexing
CACHE_ROWS = 1 << 15  # word types whose embeddings are kept
_FEW_WORDS = 32  # not worth a search for repeats
_BLOCK_WORDS = 384  # a layer's arrays for this many words stay in the processor's cache

_KEY_FACTORS = numpy.full(64, 0x9E3779B97F4A7C15, dtype="uint64").cumprod()

T = TypeVar("T")


def is_known_encoder(config: Mapping[str, Any]) -> bool:
    return (
        config.get("@architectures") == "spacy.Tok2Vec.v2"
        and config["embed"].get("@architectures") == "spacy.MultiHashEmbed.v2"
        and config["embed"]["include_static_vectors"] is False
        and config["encode"].get("@architectures") == "spacy.MaxoutWindowEncoder.v2"
    )


def nodes(model: Node, name: str) -> list[Node]:
    """A model's layers of one kind, in the order in which they run."""
    return [node for node in model.walk(order="dfs_pre") if node.name == name]


class Layer:
    """Maxout and layer norm."""

    def __init__(self, maxout: Node, norm: Node) -> None:
        self.maxout, self.norm = maxout, norm
        weights, bias = maxout.get_param("W"), maxout.get_param("b")
        self.width, self.pieces = bias.shape
        # Piece by piece, with the bias as the weights of an input that is always one.
        joined = numpy.concatenate([weights, bias[:, :, None]], axis=2)
        self.weights = joined.transpose(1, 0, 2).reshape(bias.size, -1)
        self.gain, self.shift = (norm.get_param(name)[:, None].copy() for name in "Gb")
        self.average = numpy.full(self.width, 1 / self.width, dtype="f")

    def __call__(self, inputs: ndarray) -> ndarray:
        outputs = reduce(numpy.maximum, self.candidates(inputs))
        self.standardize(outputs)
        outputs *= self.gain
        outputs += self.shift
        return outputs

    def candidates(self, inputs: ndarray) -> ndarray:
        """(inputs + 1, words) to (pieces, width, words)."""
        return (self.weights @ inputs).reshape(self.pieces, self.width, -1)

    def standardize(self, outputs: ndarray) -> ndarray:
        """Give each word mean 0 and variance 1, in place. Returns the factors."""
        outputs -= self.average @ outputs
        factors = (self.average @ numpy.square(outputs) + 1e-8) ** -0.5
        outputs *= factors
        return factors


def windows(vectors: ndarray, reach: int) -> ndarray:
    """Each word with its neighbours and a row of ones. `reach` words are lost at either end."""
    width, words = len(vectors), vectors.shape[1] - 2 * reach
    stacked = numpy.empty(((2 * reach + 1) * width + 1, words), dtype="f")
    for shift in range(2 * reach + 1):
        stacked[shift * width : (shift + 1) * width] = vectors[:, shift : shift + words]
    stacked[-1] = 1
    return stacked


def word_keys(features: ndarray) -> ndarray:
    """One odd 64-bit hash for each row of attributes."""
    return features @ _KEY_FACTORS[: features.shape[1]] | numpy.uint64(1)


class Encoder:
    def __init__(self, tok2vec: Node) -> None:
        self.attrs = list(map(intify_attr, nodes(tok2vec, "extract_features")[0].attrs["columns"]))
        self.tables = nodes(tok2vec, "hashembed")
        self.mixer, *self.layers = map(Layer, nodes(tok2vec, "maxout"), nodes(tok2vec, "layernorm"))
        self.width = self.mixer.width
        self.reach = nodes(tok2vec, "expand_window")[0].attrs["window_size"]
        self.margin = self.reach * len(self.layers)

    def features(self, doc: Doc) -> ndarray:
        return doc.to_array(self.attrs).reshape(len(doc), len(self.attrs))

    def table_rows(self, features: ndarray) -> list[ndarray]:
        """For each attribute, the four rows of its table that each word adds up."""
        return [
            OPS.hash(numpy.ascontiguousarray(ids), table.attrs["seed"]) % table.get_dim("nV")
            for ids, table in zip(features.T, self.tables)
        ]

    def look_up(self, rows: list[ndarray]) -> ndarray:
        """The mixer's input."""
        sums = [OPS.gather_add(t.get_param("E"), own) for t, own in zip(self.tables, rows)]
        return numpy.concatenate([*sums, numpy.ones((len(rows[0]), 1), dtype="f")], axis=1).T

    def pad(self, embeddings: ndarray, lengths: Sequence[int]) -> tuple[ndarray, ndarray]:
        """Give each doc a margin of zeros, as spaCy does. Also returns where the words now lie."""
        margins = self.margin * numpy.arange(1, len(lengths) + 1)
        places = numpy.arange(len(embeddings)) + margins.repeat(lengths)
        padded = numpy.zeros((places[-1] + 1 + self.margin, self.width), dtype="f")
        padded[places] = embeddings
        return padded, places


class CachingEncoder(Encoder):
    """An embedding depends on the word alone, so it is computed once for each word type."""

    def __init__(self, tok2vec: Node) -> None:
        super().__init__(tok2vec)
        self.keys = numpy.zeros(CACHE_ROWS, dtype="uint64")
        self.embeddings = numpy.zeros((CACHE_ROWS, self.width), dtype="f")
        self.lock = threading.Lock()

    def __call__(self, docs: Sequence[Doc]) -> ndarray:
        """(words, width) for all the docs, of which at least one has a word."""
        embeddings = self._embed(numpy.concatenate([self.features(doc) for doc in docs]))
        padded, places = self.pad(embeddings, list(map(len, docs)))
        encoded = numpy.empty_like(padded)
        for start in range(0, len(padded) - 2 * self.margin, _BLOCK_WORDS):
            vectors = padded[start : start + _BLOCK_WORDS + 2 * self.margin].T.copy()
            for layer in self.layers:
                inputs, vectors = vectors, layer(windows(vectors, self.reach))
                vectors += inputs[:, self.reach : self.reach + vectors.shape[1]]
            encoded[start : start + vectors.shape[1]] = vectors.T
        return encoded.take(places - self.margin, 0)

    def _embed(self, features: ndarray) -> ndarray:
        keys = word_keys(features)
        slots = (keys >> numpy.uint64(32)).astype("intp") % CACHE_ROWS
        with self.lock:
            embeddings = self.embeddings.take(slots, 0)
            missing = numpy.flatnonzero(self.keys[slots] != keys)
        if not len(missing):
            return embeddings
        new, repeats = missing, None
        if len(missing) > _FEW_WORDS:
            _, firsts, repeats = numpy.unique(keys[new], return_index=True, return_inverse=True)
            new = missing[firsts]
        for start in range(0, len(new), _BLOCK_WORDS):
            block = new[start : start + _BLOCK_WORDS]
            embeddings[block] = self.mixer(self.look_up(self.table_rows(features[block]))).T
        if repeats is not None:
            embeddings[missing] = embeddings[new[repeats]]
        with self.lock:
            self.keys[slots[new]] = keys[new]
            kept = new[self.keys[slots[new]] == keys[new]]  # words can compete for a slot
            self.embeddings[slots[kept]] = embeddings[kept]
        return embeddings


class Derived(Generic[T]):
    """What is computed from a model's weights: anew after they change, and never pickled."""

    def __init__(self, build: Callable[[Node], T]) -> None:
        self.build = build
        self.state: tuple[list[Node], list[object], T] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Derived, (self.build,)

    def get(self, model: Node) -> T:
        state = self.state
        if state is None or state[1] != _stamp(model, state[0]):
            biased = [node for node in model.walk() if "b" in node.param_names]
            state = self.state = (biased, _stamp(model, biased), self.build(model))
        return state[2]


def _stamp(model: Node, biased: list[Node]) -> list[object]:
    """Training and loading change the biases, and a new label replaces the last layer."""
    return [model.layers[-1].id, *(node.get_param("b").tobytes() for node in biased)]

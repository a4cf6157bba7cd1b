"""The model for spacy-transformers' `transformer` component, which any of its listeners can use.

Unlike the stock model it encodes sentence by sentence, gives each word wordpieces of its own,
cuts nothing off, and returns the sum of the last layers with gradients for all of them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy
from numpy.typing import NDArray
from spacy.tokens import Doc
from spacy_transformers.data_classes import FullTransformerBatch, TransformerData, WordpieceBatch
from thinc.api import Model, Ragged, get_array_module, torch2xp, xp2torch
from transformers.utils.generic import ModelOutput

from .encoder import EncoderShim
from .sentences import find_sentences

MAX_WORD_PIECES = 32  # the rest of a longer token, such as a URL, says nothing about syntax


@dataclass
class UnpaddedBatch(FullTransformerBatch):
    """Each doc's data is one sequence: the wordpieces of all its words."""

    def unsplit_by_doc(self, arrays: list[list[Any]]) -> Any:
        return get_array_module(arrays[0][0]).concatenate([own[0][0] for own in arrays])


class EncoderModel(Model):
    """Saves as its shim does, because Thinc's own format copies every weight twice more."""

    def to_bytes(self) -> bytes:
        return self.shims[0].to_bytes()

    def to_disk(self, path: Path | str) -> None:
        self.shims[0].to_disk(path)

    def from_bytes(self, bytes_data: bytes) -> "EncoderModel":
        shim: Any = self.shims[0].from_bytes(bytes_data)
        if shim.is_loaded:
            self.set_dim("nO", shim.width)
        return self


def build_transformer(name: str, shim: EncoderShim) -> Model:
    return EncoderModel(
        "transformer", _forward, init=_init, shims=[shim], dims={"nO": None}, attrs={"name": name}
    )


def _init(model: Model, X: Any = None, Y: Any = None) -> None:
    shim: Any = model.shims[0]
    if not shim.is_loaded:
        shim.load_pretrained(model.attrs["name"])
    model.set_dim("nO", shim.width)


def _forward(model: Model, docs: list[Doc], is_train: bool) -> tuple[UnpaddedBatch, Callable]:
    shim: Any = model.shims[0]
    pieces_of = split_words(shim.tokenizer, {t.text for d in docs for t in d if not t.is_space})
    sequences: list[list[int]] = []
    counts_by_doc = []
    for doc in docs:
        pieces = [pieces_of.get(token.text, []) for token in doc]
        if len(doc) and not any(pieces):
            pieces[0] = [shim.tokenizer.unk_token_id]
        counts_by_doc.append(numpy.array([len(own) for own in pieces], dtype="i"))
        for sentence in find_sentences(doc):
            if ids := [i for own in pieces[sentence.start : sentence.end] for i in own]:
                sequences.append(ids)
    vectors = shim.encode(sequences, is_train=is_train)
    cuts = numpy.cumsum([counts.sum() for counts in counts_by_doc])[:-1]
    all_ids = numpy.array([i for ids in sequences for i in ids], dtype="i")
    doc_data = [
        _doc_data(shim.tokenizer, *parts)
        for parts in zip(
            counts_by_doc,
            numpy.split(all_ids, cuts),
            model.ops.xp.split(torch2xp(vectors), cuts),
        )
    ]
    empty = FullTransformerBatch.empty(len(docs))
    batch = UnpaddedBatch(empty.spans, empty.wordpieces, empty.model_output, empty.align, doc_data)

    def backprop(d_vectors: Any) -> list[Doc]:
        shim.backprop(vectors, xp2torch(d_vectors, device=vectors.device))
        return docs

    return batch, backprop


def split_words(tokenizer: Any, words: set[str]) -> dict[str, list[int]]:
    """At least one wordpiece for each word, whatever the spacing around it."""
    if not words:
        return {}
    listed = list(words)
    encoded = tokenizer(
        [f" {word}" for word in listed],
        add_special_tokens=False,
        split_special_tokens=True,
        truncation=True,
        max_length=MAX_WORD_PIECES,
        return_attention_mask=False,
    )["input_ids"]
    pieces_of = {}
    for word, ids in zip(listed, encoded):
        # SentencePiece spends a piece on the space before a comma, which real text doesn't have.
        if len(ids) > 1 and not word[0].isalnum() and not tokenizer.decode(ids[:1]).strip():
            ids = ids[1:]
        pieces_of[word] = ids or [tokenizer.unk_token_id]
    return pieces_of


def _doc_data(tokenizer: Any, counts: NDArray, ids: NDArray, vectors: Any) -> TransformerData:
    if not len(counts):
        return TransformerData.empty()
    # Whitespace borrows a neighbour's piece, because max and first pooling fail on none.
    lengths = counts.clip(min=1)
    firsts = (counts.cumsum() - counts).clip(max=len(ids) - 1)
    indices = numpy.repeat(firsts - (lengths.cumsum() - lengths), lengths)
    indices += numpy.arange(len(indices))
    wordpieces: Any = (
        [tokenizer.convert_ids_to_tokens(ids.tolist())],
        ids[None],
        numpy.ones((1, len(ids)), dtype="f"),
        [len(ids)],
        None,
    )
    align: Any = (indices.astype("i"), lengths)
    # A copy, or one kept doc would keep its whole batch alive.
    output = ModelOutput(last_hidden_state=vectors[None].copy())
    return TransformerData(WordpieceBatch(*wordpieces), output, Ragged(*align))

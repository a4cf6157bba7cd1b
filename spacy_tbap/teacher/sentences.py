"""The sentences that the encoder and the parser both work on."""

from dataclasses import dataclass

import numpy
from numpy.typing import NDArray
from spacy.attrs import IS_SPACE, SENT_START
from spacy.pipeline import Sentencizer
from spacy.tokens import Doc, Token

from ..errors import InputError

MAX_WORDS = 5000  # in one given sentence: scoring arcs takes memory by the square
MAX_GUESSED_TOKENS = 120

_FULL_STOPS = frozenset(Sentencizer.default_punct_chars) | {"…"}
_OPENERS = frozenset("¿¡")


@dataclass
class SentenceSpan:
    start: int
    end: int
    words: NDArray  # indices of the tokens that are not whitespace


def find_sentences(doc: Doc) -> list[SentenceSpan]:
    """Boundaries that are set stay. Where they are unset, punctuation and blank lines decide."""
    if not len(doc):
        return []
    flags = doc.to_array(SENT_START).astype("int64")
    flags[0] = 1
    if not flags.all():
        _guess_starts(doc, flags)
    starts = numpy.flatnonzero(flags == 1).tolist()
    is_word = doc.to_array(IS_SPACE) == 0
    sentences = [
        SentenceSpan(start, end, start + numpy.flatnonzero(is_word[start:end]))
        for start, end in zip(starts, [*starts[1:], len(doc)])
    ]
    longest = max(sentences, key=lambda sentence: len(sentence.words))
    if len(longest.words) > MAX_WORDS:
        raise InputError(
            f"The sentence that starts {doc[longest.start : longest.start + 5].text!r} has "
            f"{len(longest.words):,} words, and tbap_parser takes at most {MAX_WORDS:,}."
        )
    return sentences


def _guess_starts(doc: Doc, flags: NDArray) -> None:
    start = weak_break = 0
    has_word = has_ended = False
    for token in doc:
        i = token.i
        if flags[i] == 0 and has_word and not token.is_space:
            before = doc[i - 1].text
            if before.count("\n") > 1 or (has_ended and _can_open(token)):
                flags[i] = 1
            elif "\n" in before or before in (";", ":", ","):
                weak_break = i
            if flags[i] == 0 and i - start >= MAX_GUESSED_TOKENS:
                start = weak_break if weak_break > start else i
                flags[start] = 1
        if flags[i] == 1:
            start, has_word, has_ended = i, False, False
        if not token.is_space:
            has_word = True
            is_stop = _FULL_STOPS.issuperset(token.text)
            has_ended = is_stop or (has_ended and token.is_punct and token.text not in ",;:")


def _can_open(token: Token) -> bool:
    """Whether a sentence can start here, given that a full stop came before."""
    before = token.nbor(-1)
    if token.is_punct:
        is_detached = bool(before.whitespace_) or before.is_space
        leans_right = not token.whitespace_ and not _FULL_STOPS.issuperset(token.text)
        return token.text in _OPENERS or (is_detached and leans_right)
    return before.text == "." or not token.text[0].islower()

"""`doc.noun_chunks` on UD labels, for the languages where spaCy has no rules that expect them."""

from collections.abc import Iterator

from spacy.errors import Errors
from spacy.language import Language
from spacy.tokens import Doc, Span, Token

_OTHER_LABEL_SCHEMES = ("en", "de")
_NOMINALS = {"nsubj", "obj", "iobj", "obl", "nmod", "appos", "vocative", "dislocated", "expl"}
_PREMODIFIERS = {"det", "amod", "nummod", "compound", "nmod:poss", "det:poss"}


def use_ud_noun_chunks(nlp: Language) -> None:
    if nlp.lang in _OTHER_LABEL_SCHEMES or nlp.vocab.get_noun_chunks is None:
        nlp.vocab.get_noun_chunks = noun_chunks


def noun_chunks(doclike: Doc | Span) -> Iterator[tuple[int, int, int]]:
    """Base noun phrases: a noun with the modifiers before it, and the rest of its name."""
    doc = doclike.doc
    if not doc.has_annotation("DEP"):
        raise ValueError(Errors.E029)
    label = doc.vocab.strings.add("NP")
    previous_end = 0
    for word in doclike:
        if word.i < previous_end or not _heads_chunk(word):
            continue
        start, end = word.i, word.i + 1
        for child in reversed(list(word.lefts)):
            if child.left_edge.i < previous_end:
                break
            if _is_premodifier(child):
                start = child.left_edge.i
            elif child.dep_ not in ("punct", "dep"):
                break
        for child in word.rights:
            if child.i == end and child.dep_.startswith("flat"):
                end += 1
        previous_end = end
        yield start, end, label


def _is_premodifier(word: Token) -> bool:
    is_listed = word.dep_ in _PREMODIFIERS or word.dep_.split(":")[0] in _PREMODIFIERS
    return is_listed and word.i < word.head.i


def _heads_chunk(word: Token) -> bool:
    """Nouns inside another noun's modifiers belong to its chunk."""
    inner = word
    while inner.i < inner.head.i or inner.dep_.startswith(("flat", "conj")):
        if inner.head.i == inner.i:
            break
        if _is_premodifier(inner) and _is_nominal(inner.head) and word.i < inner.head.i:
            return False
        inner = inner.head
    return _is_nominal(word)


def _is_nominal(word: Token) -> bool:
    if word.pos:
        return word.pos_ in ("NOUN", "PROPN", "PRON")
    # A pipeline with a private tag set has no UPOS, so the tree has to tell.
    if word.dep_.split(":")[0] in _NOMINALS or any(t.dep_ == "det" for t in word.lefts):
        return True
    return word.dep_ == "conj" and word.head.i < word.i and _is_nominal(word.head)

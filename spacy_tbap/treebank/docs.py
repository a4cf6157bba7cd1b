"""Between sentences and spaCy's Docs and DocBins."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy
from spacy.attrs import DEP, HEAD, SENT_START
from spacy.tokens import Doc, DocBin, Span
from spacy.tokens import Token as SpacyToken
from spacy.vocab import Vocab

from ..errors import InputError
from ..files import replacing
from .sentence import Sentence, Token, Word, tree_heads

ROOT = "ROOT"  # spaCy's spelling of UD's `root`
TAG_NAMES = {"upos": "POS", "xpos": "TAG", "morph": "MORPH", "lemma": "LEMMA"}  # UD's to spaCy's
TAG_ATTRS = tuple(TAG_NAMES.values())
_NOT_UPOS = ("SPACE", "EOL", "CONJ")  # spaCy's own additions, which a tagger may give to a word


def read_docs(path: Path, vocab: Vocab) -> Iterator[Doc]:
    try:
        return DocBin().from_disk(path).get_docs(vocab)
    except (OSError, ValueError, KeyError, zlib.error):
        raise InputError(f"{path}: not a DocBin file, or a damaged one") from None


def docs_to_bytes(docs: Iterable[Doc], *, user_data: bool = False) -> bytes:
    attrs = ["NORM", *TAG_ATTRS, "HEAD", "DEP", "SENT_START"]
    return DocBin(attrs=attrs, docs=docs, store_user_data=user_data).to_bytes()


def write_docs(docs: Iterable[Doc], path: Path) -> None:
    with replacing(path) as draft:
        draft.write_bytes(docs_to_bytes(docs))


def set_trees(doc: Doc, heads: Sequence[int], labels: Sequence[str], starts: Iterable[int]) -> None:
    """Replace a doc's parse. A root is its own head.

    An empty label marks an arc as missing; its head then only holds the sentence together.
    """
    if not len(doc):
        return
    ids = {label: doc.vocab.strings.add(label, allow_transient=False) for label in set(labels)}
    arcs = numpy.empty((len(doc), 2), dtype="uint64")
    arcs[:, 0] = (numpy.asarray(heads) - numpy.arange(len(doc))).astype("uint64")
    arcs[:, 1] = [ids[label] for label in labels]
    doc.from_array([HEAD, DEP], arcs)
    # spaCy derives boundaries from the arcs, and some non-projective trees mislead it.
    set_sentence_starts(doc, starts)


def set_sentence_starts(doc: Doc, starts: Iterable[int]) -> None:
    flags = numpy.full(len(doc), -1, dtype="int64")
    flags[list(starts)] = 1
    doc.from_array([SENT_START], flags.astype("uint64"))


def copy_attrs(doc: Doc, attrs: Sequence[str], vocab: Vocab | None = None) -> Doc:
    """A new doc with the same tokens and only these annotations, in `vocab` if one is given."""
    vocab = doc.vocab if vocab is None else vocab
    spaces = doc.to_array("SPACY").astype(bool).tolist()
    copy = Doc(vocab, words=[token.text for token in doc], spaces=spaces)
    if len(doc) and attrs:
        if vocab is not doc.vocab:
            for attr in {"NORM", "TAG", "MORPH", "LEMMA", "DEP"}.intersection(attrs):
                for key in set(doc.to_array(attr).tolist()):
                    vocab.strings.add(doc.vocab.strings[key])
        copy.from_array(list(attrs), doc.to_array(list(attrs)))
    return copy


def set_tags(token: SpacyToken, word: Word) -> None:
    token.pos_, token.tag_, token.lemma_ = word.upos, word.xpos, word.lemma
    token.set_morph(word.feats if word.upos or word.feats else None)


def words_doc(
    vocab: Vocab, sentences: Sequence[Sentence], *, tags: bool = True, trees: bool = True
) -> Doc:
    """A doc whose tokens are the treebank's words, with its sentence boundaries."""
    words: list[Word] = []
    spaces: list[bool] = []
    starts, heads, labels = [], [], []
    for sentence in sentences:
        start = len(words)
        starts.append(start)
        for token in sentence.tokens:
            words += token.words
            spaces += [True] * (len(token.words) - 1) + [token.space_after]
        spaces[-1] = sentence is not sentences[-1]
        for i, head in enumerate(tree_heads(words[start:]), start):
            heads.append(i if head < 0 else start + head)
            labels.append(spacy_label(words[i]))
    doc = Doc(vocab, words=[word.form for word in words], spaces=spaces)
    if tags:
        for spacy_token, word in zip(doc, words):
            set_tags(spacy_token, word)
    if trees:
        set_trees(doc, heads, labels, starts)
    else:
        set_sentence_starts(doc, starts)
    return doc


def spacy_label(word: Word) -> str:
    return ROOT if word.head == 0 else word.label or ""


def sentences_from_doc(doc: Doc) -> Iterator[Sentence]:
    """The doc's sentences, one word to a token. Whitespace tokens are left out."""
    spans = doc.sents if doc.has_annotation("SENT_START") else [doc[:]]
    for span in spans:
        if span.text.strip():
            yield sentence_from_span(span)


def sentence_from_span(span: Span) -> Sentence:
    doc = span.doc
    kept = [token for token in span if not token.text.isspace()]
    ids = {token.i: number for number, token in enumerate(kept, 1)}
    tokens = []
    has_root = False
    for token in kept:
        upos = "" if token.pos_ in _NOT_UPOS else token.pos_
        word = Word(token.text.strip(), None, None, token.lemma_, upos, token.tag_)
        word.feats = str(token.morph)
        head = token.head
        while head.text.isspace() and head.head.i != head.i:
            head = head.head
        if token.has_head() and (head.i == token.i or head.text.isspace()):
            if not has_root:
                word.head, word.label, has_root = 0, "root", True
        elif token.has_head() and head.i in ids:
            word.head, word.label = ids[head.i], token.dep_
        space_after = (
            token.i + 1 == len(doc)
            or token.text_with_ws[-1].isspace()
            or doc[token.i + 1].text[0].isspace()
        )
        tokens.append(Token(word.form, [word], space_after))
    return Sentence(tokens)

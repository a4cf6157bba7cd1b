import itertools
import re

import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy.tokens import Doc

from spacy_tbap.errors import InputError
from spacy_tbap.evaluation.scoring import ceiling, official_scores
from spacy_tbap.treebank.alignment import move_trees
from spacy_tbap.treebank.docs import sentences_from_doc
from spacy_tbap.treebank.multiword import MultiwordTable
from spacy_tbap.treebank.parsing import export_doc
from spacy_tbap.treebank.sentence import depths, paragraph_text

from .helpers import random_sentences, sample, sentences_of

VOCAB = spacy.blank("xx").vocab


def moved(tokens, *lines):
    doc = Doc(VOCAB, words=tokens)
    move_trees(sentences_of(*lines), doc)
    return [(token.head.text, token.dep_) if token.has_head() else None for token in doc]


@settings(max_examples=400)
@given(st.lists(random_sentences(), min_size=1, max_size=3), st.data())
def test_any_tokenization_gets_trees_over_the_same_text(sentences, data):
    text = paragraph_text(sentences)
    cuts = sorted({0, len(text), *data.draw(st.sets(st.integers(0, len(text))))})
    words = [text[start:end] for start, end in itertools.pairwise(cuts)]
    doc = Doc(VOCAB, words=words, spaces=[False] * len(words))
    move_trees(sentences, doc)
    assert doc.text == text
    offsets = doc.to_array("HEAD").astype("int64").tolist()
    assert -1 not in depths([i + offset if offset else -1 for i, offset in enumerate(offsets)])
    for sentence in doc.sents:
        assert [token.dep_ for token in sentence if not offsets[token.i]] == ["ROOT"]
        assert all(sentence.start <= t.i + offsets[t.i] < sentence.end for t in sentence)
    assert not any(doc[token.i + offsets[token.i]].is_space for token in doc)
    # The official scorer raises on a cycle, a second root or changed characters.
    exported = list(export_doc(doc, MultiwordTable.learn(sentences)))
    assert 0 <= official_scores(sentences, exported)["LAS"] <= 100


@given(random_sentences())
def test_the_treebanks_own_words_get_its_tree(sentence):
    for token in sentence.tokens:
        token.form = "".join(word.form for word in token.words)
    doc = Doc(VOCAB, words=[word.form for word in sentence.words])
    move_trees([sentence], doc)
    assert next(sentences_from_doc(doc)).words == sentence.words


def test_contraction_takes_its_first_words_arc():
    lines = ["1 Voy 0 root", "2-3 al _ _", "2 a 4 case", "3 el 4 det", "4 mar 1 obl"]
    assert moved(["Voy", "al", "mar"], *lines) == [("Voy", "ROOT"), ("mar", "case"), ("Voy", "obl")]


def test_merged_token_takes_its_highest_words_arc():
    lines = ["1 e 3 compound", "2 - 3 punct", "3 mail 4 nsubj", "4 works 0 root"]
    assert moved(["e-mail", "works"], *lines) == [("works", "nsubj"), ("works", "ROOT")]


def test_what_cant_be_decided_is_missing():
    split = moved(["(", "ok", "s", "go"], "1 (oks 2 obj", "2 go 0 root")
    assert split == [None, ("go", "obj"), None, ("go", "ROOT")]
    two_heads = moved(["a", "bc", "d"], "1 a 0 root", "2 b 1 obj", "3 c 4 det", "4 d 1 obl")
    assert two_heads == [("a", "ROOT"), None, ("a", "obl")]
    overlap = moved(["x", "a", "bc"], "1 x 0 root", "2 ab 1 obj", "3 c 1 obl")
    assert overlap == [("x", "ROOT"), ("x", "obj"), None]


def test_tokenizer_that_changes_text_is_refused():
    with pytest.raises(InputError, match="changes the text"):
        moved(["hola"], "1 Hola 0 root")


def test_export_restores_multiword_tokens():
    table = MultiwordTable.from_json(MultiwordTable.learn(sample("train")).to_json())
    nlp, dev = spacy.blank("es"), sample("dev.conllu")
    assert ceiling(dev, nlp, MultiwordTable({}))["LAS"] < 96.5
    assert ceiling(dev, nlp, table)["LAS"] > 98
    (sentence,) = sentences_of("1 Al 2 case", "2 zurcirlo 0 root", "3 Carlo 2 nsubj")
    assert [(word.form, word.head, word.label) for word in table.expand(sentence).words] == [
        ("A", 3, "case"),
        ("el", 3, "det"),
        ("zurcir", 0, "root"),
        ("lo", 3, "obj"),
        ("Carlo", 3, "nsubj"),
    ]


def test_ambiguous_form_is_split_by_its_label():
    split = ["1-2 des _ _", "1 de 3 case", "2 les 3 det", "3 x 0 root", ""]
    whole = ["1 des 2 det", "2 x 0 root", ""]
    table = MultiwordTable.learn(sentences_of(*split, *split, *whole))
    for label, forms in (("case", "de les x"), ("det", "des x")):
        (sentence,) = sentences_of(f"1 des 2 {label}", "2 x 0 root")
        assert [word.form for word in table.expand(sentence).words] == re.split(" ", forms)


def test_export_gives_only_universal_tags():
    doc = Doc(VOCAB, ["a", "b"], pos=["SPACE", "NOUN"], heads=[1, 1], deps=["det", "ROOT"])
    (sentence,) = export_doc(doc, MultiwordTable({}))
    assert [word.upos for word in sentence.words] == ["X", "NOUN"]

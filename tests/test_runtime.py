"""The wheel's fast runtime beside stock spaCy, on the same weights."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.pipeline import DependencyParser
from spacy.tokens import Doc

from spacy_tbap.student.production import add_student
from spacy_tbap.student.runtime import fast_encoder
from spacy_tbap.student.runtime.fast import accelerate
from spacy_tbap.student.runtime.fast_parser import FastParser
from spacy_tbap.student.runtime.fast_trees import write_trees
from spacy_tbap.treebank.docs import copy_attrs

from .helpers import SAMPLE, arcs, assert_trees, examples_of, fit, sample

TEXTS = (SAMPLE / "raw/news.txt").read_text(encoding="utf-8").splitlines()[:120]
ALL = ["HEAD", "DEP", "POS", "MORPH", "SENT_START"]


@pytest.fixture(scope="module")
def stock(student_folder):
    return spacy.load(student_folder)


@pytest.fixture(scope="module")
def fast(student_folder):
    return accelerate(spacy.load(student_folder))


def agreement(first, second, texts=TEXTS):
    pairs = zip(first.pipe(texts), second.pipe(texts), strict=True)
    return numpy.concatenate([(a.to_array(ALL) == b.to_array(ALL)).all(1) for a, b in pairs]).mean()


def smallest_margin(parser, doc):
    """Between the two best valid moves, anywhere on stock spaCy's way through the doc."""
    step_model, states = parser.model.predict([doc]), parser.moves.init_batch([doc])
    names = [parser.moves.get_class_name(i) for i in range(parser.moves.n_moves)]
    margins = []
    while states:
        scores = step_model.predict(states)
        valid = numpy.sort(scores[0, [parser.moves.is_valid(states[0], name) for name in names]])
        margins.append(valid[-1] - valid[-2] if len(valid) > 1 else numpy.inf)
        states = parser.transition_states(states, scores)
    return min(margins)


def assert_same_but_for_ties(stock, docs):
    docs = list(docs)
    for doc, expected in zip(docs, stock.pipe(doc.text for doc in docs), strict=True):
        if arcs(doc) != arcs(expected):
            unparsed = copy_attrs(expected, ["NORM", "SENT_START"])
            assert smallest_margin(stock.get_pipe("parser"), unparsed) < 1e-4


def test_every_component_is_swapped_and_agrees(stock, fast):
    assert all(type(pipe).__name__.startswith("Fast") for _, pipe in fast.pipeline)
    # One tie can move several arcs, and these texts are short.
    assert agreement(stock, fast) >= 0.999
    assert agreement(stock, fast, [" ".join(TEXTS[:40])]) >= 0.998
    assert_same_but_for_ties(stock, [*fast.pipe(TEXTS), *map(fast, TEXTS[:9])])
    assert numpy.allclose(fast(TEXTS[0]).tensor, stock(TEXTS[0]).tensor, atol=1e-4)


def test_differences_come_only_from_near_ties(student_folder):
    """Two moves get all but the same weights, so that rounding has something to decide."""
    pipelines = [spacy.load(student_folder), accelerate(spacy.load(student_folder))]
    for nlp in pipelines:
        parser = nlp.get_pipe("parser")
        one, twin = (parser.move_names.index(name) for name in ("L-nsubj", "L-advmod"))
        weights, bias = map(parser.model.get_ref("upper").get_param, "Wb")
        weights, bias = weights.copy(), bias.copy()
        signs = numpy.resize([1, -1], weights.shape[1])
        weights[twin], bias[twin] = weights[one] * (1 + 2e-7 * signs), bias[one]
        parser.model.get_ref("upper").set_param("W", weights)
        parser.model.get_ref("upper").set_param("b", bias)
    stock, fast = pipelines
    texts = [sentence.text for sentence in sample("dev.conllu")]
    margins = {True: [], False: []}
    for a, b in zip(stock.pipe(texts), fast.pipe(texts)):
        unparsed = copy_attrs(a, ["NORM", "POS", "MORPH", "SENT_START"])
        margins[arcs(a) == arcs(b)].append(smallest_margin(stock.get_pipe("parser"), unparsed))
    assert margins[False] and max(margins[False]) < 1e-4
    assert sum(margin > 1e-4 for margin in margins[True]) > 10


def test_parser_finds_the_same_boundaries_when_none_are_given(stock, fast):
    with stock.select_pipes(disable="senter"), fast.select_pipes(disable="senter"):
        assert agreement(stock, fast, TEXTS[:30]) >= 0.999


def test_full_cache_changes_nothing(stock, student_folder, monkeypatch):
    monkeypatch.setattr(fast_encoder, "CACHE_ROWS", 7)
    cramped = accelerate(spacy.load(student_folder))
    cramped.batch_size = 5
    assert agreement(stock, cramped, TEXTS[:40]) >= 0.999


def test_threads_and_memory_zones_give_the_same_trees(stock, student_folder):
    nlp = accelerate(spacy.load(student_folder))
    for _ in range(2):
        with nlp.memory_zone():
            assert_same_but_for_ties(stock, nlp.pipe(TEXTS[:30]))
    with ThreadPoolExecutor(4) as pool:
        assert_same_but_for_ties(stock, pool.map(nlp, TEXTS))


WORDS = st.sampled_from(["Voy", "al", "mar", ".", "¿", "y", "que", " ", "\n", "\n\n", "\t", "😀"])


@given(st.lists(st.lists(WORDS, max_size=12).map(" ".join), max_size=4))
def test_any_text_gives_trees(fast, texts):
    for doc in fast.pipe(texts):
        assert_trees(doc, whitespace_heads=True)
        assert all(sentence.text.strip() for sentence in doc.sents) or not doc.text.strip()
        assert not any("||" in token.dep_ for token in doc)
        before = arcs(doc)
        assert arcs(fast(doc)) == before


@given(st.lists(st.tuples(WORDS, st.sampled_from([True, False, None])), min_size=1, max_size=14))
def test_given_boundaries_are_kept(fast, tokens):
    words, starts = map(list, zip(*tokens))
    doc = fast.get_pipe("parser")(Doc(fast.vocab, words, sent_starts=[True, *starts[1:]]))
    assert_trees(doc, whitespace_heads=True)
    # Next to an open boundary, spaCy's moves can start a sentence where none should.
    binding = [True] if None in starts[1:] else [True, False]
    assert all(t.is_sent_start == own for own, t in zip(starts[1:], doc[1:]) if own in binding)


def test_old_arcs_are_all_replaced(fast):
    words = ["Voy", "al", "mar", "."]
    old = Doc(fast.vocab, words, heads=[3, 3, 3, 3], deps=["x", "x", "x", "ROOT"])
    assert arcs(fast(old)) == arcs(fast(Doc(fast.vocab, words, sent_starts=[1, -1, -1, -1])))


@pytest.mark.parametrize(
    "words,heads,labels,expected",
    [
        (["a", "\n", "b", "c"], [1, 0, 1, -2], ["x", "ROOT", "x", "y"], [3, 3, 3, 3]),
        (["\n", " ", "a", "\n"], [0, 0, 0, 0], ["ROOT"] * 4, [1, 2, 2, 2]),
        (["a", "b", "c", "d"], [1, 0, -1, -2], ["x", "ROOT", "y", "z||x"], [1, 1, 1, 0]),
    ],
)
def test_whitespace_roots_and_lifted_arcs_are_mended(words, heads, labels, expected):
    doc = Doc(spacy.blank("es").vocab, words)
    ids = [doc.vocab.strings.add(label) for label in labels]
    write_trees([doc], heads, ids, doc.vocab.strings)
    assert [token.head.i for token in doc] == expected
    assert_trees(doc, whitespace_heads=True)
    assert "||" not in "".join(token.dep_ for token in doc)


def test_saving_sourcing_excluding_and_pickling(stock, fast, student_folder, tmp_path):
    fast(TEXTS[0])
    fast.to_disk(tmp_path)
    assert type(spacy.load(tmp_path).get_pipe("parser")) is DependencyParser
    assert agreement(stock, spacy.load(tmp_path), TEXTS[:10]) == 1
    other = spacy.blank("es")
    for name in fast.pipe_names:
        other.add_pipe(name, source=accelerate(spacy.load(student_folder)))
    assert agreement(stock, other, TEXTS[:10]) == 1
    unparsed = accelerate(spacy.load(student_folder, exclude=["parser"]))(TEXTS[0])
    assert unparsed.has_annotation("POS") and not unparsed.has_annotation("DEP")
    data = pickle.dumps(fast)
    assert len(data) < 1.2 * len(pickle.dumps(stock))  # no cache
    assert agreement(stock, pickle.loads(data), TEXTS[:10]) == 1


def test_further_training_and_new_labels_take_effect(student_folder, tmp_path):
    nlp = accelerate(spacy.load(student_folder))
    before = arcs(nlp(TEXTS[0]))
    nlp.get_pipe("parser").add_label("new")
    assert arcs(nlp(TEXTS[0])) == before
    fit(nlp, examples_of(nlp, sample("test.conllu", 10)), 4, rate=0.02)
    nlp.to_disk(tmp_path)
    assert arcs(nlp(TEXTS[0])) != before
    assert agreement(spacy.load(tmp_path), nlp, TEXTS[:5]) >= 0.99


def test_off_switch(student_folder, monkeypatch):
    monkeypatch.setenv("SPACY_TBAP_FAST", "0")
    assert type(accelerate(spacy.load(student_folder)).get_pipe("parser")) is DependencyParser


def test_only_our_components_of_known_architecture_are_swapped(student_folder, stock):
    theirs = spacy.load(student_folder)
    del theirs.meta["tbap"]
    add_student(theirs, stock, {"DEP", "OPEN_BOUNDARIES"})
    expected = [doc.to_array(ALL) for doc in theirs.pipe(TEXTS[:10])]
    accelerate(theirs)
    swapped = [name for name, pipe in theirs.pipeline if type(pipe).__name__.startswith("Fast")]
    assert swapped == ["before_parser", "parser"]
    assert all((doc.to_array(ALL) == own).all() for doc, own in zip(theirs.pipe(TEXTS), expected))
    unknown = spacy.blank("es")
    unknown.add_pipe("parser")
    unknown.meta["tbap"] = {"trained": ["parser"]}
    assert not isinstance(accelerate(unknown).get_pipe("parser"), FastParser)


def test_fast_ruler_does_what_its_rules_say(stock):
    nlp = spacy.blank("es")
    add_student(nlp, stock, {"DEP", "OPEN_BOUNDARIES"})
    docs = [Doc(nlp.vocab, list("abc"), sent_starts=[1, 0, 1]), stock("Voy al mar. Ya voy.")]
    expected = [nlp.get_pipe("before_parser")(doc.copy()).to_array(ALL).tolist() for doc in docs]
    assert expected != [doc.to_array(ALL).tolist() for doc in docs]
    ruler = accelerate(nlp).get_pipe("before_parser")
    assert [ruler(doc).to_array(ALL).tolist() for doc in docs] == expected

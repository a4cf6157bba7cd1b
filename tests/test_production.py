"""Adding a student to someone else's pipeline, and noun chunks on its labels."""

import pytest
import spacy
from spacy.tokens import Doc
from spacy.training import Example

from spacy_tbap.student.frozen import count_changes
from spacy_tbap.student.production import add_student, annotated, drop_old_parser
from spacy_tbap.student.runtime.noun_chunks import use_ud_noun_chunks
from spacy_tbap.treebank.docs import copy_attrs, words_doc

from .custom_pipeline import make_pipeline
from .helpers import assert_trees, examples_of, fit, sample, sentences_of

TEXTS = [" ".join(sentence.text for sentence in sample("dev.conllu")[i::10]) for i in range(10)]


def parser_pipeline(sentences):
    nlp = spacy.blank("es")
    nlp.add_pipe("parser", config={"min_action_freq": 1})
    examples = examples_of(nlp, sentences)
    nlp.initialize(lambda: examples)
    fit(nlp, examples, 3)
    return nlp


@pytest.fixture(scope="module")
def trained():
    return parser_pipeline(sample("train", 20))


@pytest.fixture(scope="module")
def with_old_parser(tmp_path_factory):
    """As in spaCy's English pipelines, a rule reads the parse."""
    nlp = parser_pipeline(sample("test.conllu", 20))
    nlp.add_pipe("attribute_ruler").add([[{"DEP": "ROOT"}]], {"POS": "VERB"})
    folder = tmp_path_factory.mktemp("old")
    nlp.to_disk(folder)
    return folder


def test_kept_parser_changes_nothing_and_leaves_no_cycles(with_old_parser, trained, tmp_path):
    original, joined = spacy.load(with_old_parser), spacy.load(with_old_parser)
    add_student(joined, trained, annotated(original, TEXTS))
    joined.to_disk(tmp_path)
    joined = spacy.load(tmp_path)
    assert joined.pipe_names == ["production_parser", "attribute_ruler", "before_parser", "parser"]
    assert count_changes(original, joined, TEXTS) == {}
    for doc in joined.pipe(TEXTS):
        assert_trees(doc)


def test_changes_from_dropping_the_parser_are_counted(with_old_parser):
    without = spacy.load(with_old_parser)
    drop_old_parser(without)
    assert count_changes(spacy.load(with_old_parser), without, TEXTS)["tags"] >= len(TEXTS)


def test_student_adds_no_sentences_of_its_own():
    """This parser ends a sentence at "!", where the team's segmenter leaves the question open."""
    eager = spacy.blank("es")
    eager.add_pipe("parser", config={"min_action_freq": 1})
    gold = words_doc(eager.vocab, sentences_of("1 Sí 0 root", "2 ! 1 punct") * 5)
    examples = [Example(copy_attrs(gold, []), gold)]
    eager.initialize(lambda: examples)
    fit(eager, examples, 20)
    texts = ["Sí! Sí! Sí! Sí. Sí! Sí!"]
    original, careless, joined = make_pipeline(), make_pipeline(), make_pipeline()
    add_student(careless, eager, set())
    assert set(count_changes(original, careless, texts)) == {"sentences"}
    add_student(joined, eager, annotated(original, texts))
    assert count_changes(original, joined, texts) == {}


@pytest.mark.parametrize("has_upos", [True, False])
def test_english_noun_chunks_on_ud_labels(has_upos):
    rows = [
        ("The", "DET", 1, "det"),
        ("dog", "NOUN", 5, "nmod:poss"),
        ("'s", "PART", 1, "case"),
        ("very", "ADV", 4, "advmod"),
        ("old", "ADJ", 5, "amod"),
        ("owner", "NOUN", 6, "nsubj"),
        ("sold", "VERB", 6, "ROOT"),
        ("it", "PRON", 6, "obj"),
        ("in", "ADP", 9, "case"),
        ("San", "PROPN", 6, "obl"),
        ("Juan", "PROPN", 9, "flat"),
        ("and", "CCONJ", 14, "cc"),
        ("a", "DET", 14, "det"),
        ("port", "NOUN", 14, "compound"),
        ("town", "NOUN", 9, "conj"),
    ]
    words, pos, heads, deps = map(list, zip(*rows))
    nlp = spacy.blank("en")
    use_ud_noun_chunks(nlp)
    doc = Doc(nlp.vocab, words, pos=pos if has_upos else None, heads=heads, deps=deps)
    chunks = ["The dog 's very old owner", "it", "San Juan", "a port town"]
    assert [chunk.text for chunk in doc.noun_chunks] == chunks


def test_disabled_old_parser_stays_disabled(with_old_parser, trained):
    nlp = spacy.load(with_old_parser, disable=["parser"])
    add_student(nlp, trained, set())
    assert (nlp.disabled, nlp.pipe_names[-1]) == (["production_parser"], "parser")

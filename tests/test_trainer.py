"""Our trainer for spaCy's parser: the same gradients as spaCy's, from a stream."""

import numpy
import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy.training import Example

from spacy_tbap.student.gradients import Dropout
from spacy_tbap.student.trainer import ParserTrainer
from spacy_tbap.treebank.conversion import convert
from spacy_tbap.treebank.corpus import create_reader
from spacy_tbap.treebank.docs import TAG_ATTRS, copy_attrs, words_doc, write_docs

from .helpers import random_sentences, sample


@pytest.fixture
def nlp(student_folder):
    return spacy.load(student_folder, exclude=["tok2vec", "senter", "morphologizer"])


def take_gradients(model):
    found = {}
    for node in model.walk():
        for name in node.grad_names:
            found[node.id, name] = node.get_grad(name).copy()
            node.get_grad(name).fill(0)
    return found


def spacys_gradients(parser, examples):
    """The loop of `Parser.update`, whose dropout on the hidden layer no setting turns off."""
    step_model, backward = parser.model.begin_update([example.x for example in examples])
    step_model.attrs["dropout_rate"] = 0.0
    states, golds, _ = parser.moves.init_gold_batch(examples)
    gold_of = dict(zip(states, golds))
    while states:
        scores, backward_step = step_model.begin_update(states)
        backward_step(parser.get_batch_loss(states, [gold_of[s] for s in states], scores, None))
        states = parser.transition_states(states, scores)
    backward(golds)
    gradients, lower = take_gradients(parser.model), parser.model.get_ref("lower")
    # For an empty slot, spaCy wrongly credits the weights with the batch's last word.
    gradients[lower.id, "W"] -= gradients[lower.id, "pad"][0, ..., None] * step_model.tokvecs[-1]
    return gradients


@pytest.mark.parametrize("give_boundaries", [True, False])
def test_gradients_are_spacys(nlp, give_boundaries):
    parser = nlp.get_pipe("parser")
    trainer = ParserTrainer(nlp, create_reader(None, give_boundaries=give_boundaries))
    six = sample("train", 6)
    # Given boundaries add two forced moves to a sentence, unless it is the last of its doc.
    groups = [[s] for s in six] if give_boundaries else [six[:3], six[3:]]
    docs = [words_doc(nlp.vocab, group) for group in groups]
    given = [*TAG_ATTRS, *["SENT_START"] * give_boundaries]
    expected = spacys_gradients(parser, [Example(copy_attrs(doc, given), doc) for doc in docs])
    by_row = trainer.backpropagate(list(map(trainer.prepare, docs)), Dropout(0), {})
    found = take_gradients(parser.model)
    for table, rows, gradient in by_row:
        found[table.id, "E"][rows] = gradient
    assert len(expected) > 20
    for key, gradient in expected.items():
        assert numpy.abs(found[key] - gradient).max() <= 1e-3 * numpy.abs(gradient).max(), key


@pytest.mark.parametrize("give_boundaries", [True, False])
def test_any_tree_with_any_missing_arcs_can_be_learnt(nlp, give_boundaries):
    trainer = ParserTrainer(nlp, create_reader(None, give_boundaries=give_boundaries))

    @settings(max_examples=60)
    @given(st.lists(random_sentences(), min_size=1, max_size=3))
    def learn(sentences):
        lessons = [trainer.prepare(doc) for doc in convert(sentences, nlp)]
        by_row = trainer.backpropagate(lessons, Dropout(0.1), {})
        assert all(numpy.isfinite(gradient).all() for _, _, gradient in by_row)

    learn()


def test_stream_mixes_shards_and_forgets_their_words(nlp, tmp_path):
    sentences = sample("test.conllu")
    for shard in range(4):
        write_docs(convert(sentences[shard::4] * 4), tmp_path / f"{shard}.spacy")
    corpus = create_reader(tmp_path, shuffle=True, whitespace=0.5, unknown_words=1.0)
    long_words = {word.form for s in sentences for word in s.words if len(word.form) > 9}
    texts = list(corpus.prepared(nlp, lambda doc: (doc.text, [t.norm_ for t in doc])))
    assert len(texts) == 40 and not any(word in nlp.vocab.strings for word in long_words)
    shard_of = {s.text: i % 4 for i, s in enumerate(sentences)}
    assert len({n for text, _ in texts[:10] for own, n in shard_of.items() if own in text}) > 1
    hidden = [norm.startswith("<") for _, norms in texts for norm in norms]
    assert 0.05 < numpy.mean(hidden) < 0.25

import os
import subprocess
import sys
from pathlib import Path

import spacy
from hypothesis import strategies as st
from spacy.training import Example
from spacy.util import load_config, load_model_from_config
from thinc.api import Adam

from spacy_tbap.treebank.docs import copy_attrs, words_doc
from spacy_tbap.treebank.reading import read_conllu, read_treebank
from spacy_tbap.treebank.sentence import Sentence, Token, Word

ROOT = Path(__file__).parents[1]
SAMPLE = ROOT / "assets/sample"


def rows(*lines):
    """CoNLL-U from "id form head label" lines. Other lines pass through."""
    out = []
    for line in lines:
        fields = line.split("|") if "|" in line else line.split()
        if line.startswith("#") or len(fields) != 4:
            out.append(line)
        else:
            out.append("\t".join([*fields[:2], "_", "_", "_", "_", *fields[2:], "_", "_"]))
    return "\n".join(out) + "\n\n"


def sentences_of(*lines):
    return list(read_conllu(enumerate(rows(*lines).split("\n"), 1), "test"))


def sample(name, count=None):
    return list(read_treebank(SAMPLE / name))[:count]


def examples_of(nlp, sentences, given=("SENT_START",)):
    docs = [words_doc(nlp.vocab, [sentence]) for sentence in sentences]
    return [Example(copy_attrs(doc, given), doc) for doc in docs]


def make_teacher(encoder, examples=None, **overrides):
    """An initialized, untrained teacher from the project's own config."""
    settings = {
        "components.transformer.model.name": str(encoder),
        "components.transformer.model.learn_rate_factor": 1.0,
        "components.tbap_parser.model.width": 64,
        "components.tbap_parser.model.arc_width": 64,
        "components.tbap_parser.model.label_width": 16,
        "components.tbap_parser.model.dropout": 0.0,
        **overrides,
    }
    config = load_config(ROOT / "configs/teacher.cfg", overrides=settings)
    config["initialize"]["components"] = {}
    spacy.util.fix_random_seed(0)
    nlp = load_model_from_config(config, auto_fill=True)
    nlp.initialize(lambda: examples or examples_of(nlp, sample("train", 20)))
    return nlp


def fit(nlp, examples, steps, rate=0.003):
    optimizer = Adam(rate, use_averages=False)
    for _ in range(steps):
        losses = nlp.update(examples, sgd=optimizer)
    return losses


def arcs(doc):
    return [(token.head.i, token.dep_) for token in doc]


def assert_trees(doc, whitespace_heads=False):
    """One tree to a sentence, and spaCy's views of it agree with the heads."""
    assert sum(len(sentence) for sentence in doc.sents) == len(doc)
    children = {token.i: [] for token in doc}
    for token in doc:
        if token.head.i != token.i:
            children[token.head.i].append(token.i)
    for sentence in doc.sents:
        roots = [token for token in sentence if token.head.i == token.i]
        assert [root.dep_ for root in roots] == ["ROOT"]
        assert sorted(token.i for token in roots[0].subtree) == [token.i for token in sentence]
        for token in sentence:
            assert [child.i for child in token.children] == children[token.i]
            assert token.dep_
            if sentence.text.strip():
                assert not (roots[0] if whitespace_heads else token.head).is_space


def run(*command, cwd=None, env=None, stdin=None, check=True):
    done = subprocess.run(
        [sys.executable, *map(str, command)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        input=stdin,
        capture_output=True,
        encoding="utf-8",
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def assert_valid_ud(path, lang="es"):
    validator = Path(sys.executable).with_name("udvalidate")
    done = subprocess.run(
        [validator, "--lang", lang, "--level", "2", path], capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stdout + done.stderr


@st.composite
def random_sentences(draw, forms=st.text("abñ.'1_#", min_size=1, max_size=4)):
    """Any tree, projective or not, with multiword tokens and any spacing."""
    tokens = []
    for _ in range(draw(st.integers(1, 7))):
        parts = draw(st.lists(forms, min_size=1, max_size=3))
        is_fused = len(parts) > 1 and draw(st.booleans())
        form = draw(forms) if is_fused else "".join(parts)
        tokens.append(Token(form, [Word(part) for part in parts], draw(st.booleans())))
    tokens[-1].space_after = True
    sentence = Sentence(tokens)
    order = draw(st.permutations(range(len(sentence.words))))
    for place, index in enumerate(order):
        word = sentence.words[index]
        word.head = 1 + order[draw(st.integers(0, place - 1))] if place else 0
        word.label = draw(st.sampled_from(["obj", "nsubj:pass"])) if place else "root"
    return sentence

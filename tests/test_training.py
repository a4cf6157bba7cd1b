"""The project's configs under spaCy's own commands, the corpus reader, and resuming."""

from collections import Counter
from pathlib import Path

import numpy
import pytest
import spacy
from spacy.cli.debug_data import debug_data
from spacy.cli.evaluate import evaluate
from spacy.cli.package import package
from spacy.cli.train import train as spacy_train
from spacy.util import load_config

from spacy_tbap.student.moves import read_moves
from spacy_tbap.treebank.conversion import convert
from spacy_tbap.treebank.corpus import create_reader
from spacy_tbap.treebank.docs import write_docs
from spacy_tbap.workflow.training import train

from .helpers import ROOT, sample, sentences_of

steps_taken = []
die_at = []


@spacy.registry.callbacks("tests.watch_steps")
def watch_steps():
    def watch(nlp, info):
        if info["step"] in die_at:
            die_at.clear()
            raise KeyboardInterrupt
        steps_taken.append(info["step"])

    return watch


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "train.spacy"
    write_docs(convert(sample("train", 40)), path)
    return path


def short_run(name, corpus, encoder):
    return {
        "paths.train": str(corpus),
        "paths.dev": str(corpus),
        "training.max_steps": 12,
        "training.eval_frequency": 12,
        "training.batcher.size": 120,
        "training.optimizer.learn_rate.warmup_steps": 1,
        **({"components.transformer.model.name": str(encoder)} if name == "teacher" else {}),
    }


def test_teacher_under_spacys_own_commands(corpus, encoder, tmp_path, capsys):
    config, overrides = ROOT / "configs/teacher.cfg", short_run("teacher", corpus, encoder)
    paths = {f"paths.{name}": str(tmp_path / f"{name}.spacy") for name in ("train", "dev")}
    for name, path in zip(("train", "dev.conllu"), paths.values()):
        write_docs(convert(sample(name)), Path(path))
    debug_data(config, config_overrides=overrides | paths, silent=False)
    assert "400 training docs" in capsys.readouterr().out
    spacy_train(config, tmp_path, overrides=overrides)
    best = tmp_path / "model-best"
    assert spacy.load(best).get_pipe("tbap_parser").cfg["head_scaling"] != [1.0, 0.0]
    assert evaluate(str(best), corpus, gold_preproc=True)["dep_las"] > 0.05
    package(best, tmp_path, name="teacher", create_sdist=False)
    meta = (tmp_path / "es_teacher-0.0.0/meta.json").read_text()
    assert "transformers" in meta


@pytest.mark.parametrize("name", ["production", "student"])
def test_config_under_spacy_train(name, corpus, tmp_path):
    spacy_train(ROOT / f"configs/{name}.cfg", tmp_path, overrides=short_run(name, corpus, None))
    assert spacy.load(tmp_path / "model-best")("Hola. Adiós.").has_annotation("SENT_START")


def test_training_stops_early(corpus, encoder, tmp_path):
    overrides = short_run("teacher", corpus, encoder) | {
        "training.before_update": {"@callbacks": "tests.watch_steps"},
        "training.optimizer.learn_rate.initial_rate": 0.0,
        "training.eval_frequency": 1,
        "training.patience": 2,
    }
    steps_taken.clear()
    train(load_config(ROOT / "configs/teacher.cfg", overrides=overrides), tmp_path)
    assert steps_taken == [0, 1, 2]


@pytest.mark.parametrize("name,component", [("teacher", "tbap_parser"), ("student", "parser")])
def test_resumed_run_ends_where_an_unbroken_one_does(name, component, corpus, encoder, tmp_path):
    def run(folder):
        overrides = short_run(name, corpus, encoder)
        overrides["training.before_update"] = {"@callbacks": "tests.watch_steps"}
        steps_taken.clear()
        config = load_config(ROOT / f"configs/{name}.cfg", overrides=overrides)
        train(config, folder, checkpoint_seconds=0)
        pipe = spacy.load(folder / "model-best").get_pipe(component)
        return numpy.frombuffer(pipe.model.to_bytes(), dtype="uint8")

    unbroken = run(tmp_path / "unbroken")
    die_at.append(7)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "killed")
    resumed = run(tmp_path / "killed")
    assert steps_taken == [7, 8, 9, 10, 11]
    assert numpy.array_equal(resumed, unbroken)
    assert not (tmp_path / "killed/checkpoint").exists()


def test_reader_weighs_treebanks_and_hides_the_trees(tmp_path):
    for name in "ab":
        write_docs(convert(sentences_of(f"1 {name} 0 root") * 400), tmp_path / f"{name}.spacy")
    paths = [str(tmp_path / "a.spacy"), str(tmp_path / "b.spacy")]
    spacy.util.fix_random_seed(0)
    reader = create_reader(paths, weights=[2.0, 0.25], shuffle=True, split_sentences=True)
    examples = list(reader(spacy.blank("es")))
    counts = Counter(example.predicted[0].text for example in examples)
    assert counts["a"] == 800 and 70 < counts["b"] < 130
    assert {example.predicted[0].text for example in examples[:50]} == {"a", "b"}
    assert not any(example.predicted.has_annotation("DEP") for example in examples)


def test_rare_label_late_in_the_corpus_gets_a_move(tmp_path):
    common = sentences_of("1 a 0 root", "2 b 1 obj", "3 c _ _")
    write_docs(
        convert(common * 2000 + sentences_of("1 a 0 root", "2 b 1 clf")), tmp_path / "a.spacy"
    )
    assert any("clf" in labels for labels in read_moves(tmp_path).values())

import io
import os
import sys

# Tiny models gain nothing from threads, and no test may reach the network.
os.environ.update(OMP_NUM_THREADS="1", HF_HUB_OFFLINE="1", ANSI_COLORS_DISABLED="1")

import pytest
import spacy
from hypothesis import settings
from spacy.util import load_config

from spacy_tbap.cli import main
from spacy_tbap.student.production import add_student, load_for_use, mark_trained
from spacy_tbap.treebank.conversion import convert
from spacy_tbap.treebank.docs import write_docs
from spacy_tbap.workflow.training import train

from .encoders import make_encoder
from .helpers import ROOT, examples_of, fit, make_teacher, sample

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return make_encoder("bert", tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="session")
def teacher(encoder):
    """Overfitted to the sample's first eight training sentences."""
    nlp = make_teacher(encoder)
    fit(nlp, examples_of(nlp, sample("train", 8)), 150)
    fit(nlp, examples_of(nlp, sample("train", 8)), 60, rate=0.0005)  # to settle on any processor
    return nlp


@pytest.fixture(scope="session")
def teacher_folder(teacher, tmp_path_factory):
    folder = tmp_path_factory.mktemp("teacher")
    teacher.to_disk(folder)
    return folder


@pytest.fixture
def cli(monkeypatch, capfd):
    """Runs the command in this process, and returns its output. With `fails`, its error."""

    def call(*arguments, stdin="", fails=False):
        monkeypatch.setattr(sys, "argv", ["spacy-tbap", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        capfd.readouterr()
        with pytest.raises(SystemExit) as exited:
            main()
        assert bool(exited.value.code) == fails, exited.value.code
        return str(exited.value.code) if fails else capfd.readouterr().out

    return call


@pytest.fixture(scope="session")
def student_folder(tmp_path_factory):
    """A production pipeline and its parser from the project's configs, trained for seconds."""
    folder = tmp_path_factory.mktemp("student")
    corpus = folder / "train.spacy"
    write_docs(convert(sample("train"), spacy.blank("es"), gold_tags=True), corpus)
    write_docs(convert(sample("dev.conllu", 10)), folder / "dev.spacy")
    for name in ("production", "student"):
        overrides = {
            "paths.train": str(corpus),
            "paths.dev": str(folder / "dev.spacy"),
            "training.max_steps": 80,
            "training.batcher.size": 300,
            "training.optimizer.learn_rate.warmup_steps": 5,
        }
        train(load_config(ROOT / f"configs/{name}.cfg", overrides=overrides), folder / name)
    nlp = load_for_use(folder / "production/model-best")
    mark_trained(nlp, nlp.pipe_names)
    add_student(nlp, load_for_use(folder / "student/model-best"), {"SENT_START"})
    nlp.to_disk(folder / "joined")
    return folder / "joined"

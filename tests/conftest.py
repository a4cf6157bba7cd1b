import io
import os
import sys

# Tiny models gain nothing from threads, and no test may reach the network.
os.environ.update(OMP_NUM_THREADS="1", HF_HUB_OFFLINE="1", ANSI_COLORS_DISABLED="1")

import pytest
from hypothesis import settings

from spacy_tbap.cli import main

from .encoders import make_encoder
from .helpers import examples_of, fit, make_teacher, sample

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

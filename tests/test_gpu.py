"""The CUDA path. Skipped without CuPy, a CUDA build of torch and a GPU."""

import json
from pathlib import Path

import pytest
import spacy
from thinc.api import get_current_ops
from thinc.compat import has_cupy_gpu, has_torch_cuda_gpu

from spacy_tbap.pipelines import select_device

from .helpers import arcs, assert_trees, examples_of, fit, make_teacher, sample
from .test_workflow import ALL, Project

pytestmark = pytest.mark.skipif(not (has_cupy_gpu and has_torch_cuda_gpu), reason="needs a GPU")


@pytest.fixture
def gpu():
    select_device(0)
    yield
    select_device()


def parses(nlp):
    examples = examples_of(nlp, sample("train", 8))
    return [arcs(doc) for doc in nlp.pipe(example.predicted for example in examples)]


def test_a_teacher_from_a_cpu_parses_the_same_on_a_gpu(teacher_folder, gpu):
    nlp = spacy.load(teacher_folder)
    assert nlp.get_pipe("transformer").model.shims[0]._model.device.type == "cuda"
    on_gpu = parses(nlp)
    for doc in nlp.pipe(["", " ", "Hola", "El gato duerme.\n\nY el perro, " + "no " * 400]):
        assert_trees(doc)
    select_device()
    assert on_gpu == parses(spacy.load(teacher_folder))


def test_a_teacher_learns_on_a_gpu_and_parses_on_a_cpu(encoder, gpu, tmp_path):
    nlp = make_teacher(encoder)
    examples = examples_of(nlp, sample("train", 8))
    fit(nlp, examples, 150)
    fit(nlp, examples, 60, rate=0.0005)
    nlp.to_disk(tmp_path)
    select_device()
    assert spacy.load(tmp_path).evaluate(examples_of(nlp, sample("train", 8)))["dep_las"] > 0.95


def test_the_steps_with_a_gpu_make_and_time_a_student_for_a_cpu(
    encoder, gpu, cli, tmp_path, monkeypatch
):
    project = Project(tmp_path, encoder)
    project.write_recipe("tiny", production="epochs = 1")
    monkeypatch.chdir(project.folder)
    on_gpu = []
    for step in ALL[: ALL.index("install")]:
        cli("step", step, "--recipe", "tiny", "--recipes", "my recipes", "--gpu-id", 0)
        on_gpu += [step] * (get_current_ops().device_type == "gpu")
    assert on_gpu == ["check", "production", "convert", "teacher", "synthesize"]
    assert json.loads(Path("metrics/tiny/frozen.json").read_text())["changes"] == {}
    assert_trees(spacy.load("training/tiny/student/model-best")("Voy al mar. Ya vuelvo."))

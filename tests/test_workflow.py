"""`spacy project run all` on a tiny transformer, and the commands on what it leaves."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import pytest
import spacy

from spacy_tbap.treebank.reading import read_conllu
from spacy_tbap.treebank.writing import write_conllu
from spacy_tbap.workflow.project import create_project
from spacy_tbap.workflow.steps import STEPS

from . import custom_pipeline
from .helpers import SAMPLE, assert_valid_ud, rows, run, sample

ALL = [name for name in STEPS if name not in ("assets", "curve")]
RECIPE = """
[data]
lang = "es"
train = "{train}"
dev = "../dev.conllu"
test = "../assets/sample/test.conllu"
raw = "../raw.txt"
[production]
{production}
[teacher]
encoder = "{encoder}"
epochs = 1
{teacher}
[synthesis]
shard_size = 60
[student]
epochs = {epochs}
baseline_epochs = 1
[package]
name = "tbap_test"
"""


class Project:
    """Its students are installed into a folder of its own, not into the tests' environment."""

    def __init__(self, root, encoder):
        self.folder, self.site, self.encoder = root / "my project", root / "site", encoder
        self.env = {"PIP_TARGET": str(self.site), "PIP_UPGRADE": "1", "PYTHONPATH": str(self.site)}
        create_project(self.folder)
        self.site.mkdir()
        (self.folder / "my recipes").mkdir()
        write_conllu(sample("dev.conllu", 30), self.folder / "dev.conllu")
        lines = (SAMPLE / "raw/news.txt").read_text(encoding="utf-8").splitlines(keepends=True)
        (self.folder / "raw.txt").write_text("".join(lines[:40]), encoding="utf-8")

    def write_recipe(
        self, name, train="../assets/sample/train", production="epochs = 5", epochs=2, teacher=""
    ):
        text = RECIPE.format(
            train=train, production=production, encoder=self.encoder, epochs=epochs, teacher=teacher
        )
        (self.folder / f"my recipes/{name}.cfg").write_text(text)

    def python(self, script):
        return run("-c", script, cwd=self.site.parent, env=self.env).stdout.strip()


@pytest.fixture(scope="module")
def project(tmp_path_factory, encoder):
    project = Project(tmp_path_factory.mktemp("workflow"), encoder)
    project.write_recipe("tiny")
    command = ["-m", "spacy", "project", "run", "all", project.folder, "--vars.recipe", "tiny"]
    project.output = run(*command, "--vars.recipes", "my recipes", env=project.env).stdout
    return project


@pytest.fixture
def copy(project, tmp_path, monkeypatch, cli):
    """A copy of the finished project, and a quick way to run its steps in this process."""
    copy = Project(tmp_path, project.encoder)
    for name in ("folder", "site"):
        shutil.copytree(getattr(project, name), getattr(copy, name), dirs_exist_ok=True)
    monkeypatch.chdir(copy.folder)
    monkeypatch.syspath_prepend(copy.site)
    for name, value in copy.env.items():
        monkeypatch.setenv(name, value)

    def step(name, recipe, **settings):
        return cli("step", name, "--recipe", recipe, "--recipes", "my recipes", **settings)

    def steps_that_ran(recipe, steps=ALL):
        outputs = {name: step(name, recipe) for name in steps}
        return [name for name, text in outputs.items() if "Skipping" not in text or "✔" in text]

    copy.step, copy.steps_that_ran = step, steps_that_ran
    return copy


@pytest.fixture(scope="module")
def student(project):
    return project.folder / "training/tiny/student/model-best"


def test_run_ends_with_scores_and_an_installed_student(project):
    for role in ("teacher", "baseline", "student"):
        scores = json.loads((project.folder / f"metrics/tiny/{role}.json").read_text())
        assert 0 < scores["LAS"] < scores["UAS"] < scores["Words"]
        assert f"{scores['LAS']:.2f}" in project.output.split("Official scores")[1]
        assert spacy.load(project.folder / f"training/tiny/{role}/model-best").lang == "es"
    assert "To train on real data" in project.output
    script = (
        "import spacy; nlp = spacy.load('es_tbap_test'); doc = nlp('Voy al mar.');"
        "print(nlp.get_pipe_meta('parser').factory, doc.has_annotation('DEP'))"
    )
    assert project.python(script) == "parser True"


def test_wheel_brings_its_runtime_also_to_spawned_processes(project):
    script = """
import multiprocessing, sys, spacy, thinc.api
multiprocessing.set_start_method("spawn")
before = thinc.api.get_current_ops()
nlp = spacy.load("es_tbap_test")
texts = ["Voy al mar. Ya vuelvo.", "Llueve mucho hoy."] * 4
parses = lambda **how: [[(t.head.i, t.dep_) for t in doc] for doc in nlp.pipe(texts, **how)]
assert parses(n_process=2, batch_size=2) == parses()
assert before is thinc.api.get_current_ops()
assert type(spacy.blank("es").add_pipe("parser")).__name__ == "DependencyParser"
print({type(pipe).__module__.split(".")[0] for _, pipe in nlp.pipeline})
print(type(sys.modules["es_tbap_test"].load(fast=False).get_pipe("parser")).__name__)
print(nlp.meta["sources"][0]["license"], nlp.meta["tbap"]["scores"]["LAS"] > 0)
"""
    lines = ["{'es_tbap_test'}", "DependencyParser", "not stated in the recipe True"]
    assert project.python(script).splitlines() == lines


def test_benchmark_reports_speed_latency_and_memory(cli, student, tmp_path):
    raw, output = SAMPLE / "raw/news.txt", tmp_path / "speed.json"
    assert "Words a second" in cli("benchmark", student, raw, "--words", 500, "-o", output)
    figures = json.loads(output.read_text())
    assert 500 <= figures["words"] < 1000 and figures["sentence_milliseconds"] > 0
    (tmp_path / "empty.txt").write_text("\n")
    assert "no text" in cli("benchmark", student, tmp_path / "empty.txt", fails=True)


def test_wheel_holds_no_training_text_paths_or_requirements(project):
    (wheel,) = (project.folder / "packages/tiny").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    words = [word.form for sentence in sample("train") for word in sentence.words]
    words += (project.folder / "raw.txt").read_text(encoding="utf-8").split()
    assert not [word for word in set(words) if len(word) > 11 and word.encode() in content]
    for unwanted in (str(project.folder), "corpus/tiny", "Requires-Dist", "spacy-tbap."):
        assert unwanted.encode() not in content


def test_steps_rerun_only_when_their_inputs_change(copy):
    assert copy.steps_that_ran("tiny") == ["check"]  # the project has moved
    Path("more.conllu").write_text(rows("1 um 2 clf", "2 cão 0 root") * 200, encoding="utf-8")
    variant = 'merge = "max"\nfrozen = true\ntags = ["upos"]\n[teacher.treebanks]\n'
    copy.write_recipe("other", teacher=variant + '[teacher.treebanks.pt]\ntrain = "../more.conllu"')
    assert copy.steps_that_ran("other") == ALL
    teacher = spacy.load("training/other/teacher/model-best")
    assert "reduce_max" in teacher.config.to_str() and "clf" in teacher.pipe_labels["tbap_parser"]
    assert "clf" not in spacy.load("training/other/student/model-best").pipe_labels["parser"]
    assert copy.steps_that_ran("tiny") == ["install"]
    assert copy.steps_that_ran("tiny") == []
    with Path("raw.txt").open("a", encoding="utf-8") as file:
        file.write("Esta frase es nueva. Y esta otra también lo es.\n")
    later = ["student", "evaluate", "package", "report", "install"]
    assert copy.steps_that_ran("tiny") == ["check", "synthesize", *later]
    copy.write_recipe("tiny", epochs='1\nsize = "accurate"')
    assert copy.steps_that_ran("tiny", ALL[:-4]) == ["check", "baseline", "student"]
    copy.write_recipe("tiny", epochs='2\nsize = "accurate"')
    assert copy.steps_that_ran("tiny", ALL[:-4]) == ["check", "student"]


def test_own_pipeline_travels_in_the_wheel_and_the_sample_leaves_it_installed(copy):
    custom_pipeline.make_pipeline().to_disk("team")
    write_conllu(sample("train", 100), Path("own.conllu"))
    production = f'pipeline = "../team"\ncode = "{custom_pipeline.__file__}"'
    copy.write_recipe("own", train="../own.conllu", production=production)
    copy.steps_that_ran("own")
    assert json.loads(Path("metrics/own/frozen.json").read_text())["changes"] == {}
    assert "To replace it: pip install" in copy.step("install", "tiny")
    script = (
        "import spacy; doc = spacy.load('es_tbap_test')('Pide AB-12 ahora; felizmente llega.');"
        "print(doc[1].tag_, doc[1].ent_type_, doc[4], len(list(doc.sents)), doc[0].dep > 0)"
    )
    assert copy.python(script) == "LEX CODE feliz 2 True"
    own_copy_first = f"import runpy; runpy.run_path({custom_pipeline.__file__!r});"
    assert copy.python(own_copy_first + script) == "LEX CODE feliz 2 True"


def test_code_of_a_production_package_travels_too(encoder, tmp_path):
    project = Project(tmp_path, encoder)
    custom_pipeline.make_pipeline().to_disk(tmp_path / "team")
    arguments = ["--name", "team", "--code", custom_pipeline.__file__, "--build", "none"]
    run("-m", "spacy", "package", tmp_path / "team", tmp_path, *arguments)
    source = tmp_path / "es_team-0.0.0"
    run("-m", "pip", "install", "--no-build-isolation", "--no-deps", source, env=project.env)
    project.python(
        "import es_team; from pathlib import Path; from spacy_tbap.student.packaging import *;"
        "meta = {'name': 'carrier', 'version': '1', 'tbap': {}};"
        "build_wheel(Path('team'), Path('out'), meta, ['es_team']);"
        "install_wheel(next(Path('out').iterdir()))"
    )
    for folder in project.site.glob("es_team*"):
        shutil.rmtree(folder)
    assert "Requires-Dist" not in (project.site / "es_carrier-1.dist-info/METADATA").read_text()
    assert project.python("import spacy; print(spacy.load('es_carrier')('AB-1').ents)") == "(AB-1,)"


def test_report_gains_a_curve_of_nested_students(copy, cli):
    report = Path("metrics/tiny/report.html")
    page = report.read_text(encoding="utf-8")
    for role in ("teacher", "baseline", "student"):
        assert f"{json.loads(Path(f'metrics/tiny/{role}.json').read_text())['LAS']:.2f}" in page
    assert "more raw text" not in page and not re.search(r"<script|<link|src=", page)
    copy.step("curve", "tiny")
    sizes = [
        p["sentences"] for p in json.loads(Path("metrics/tiny/scaling.json").read_text())["points"]
    ]
    total = json.loads(Path("corpus/tiny/synthetic/manifest.json").read_text())["sentences"]
    assert len(sizes) > 1 and sizes == sorted(set(sizes)) and sizes[-1] == total
    with Path("my recipes/tiny.cfg").open("a") as recipe:
        recipe.write('[sources]\n[sources.a]\nname = "<b>x"\nlicense = "NC"\ncommercial = false\n')
    copy.step("package", "tiny")
    cli("report", "tiny", "--recipes", "my recipes")
    page = report.read_text(encoding="utf-8")
    assert "more raw text" in page and "because of &lt;b&gt;x" in page and "<b>x" not in page
    with zipfile.ZipFile(next(Path("packages/tiny").glob("*.whl"))) as wheel:
        assert b"non-commercial" in wheel.read("es_tbap_test-1.0.0.dist-info/METADATA")


def test_lost_receipt_is_explained_and_made_again(copy):
    Path("corpus/tiny/synthetic/shard-000001.json").unlink()
    assert "receipt of shard-000001.spacy" in copy.step("student", "tiny", fails=True)
    Path("training/tiny/stamps/synthesize").unlink()
    assert copy.steps_that_ran("tiny", ["synthesize", "student"]) == ["synthesize"]


def test_changed_production_output_is_not_packaged(copy):
    folder = Path("training/tiny/student/model-best")
    nlp = spacy.load(folder)
    nlp.add_pipe("attribute_ruler").add([[{"LOWER": "de"}]], {"POS": "X"})
    nlp.to_disk(folder)
    assert "changes the production pipeline's tags" in copy.step("package", "tiny", fails=True)
    assert not list(Path("packages").rglob("*.whl"))


def test_parse_writes_valid_conllu_for_any_text(cli, student, tmp_path):
    text = (
        "Voy al\tmar 😀.\u00a0Ya\u00a0 volví.\n\n \n# 1\t2\tan\u0303o_\u2028_ \x0b|= del\n\u200b\n"
    )
    output = cli("parse", student, stdin=text)
    (tmp_path / "out.conllu").write_text(output, encoding="utf-8")
    assert_valid_ud(tmp_path / "out.conllu")
    sentences = list(read_conllu(enumerate(output.split("\n")), "output"))
    assert " ".join(s.text for s in sentences).split() == text.replace("n\u0303", "ñ").split()
    assert "2-3\tal\t" in output and "\troot\t" in output


def test_parse_keeps_given_tokens_and_sentences(cli, student):
    output = cli("parse", student, SAMPLE / "dev.conllu")
    parsed = list(read_conllu(enumerate(output.split("\n")), "output"))
    assert all(sentence.is_complete for sentence in parsed)
    assert [(s.id, s.text, [(w.form, w.upos) for w in s.words]) for s in parsed] == [
        (s.id, s.text, [(w.form, w.upos) for w in s.words]) for s in sample("dev.conllu")
    ]
    lines = cli("parse", student, "--layout", "sentences", stdin="Llueve. Nieva.\nsin punto")
    assert lines.count("# text") == 2


def test_evaluate_agrees_with_the_workflow(cli, project, student, tmp_path):
    cli("evaluate", student, SAMPLE / "test.conllu", "--output", tmp_path / "raw.json")
    expected = (project.folder / "metrics/tiny/student.json").read_text()
    assert (tmp_path / "raw.json").read_text() == expected
    cli("evaluate", student, SAMPLE / "test.conllu", "--gold-tokens", "-o", tmp_path / "gold.json")
    scores = json.loads((tmp_path / "gold.json").read_text())
    assert scores["Words"] == scores["Sentences"] == 100 and scores["LAS"] < 100
    assert "no parser" in cli("evaluate", "blank:es", SAMPLE / "test.conllu", fails=True)

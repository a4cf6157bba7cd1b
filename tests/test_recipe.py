"""Recipes, splits, and the check that runs before any training."""

import itertools
import json
from pathlib import Path

import pytest
import spacy

from spacy_tbap.errors import InputError
from spacy_tbap.treebank.sentence import text_key
from spacy_tbap.treebank.writing import write_conllu
from spacy_tbap.workflow.project import create_project
from spacy_tbap.workflow.recipe import load_recipe
from spacy_tbap.workflow.splits import make_splits

from .helpers import sample

DATA = '[data]\nlang = "es"\ntrain = "assets/sample/train"\nraw = ["assets/sample/raw"]\n'


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    create_project(tmp_path / "project")
    monkeypatch.chdir(tmp_path / "project")

    def write(text):
        Path("mine.cfg").write_bytes(text.encode())
        return "step", "check", "--recipe", "mine", "--recipes", "."

    return write


def test_recipe_as_people_save_it(recipe):
    recipe(DATA + '[teacher]\nmerge = "max"\n')
    clean = load_recipe("mine", Path())
    typed = DATA.replace('"es"', "ES  # Spanish") + '\n[teacher] # slow\nmerge = "Max" # "#"\n'
    recipe("\ufeff" + typed.replace("\n", " \r\n"))
    assert load_recipe("mine", Path()) == clean


@pytest.mark.parametrize(
    "text,message",
    [
        (DATA.replace("train =", "trian ="), "mine.cfg:3: unknown key [data] trian. Did you mean"),
        (DATA + "[teachr]\n", "mine.cfg:5: unknown key [teachr]. Did you mean 'teacher'"),
        (DATA + '[sources]\n[sources.a]\nlicence = "x"\n', "mine.cfg:7: unknown key [sources.a]"),
        (DATA + 'dev = "nowhere"\n', "mine.cfg:5: [data] dev: no such file"),
        (DATA + "[synthesis]\nmax_sentences = 0\n", "mine.cfg:6: [synthesis] max_sentences"),
        (DATA + "lang = es\n", "mine.cfg:5: not a valid config"),
        ('[data]\nlang = "es"\n', "[data] train is missing"),
        (DATA.replace('"es"', '"pt"'), "looks like 'es', and the recipe says 'pt'"),
        (DATA.replace('"es"', '"qq"'), "can't make a 'qq' pipeline"),
        (DATA + 'dev = "assets/sample/train/news.conllu"\n', "of its 100 sentences are also"),
        (DATA + '[production]\npipeline = "absent"\n', "neither an installed pipeline nor"),
        (DATA + '[production]\npipeline = "english"\n', "has the language 'en'"),
        (DATA + '[teacher]\nencoder = "configs"\n', "can't be loaded"),
    ],
    ids=range(13),
)
def test_mistake_is_named_before_anything_is_written(cli, recipe, text, message):
    spacy.blank("en").to_disk("english")
    error = cli(*recipe(text), fails=True)
    assert message in error and "\n" not in error
    assert not Path("corpus").exists() and not Path("training").exists()


def test_unknown_recipe(cli, recipe):
    assert "no recipe 'es_gdd'" in cli("step", "check", "--recipe", "es_gdd", fails=True)


def test_missing_sets_are_split_off_by_document(recipe):
    recipe(DATA)
    sets = make_splits(load_recipe("mine", Path())).sets
    assert sets == make_splits(load_recipe("mine", Path())).sets
    assert sum(map(len, sets.values())) == 400
    assert 40 <= len(sets["dev"]) < 60 and 40 <= len(sets["test"]) < 60
    home = {text_key(s.text): name for name, sentences in sets.items() for s in sentences}
    original = sample("train")
    for before, sentence in itertools.pairwise(original):
        if not sentence.starts_document:
            assert home[text_key(sentence.text)] == home[text_key(before.text)]


def test_check_drops_and_counts_overlap(cli, recipe, encoder):
    write_conllu(sample("dev.conllu") + sample("train", 3), Path("dev.conllu"))
    write_conllu(sample("train", 5), Path("more.conllu"))
    teacher = f'[teacher]\nencoder = "{encoder}"\n[teacher.treebanks]\n[teacher.treebanks.more]\n'
    sets = 'dev = "dev.conllu"\ntest = "assets/sample/test.conllu"\n'
    assert "estimated time" in cli(*recipe(DATA + sets + teacher + 'train = "more.conllu"'))
    report = json.loads(Path("metrics/mine/check.json").read_text())
    assert report["dropped_as_held_out"] == {"train": 3, "extra.more": 3}
    assert report["sets"]["train"]["sentences"] == 397
    assert 95 < report["ceiling"] < 100


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "project.yml").write_text("mine")
    with pytest.raises(InputError, match="not an empty folder"):
        create_project(tmp_path)
    assert (tmp_path / "project.yml").read_text() == "mine"

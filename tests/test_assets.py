"""Downloads, against a server on the loopback interface."""

import hashlib
import io
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

from spacy_tbap.workflow.assets import data_sources
from spacy_tbap.workflow.project import Run, create_project
from spacy_tbap.workflow.recipe import load_recipe

from .helpers import ROOT, SAMPLE

TREEBANK = "/UniversalDependencies/UD_Spanish-GSD/r2.6/es_gsd-ud-{}.conllu"
SPLITS = {"train": "train/news.conllu", "dev": "dev.conllu", "test": "test.conllu"}
ASSETS = "step", "assets", "--recipe", "es_gsd"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        body = self.server.files.get(self.path)
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Length", len(body or b"") + (self.path in self.server.cut))
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A project whose catalogue points at this server, which has the sample as Spanish GSD."""
    create_project(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.files, server.asked, server.cut = {}, [], set()
    text = Path("configs/assets.cfg").read_text()
    text = re.sub(r"https://[\w.]+", f"http://127.0.0.1:{server.server_port}", text)
    for split, name in SPLITS.items():
        body = server.files[TREEBANK.format(split)] = (SAMPLE / name).read_bytes()
        blob = hashlib.sha1(b"blob %d\0%b" % (len(body), body)).hexdigest()
        text = re.sub(rf'(es_gsd-ud-{split}.conllu = "git:)\w+', rf"\g<1>{blob}", text)
    Path("configs/assets.cfg").write_text(text)
    articles = pyarrow.table({"text": [(SAMPLE / "raw/news.txt").read_text(encoding="utf-8")]})
    pyarrow.parquet.write_table(articles, parquet := io.BytesIO())
    revision = re.search(r"@(\w+)/", text)[1]
    paths = [f"20231101.es/train-0000{n}-of-00002.parquet" for n in (1, 0)]
    digest = hashlib.sha256(parquet.getvalue()).hexdigest()
    listing = json.dumps([{"path": path, "lfs": {"oid": digest}} for path in paths]).encode()
    server.files[f"/api/datasets/wikimedia/wikipedia/tree/{revision}/20231101.es"] = listing
    server.files[f"/datasets/wikimedia/wikipedia/resolve/{revision}/{paths[1]}"] = (
        parquet.getvalue()
    )
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_verified_files_are_fetched_once_and_damaged_ones_again(cli, server, encoder):
    assert "the step `assets`" in cli("step", "check", "--recipe", "es_gsd", fails=True)
    cli(*ASSETS)
    assert sorted(server.asked) == sorted(server.files)  # and no treebank that it doesn't name
    server.asked.clear()
    cli(*ASSETS)
    assert not server.asked
    Path("assets/es_gsd/es_gsd-ud-dev.conllu").write_text("damaged")
    cli(*ASSETS)
    assert server.asked == [TREEBANK.format("dev")]
    with Path("configs/recipes/es_gsd.cfg").open("a") as recipe:
        recipe.write(f'[teacher]\nencoder = "{encoder}"\n')
    assert "in order" in cli("step", "check", "--recipe", "es_gsd")


@pytest.mark.parametrize("fault", ["altered", "missing", "cut"])
def test_bad_download_stops_the_run_and_leaves_no_file(cli, server, fault):
    path = TREEBANK.format("train")
    server.files[path] = {"altered": b"other", "missing": None, "cut": server.files[path]}[fault]
    server.cut.update([path] * (fault == "cut"))
    error = cli(*ASSETS, fails=True)
    assert path in error and ("not the pinned" if fault == "altered" else "can't be") in error
    assert not list(Path("assets/es_gsd").iterdir())


def test_only_recipes_that_name_a_non_commercial_treebank_have_one(server):
    def is_commercial(name):
        run = Run(name, load_recipe(name, Path("configs/recipes"), require_files=False))
        assert all(own["license"].startswith(("CC BY", "MIT")) for own in data_sources(run))
        return all(source["commercial"] for source in data_sources(run))

    names = [file.stem for file in (ROOT / "configs/recipes").glob("*.cfg")]
    assert len(names) == 8 and [name for name in names if not is_commercial(name)] == ["it_isdt"]
    file = Path("configs/recipes/es_gsd.cfg")
    file.write_text(re.sub(r"^# (?=\[|train)", "", file.read_text(), flags=re.MULTILINE))
    assert not is_commercial("es_gsd")

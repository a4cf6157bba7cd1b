import contextlib
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import fsspec
import psutil
import pytest
import spacy
from filelock import FileLock
from spacy.vocab import Vocab

from spacy_tbap.treebank.corpus import all_docs

from .helpers import SAMPLE, arcs, assert_trees, examples_of, run, sample


@pytest.fixture(scope="module")
def production(tmp_path_factory):
    nlp = spacy.blank("es")
    nlp.add_pipe("sentencizer")
    nlp.add_pipe("morphologizer")
    examples = examples_of(nlp, sample("train", 20))
    optimizer = nlp.initialize(lambda: examples)
    nlp.update(examples, sgd=optimizer)
    folder = tmp_path_factory.mktemp("production")
    nlp.to_disk(folder)
    return folder


@pytest.fixture(scope="module")
def command(production, teacher_folder):
    def arguments(output, *more, raw=SAMPLE / "raw", sentences=333):
        pipelines = ["--production", production, "--teacher", teacher_folder]
        sizes = ["--shard-size", 30, "--max-sentences", sentences]
        return ["synthesize", raw, *pipelines, *sizes, "--output", output, *more]

    return arguments


@pytest.fixture(scope="module")
def reference(command, tmp_path_factory):
    """One worker's uninterrupted corpus."""
    folder = tmp_path_factory.mktemp("reference")
    run("-m", "spacy_tbap", *command(folder, "--workers", 1))
    return folder


@pytest.fixture
def finished(reference, tmp_path):
    return Path(shutil.copytree(reference, tmp_path / "corpus"))


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.glob("[!.]*")}


def written_at(folder):
    return {file.name: file.stat().st_mtime_ns for file in folder.glob("*.spacy")}


def start(arguments, **settings):
    return subprocess.Popen([sys.executable, "-m", "spacy_tbap", *map(str, arguments)], **settings)


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_teacher_adds_trees_and_nothing_else(reference, production, teacher):
    nlp = spacy.load(production)
    docs = list(all_docs(reference, nlp.vocab))
    manifest = json.loads((reference / "manifest.json").read_text())
    assert manifest["sentences"] == sum(len(list(doc.sents)) for doc in docs) == 333
    assert manifest["words"] == sum(map(len, docs))
    for doc in docs[:-1]:
        assert_trees(doc)
        tagged = nlp(doc.text)
        assert [(t.text, t.pos_, str(t.morph), t.is_sent_start) for t in doc] == [
            (t.text, t.pos_, str(t.morph), t.is_sent_start) for t in tagged
        ]
        parsed = teacher(tagged)
        assert arcs(doc) == arcs(parsed)
        confidences = [sentence._.dep_confidence for sentence in parsed.sents]
        assert doc.user_data["sentence_confidence"] == pytest.approx(confidences, abs=0.01)
    for source in (SAMPLE / "raw").iterdir():
        assert any(doc.text in source.read_text(encoding="utf-8") for doc in docs)


def test_two_workers_give_the_same_corpus(cli, command, reference, tmp_path):
    cli(*command(tmp_path, "--workers", 2))
    assert contents(tmp_path) == contents(reference)


def test_killed_run_is_completed(cli, command, reference, tmp_path):
    process = start(command(tmp_path, "--workers", 1))
    wait_for((tmp_path / "shard-000002.json").exists)
    process.kill()
    process.wait()
    assert not json.loads((tmp_path / "manifest.json").read_text())["complete"]
    before = written_at(tmp_path)
    cli(*command(tmp_path))
    assert contents(tmp_path) == contents(reference)
    assert len(before.items() - written_at(tmp_path).items()) <= 1


def test_raising_the_limit_reuses_shards(cli, command, reference, tmp_path):
    cli(*command(tmp_path, sentences=100))
    before = written_at(tmp_path)
    cli(*command(tmp_path))
    assert contents(tmp_path) == contents(reference)
    assert len(before) > 2 and len(before.items() - written_at(tmp_path).items()) == 1
    assert "--overwrite" in cli(*command(tmp_path, sentences=100), fails=True)
    cli(*command(tmp_path, "--overwrite", sentences=100))
    assert written_at(tmp_path).keys() == before.keys()


def test_other_inputs_never_mix_and_other_files_stay(cli, command, finished, teacher, tmp_path):
    (finished / "notes.txt").write_text("mine")
    before = contents(finished)
    other = shutil.copytree(command("")[5], tmp_path / "other")
    (other / "meta.json").write_text(json.dumps({**teacher.meta, "version": "2"}))
    news = SAMPLE / "raw/news.txt"
    assert "(sources)" in cli(*command(finished, raw=news), fails=True)
    assert "(teacher)" in cli(*command(finished, "--teacher", other), fails=True)
    assert "(production)" in cli(*command(finished, "--production", "blank:es"), fails=True)
    assert contents(finished) == before
    cli(*command(finished, "--overwrite", raw=news, sentences=20))
    assert set(contents(finished)) == {
        "manifest.json", "notes.txt", "shard-000000.json", "shard-000000.spacy"
    }  # fmt: skip


@pytest.mark.parametrize("name", ["shard-000000.spacy", "train.spacy", "manifest.json"])
def test_someone_elses_folder_is_refused(cli, command, tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert name in cli(*command(tmp_path, "--overwrite"), fails=True)
    assert contents(tmp_path) == {name: b"mine"}


def test_damaged_shard_is_made_again(cli, command, finished, reference):
    (finished / "shard-000001.spacy").write_bytes(b"oops")
    assert "shard-000001.spacy is damaged" in cli(*command(finished))
    assert contents(finished) == contents(reference)


def test_second_run_into_one_folder_is_refused(cli, command, finished, reference):
    with FileLock(finished / ".lock"):
        assert "another run" in cli(*command(finished), fails=True)
    assert contents(finished) == contents(reference)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_full_disk(cli, command, reference, tmp_path):
    (tmp_path / ".shard-000002.spacy.draft").symlink_to("/dev/full")
    assert "No space left" in cli(*command(tmp_path), fails=True)
    assert len(written_at(tmp_path)) == 2
    cli(*command(tmp_path))
    assert contents(tmp_path) == contents(reference)


def test_standard_input_held_out_and_fsspec_url(cli, command):
    text = f"{sample('dev.conllu')[0].text}\nLlueve mucho hoy.\n"
    cli(*command("memory://corpus", "--exclude", SAMPLE / "dev.conllu", raw="-"), stdin=text)
    manifest = json.loads(fsspec.filesystem("memory").cat("corpus/manifest.json"))
    assert (manifest["sentences"], manifest["dropped"]) == (1, {"held_out": 1})


def test_spacys_own_parser_can_teach(cli, command, tmp_path):
    nlp = spacy.blank("es")
    nlp.add_pipe("parser", config={"min_action_freq": 1})
    nlp.initialize(lambda: examples_of(nlp, sample("train", 20)))
    nlp.to_disk(tmp_path / "parser")
    cli(*command(tmp_path / "corpus", "--teacher", tmp_path / "parser", sentences=70))
    docs = list(all_docs(tmp_path / "corpus", Vocab()))
    assert {token.dep_ for doc in docs for token in doc} <= set(nlp.pipe_labels["parser"])
    assert sum(len(list(doc.sents)) for doc in docs) == 70


@pytest.fixture
def cluster():
    """A real one-node cluster on loopback, in a session of its own."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with socket.socket() as dead_end, tempfile.TemporaryDirectory() as folder:
        # Even with statistics off, Ray asks cloud metadata services who hosts it. This proxy,
        # which accepts nothing, keeps those requests on this machine.
        dead_end.bind(("127.0.0.1", 0))
        proxy = "http://{}:{}".format(*dead_end.getsockname())
        env = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
        env.update(http_proxy=proxy, https_proxy=proxy, no_proxy="127.0.0.1,localhost")
        env.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_TMPDIR=folder)  # loopback only
        env["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
        head = subprocess.Popen(
            [
                Path(sys.executable).with_name("ray"),
                *("start", "--head", "--block", "--num-cpus=2", f"--port={port}"),
                *("--node-ip-address=127.0.0.1", "--object-store-memory=100000000"),
                *("--disable-usage-stats", "--include-dashboard=false"),
            ],
            env=env,
            start_new_session=True,
        )
        process = psutil.Process(head.pid)
        try:
            wait_for(lambda: head.poll() or "raylet" in [c.name() for c in process.children()])
            assert head.poll() is None
            yield f"127.0.0.1:{port}", process, env
        finally:
            for member in [*process.children(recursive=True), process]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    member.kill()
            head.wait()


def test_ray_gives_the_same_corpus_though_a_worker_is_killed(cluster, command, reference, tmp_path):
    address, head, env = cluster
    driver = start(command(tmp_path, "--ray", address), env=env)

    def kill_a_busy_worker():
        for child in head.children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                if "_RayWorker.make" in " ".join(child.cmdline()):
                    child.kill()
                    return True
        return False

    try:
        wait_for((tmp_path / "shard-000000.json").exists)
        wait_for(kill_a_busy_worker)
        assert driver.wait(180) == 0
    finally:
        driver.kill()
    assert contents(tmp_path) == contents(reference)

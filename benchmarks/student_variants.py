"""Train variants of the student, and score each on dev and on agreement with the teacher.

Run it in a project folder where the recipe's `synthesize` step has finished:

python benchmarks/student_variants.py RECIPE RECIPES_FOLDER default tags width=96+depth=3

The last two shards are held out. Agreement is the share of their arcs, head and label, that the
student repeats. The test set is never read.
"""

import contextlib
import io
import json
import tempfile
import time
from pathlib import Path

import numpy
import typer
from spacy.vocab import Vocab

from spacy_tbap.evaluation.scoring import evaluate
from spacy_tbap.pipelines import select_device
from spacy_tbap.student.runtime.fast import accelerate
from spacy_tbap.treebank.docs import TAG_ATTRS, copy_attrs, read_docs, write_docs
from spacy_tbap.treebank.parsing import CONFIDENCE_KEY, TreebankParser
from spacy_tbap.workflow import students
from spacy_tbap.workflow.project import Run
from spacy_tbap.workflow.recipe import load_recipe
from spacy_tbap.workflow.training import train

HELD_OUT_SHARDS = 2
MODEL = "components.parser.model"
EMBED, ENCODE = f"{MODEL}.tok2vec.embed", f"{MODEL}.tok2vec.encode"
# A variant is settings joined by "+", each NAME=VALUE or one of the FEATURES.
SETTINGS = {
    "width": f"{ENCODE}.width",
    "depth": f"{ENCODE}.depth",
    "pieces": f"{ENCODE}.maxout_pieces",
    "hidden": f"{MODEL}.hidden_width",
    "extra_tokens": f"{MODEL}.extra_state_tokens",
    "rate": "training.optimizer.learn_rate.initial_rate",
    "decay": "training.optimizer.L2",
    "batch": "training.batcher.size",
    "dropout": "training.dropout",
    "unknown": "corpora.train.unknown_words",
    "boundaries": "corpora.train.give_boundaries",
    "crossing": "initialize.components.parser.labels.min_non_projective",
}
# Embedding rows that each adds, or with 0 takes away.
FEATURES = {
    "default": {},
    "tags": {"POS": 100, "MORPH": 1000},
    "no-subwords": {"PREFIX": 0, "SUFFIX": 0, "SHAPE": 0},
}


def main(
    recipe: str, recipes: Path, variants: list[str], epochs: float = 2, baseline: bool = False
):
    select_device()
    for variant in variants:
        run = Run(recipe, load_recipe(recipe, recipes))
        run.recipe.student.epochs = run.recipe.student.baseline_epochs = epochs
        started = time.monotonic()
        with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
            dev, agreement = try_variant(run, variant, baseline, Path(scratch))
        minutes = (time.monotonic() - started) / 60
        print(f"| {variant} | {dev:.2f} | {agreement:.2f} | {minutes:.1f} min |", flush=True)


def try_variant(run, variant, baseline, scratch):
    parts = [part.partition("=") for part in variant.split("+")]
    values = {name: json.loads(value) for name, _, value in parts if name not in FEATURES}
    overrides = {SETTINGS[name]: value for name, value in values.items() if name in SETTINGS}
    run.recipe.student.gold_share = values.get("gold", run.recipe.student.gold_share)
    shards, held_out = run.shards()[:-HELD_OUT_SHARDS], run.shards()[-HELD_OUT_SHARDS:]
    if "confidence" in values:
        shards = [confident(shard, values["confidence"], scratch) for shard in shards]
    if baseline:
        config = students.baseline_config(run, overrides)
    else:
        config = students.student_config(run, shards, overrides)
    config["training"]["eval_frequency"] = config["training"]["max_steps"]  # no choosing on dev
    embed = config["components"]["parser"]["model"]["tok2vec"]["embed"]
    rows = dict(zip(embed["attrs"], embed["rows"]), NORM=values.get("rows", embed["rows"][0]))
    for name, _, _ in parts:
        rows.update(FEATURES.get(name, {}))
    embed["attrs"] = [attr for attr in rows if rows[attr]]
    embed["rows"] = [rows[attr] for attr in embed["attrs"]]
    train(config, scratch / "parser")
    best = scratch / "parser/model-best"
    if "last_gold" in values:
        best = last_pass_on_gold(run, best, values["last_gold"], scratch)
    nlp = accelerate(students.joined(run, best))
    gives_boundaries = values.get("boundaries", True)
    if not gives_boundaries:
        nlp.disable_pipe("senter")
    dev = evaluate(TreebankParser(nlp), run.sentences("dev"))["LAS"]
    return dev, agreement(nlp, held_out, gives_boundaries)


def confident(shard, least, scratch):
    """A copy of the shard in which the sentences below this confidence have no arcs."""
    docs = list(read_docs(shard, Vocab()))
    for doc in docs:
        arcs = doc.to_array(["HEAD", "DEP"])
        for sentence, confidence in zip(doc.sents, doc.user_data[CONFIDENCE_KEY]):
            own = arcs[sentence.start : sentence.end]
            if confidence < least:
                own[own[:, 0] != 0, 1] = 0
        doc.from_array(["HEAD", "DEP"], arcs)
    write_docs(docs, scratch / shard.name)
    return scratch / shard.name


def last_pass_on_gold(run, best, rate, scratch):
    run.recipe.student.baseline_epochs = 1
    config = students.baseline_config(run, {SETTINGS["rate"]: rate})
    config["components"]["parser"] = {"source": str(best)}
    config["initialize"]["components"] = {}
    train(config, scratch / "tuned")
    return scratch / "tuned/model-best"


def agreement(nlp, shards, gives_boundaries):
    taught = [doc for shard in shards for doc in read_docs(shard, nlp.vocab)]
    given = ["NORM", *TAG_ATTRS, *["SENT_START"] * gives_boundaries]
    parsed = nlp.get_pipe("parser").pipe(copy_attrs(doc, given) for doc in taught)
    arcs = ["HEAD", "DEP"]
    same = [(a.to_array(arcs) == b.to_array(arcs)).all(axis=1) for a, b in zip(taught, parsed)]
    return 100 * numpy.concatenate(same).mean() if same else numpy.nan


if __name__ == "__main__":
    typer.run(main)

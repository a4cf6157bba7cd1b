"""The steps `teacher`, `synthesize`, `baseline` and `student`: the paper's Figure 2."""

from pathlib import Path
from typing import Any

from thinc.api import Config
from wasabi import msg

from ..errors import InputError
from ..files import find_files
from ..student.production import add_student, load_for_use
from ..synthesis.folder import MANIFEST, describe_corpus
from ..synthesis.raw_text import RAW_KINDS
from ..synthesis.runner import synthesize
from ..synthesis.shard import Pipelines
from ..treebank.multiword import META_KEY, MultiwordTable
from .check import words_in
from .preparation import production_annotations, save_pipeline
from .project import Run, read_json, write_json
from .schedule import epochs_for, scheduled_config
from .training import train

_TAG_ATTRS = {"upos": "POS", "xpos": "TAG", "morph": "MORPH", "lemma": "LEMMA"}


def teacher(run: Run) -> None:
    config = teacher_config(run)
    paths = config.interpolate()["paths"]
    encoder = Path(config["components"]["transformer"]["model"]["name"])
    inputs = [run.split("train"), *map(Path, [*paths["train"], paths["dev"], paths["target"]])]

    def work() -> None:
        train(config, run.model("teacher").parent, gpu_id=run.gpu_id)
        meta = run.model("teacher") / "meta.json"
        write_json(meta, {**read_json(meta), META_KEY: multiword_table(run)})

    run.step(
        "teacher",
        work,
        inputs=inputs + [encoder] * encoder.is_dir(),
        outputs=[run.model("teacher")],
        settings=config.to_str(),
    )


def teacher_config(run: Run) -> Config:
    settings = run.recipe.teacher
    views = {"both": ["tokens", "words"], "production": ["tokens"], "treebank": ["words"]}
    own = views[settings.tokens]
    weights = {run.docs("train", view): settings.weight / len(own) for view in own}
    words = settings.weight * words_in(run, "train")
    for name, extra in settings.treebanks.items():
        weights[run.docs(f"extra.{name}", "words")] = extra.weight
        words += extra.weight * words_in(run, f"extra.{name}")
    for tag in settings.tags or []:
        if _TAG_ATTRS[tag] not in production_annotations(run):
            raise InputError(f"[teacher] tags: the production pipeline doesn't set '{tag}'.")
    overrides = {
        "nlp.lang": run.recipe.data.lang,
        "paths.train": [path.as_posix() for path in weights],
        "paths.dev": run.docs("dev", own[0]).as_posix(),
        "paths.target": run.docs("train", "words").as_posix(),
        "corpora.train.weights": list(weights.values()),
        "components.transformer.model.name": settings.encoder,
        "components.transformer.model.frozen": settings.frozen,
        "components.tbap_parser.model.tags": settings.tags,
        "components.tbap_parser.model.tok2vec.pooling.@layers": settings.merge
        and f"reduce_{settings.merge}.v1",
        "training.batcher.size": settings.batch_words,
    }
    chosen = {key: value for key, value in overrides.items() if value is not None}
    total = words * epochs_for("teacher", words, settings.epochs)
    return scheduled_config("teacher", total, chosen)


def synthesize_corpus(run: Run) -> None:
    data, settings = run.recipe.data, run.recipe.synthesis
    production, teacher = run.model("production"), run.model("teacher")

    def work() -> None:
        manifest = synthesize(
            data.raw,
            Pipelines(str(production), str(teacher), tuple(run.code), run.gpu_id),
            str(run.synthetic),
            raw_format=data.raw_format,
            held_out=[sentence.text for sentence in run.sentences("dev", "test")],
            max_sentences=settings.max_sentences,
            shard_size=settings.shard_size,
            workers=run.workers,
            ray_address=run.ray_address,
            overwrite=True,
        )
        msg.good(f"{run.synthetic}: {describe_corpus(manifest)}")

    raw = [file for path in data.raw for file in find_files(path, RAW_KINDS)]
    code = run.recipe.production.code
    run.step(
        "synthesize",
        work,
        inputs=[production, teacher, run.split("dev"), run.split("test"), *raw, *code],
        outputs=[run.synthetic / MANIFEST, *_shards(run)],
        settings=[settings.model_dump(), data.layout, data.field],
    )


def baseline(run: Run) -> None:
    gold = run.docs("train", "tokens")
    epochs = run.recipe.student.baseline_epochs
    _train_parser(run, "baseline", {gold: 1.0}, words_in(run, "train"), epochs, [gold])


def student(run: Run) -> None:
    settings = run.recipe.student
    if not _shards(run):
        raise InputError(f"{run.synthetic} is not finished. Run the step `synthesize` first.")
    synthetic_words = read_json(run.synthetic / MANIFEST)["words"]
    gold, gold_words = run.docs("train", "tokens"), words_in(run, "train")
    # Gold trees are repeated up to their share, and each is seen at least once an epoch.
    wanted = synthetic_words * settings.gold_share / (1 - settings.gold_share)
    repeats = max(1, round(wanted / gold_words)) if settings.gold_share else 0
    weights = {run.synthetic: 1.0, gold: float(repeats)}
    words = synthetic_words + repeats * gold_words
    _train_parser(run, "student", weights, words, settings.epochs, [gold, *_shards(run)])


def _train_parser(
    run: Run,
    role: str,
    weights: dict[Path, float],
    words: int,
    epochs: float | None,
    files: list[Path],
) -> None:
    """Train spaCy's parser, and save it at the end of the production pipeline."""
    annotations = production_annotations(run)
    dev = run.docs("dev", "tokens")
    overrides = {
        "nlp.lang": run.recipe.data.lang,
        "paths.train": [path.as_posix() for path in weights],
        "paths.dev": dev.as_posix(),
        "corpora.train.weights": list(weights.values()),
        "corpora.train.give_boundaries": "SENT_START" in annotations,
    }
    config = scheduled_config("student", words * epochs_for(role, words, epochs), overrides)
    embed = config["components"]["parser"]["model"]["tok2vec"]["embed"]
    unset = set(_TAG_ATTRS.values()) - annotations
    features = [pair for pair in zip(embed["attrs"], embed["rows"]) if pair[0] not in unset]
    embed["attrs"], embed["rows"] = map(list, zip(*features))

    def work() -> None:
        trained = run.model(role).parent / "trained"
        train(config, trained, gpu_id=run.gpu_id)
        nlp = run.load(run.model("production"))
        add_student(nlp, load_for_use(trained / "model-best"), annotations)
        nlp.meta[META_KEY] = multiword_table(run)
        save_pipeline(nlp, run.model(role))

    run.step(
        role,
        work,
        inputs=[*files, dev, run.split("train"), run.model("production")],
        outputs=[run.model(role)],
        settings=config.to_str(),
    )


def _shards(run: Run) -> list[Path]:
    """Those of a finished corpus."""
    manifest = run.synthetic / MANIFEST
    names = read_json(manifest).get("shards", []) if manifest.exists() else []
    return [run.synthetic / name for name in names]


def multiword_table(run: Run) -> dict[str, Any]:
    return MultiwordTable.learn(run.sentences("train")).to_json()

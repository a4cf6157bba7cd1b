"""The steps `teacher` and `synthesize`."""

from pathlib import Path

from thinc.api import Config
from wasabi import msg

from ..errors import InputError
from ..synthesis.folder import MANIFEST, describe_corpus
from ..synthesis.runner import synthesize
from ..synthesis.shard import Pipelines
from ..treebank.docs import TAG_NAMES
from ..treebank.multiword import META_KEY
from .check import words_in
from .preparation import multiword_table, production_annotations
from .project import Run, read_json, write_json
from .schedule import epochs_for, scheduled_config
from .training import train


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
        if TAG_NAMES[tag] not in production_annotations(run):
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

    raw, code = run.raw_files(), run.recipe.production.code
    run.step(
        "synthesize",
        work,
        inputs=[production, teacher, run.split("dev"), run.split("test"), *raw, *code],
        outputs=[run.synthetic / MANIFEST, *run.shards()],
        settings=[settings.model_dump(), data.layout, data.field],
    )

"""The steps `production` and `convert`: the frozen pipeline, and gold trees on its tokens."""

from pathlib import Path
from typing import Any, cast

from spacy.language import Language
from wasabi import msg

from ..files import replacing
from ..pipelines import pipeline_folder
from ..student.frozen import count_changes, describe_changes
from ..student.production import (
    OLD_PARSER,
    annotated,
    drop_old_parser,
    load_for_use,
    mark_trained,
    parser_names,
)
from ..treebank.conversion import ConversionCounts, convert
from ..treebank.docs import write_docs
from ..treebank.multiword import MultiwordTable
from ..treebank.sentence import paragraph_text, paragraphs
from .check import blank_production, words_in
from .project import Run, read_json, write_json
from .schedule import epochs_for, scheduled_config
from .training import train

_DECISION_TEXTS = 500  # paragraphs that show whether the old parser matters


def production(run: Run) -> None:
    settings = run.recipe.production
    output = run.model("production")
    inputs = [run.split("train"), run.split("dev"), *settings.code]
    if name := settings.pipeline:
        run.step(
            "production",
            lambda: _adopt(run, name),
            inputs=[*inputs, pipeline_folder(name)],
            outputs=[output],
            settings=settings.old_parser,
        )
        return
    words = words_in(run, "train")
    overrides = {
        "nlp.lang": run.recipe.data.lang,
        **{f"paths.{split}": run.docs(split, "tagged").as_posix() for split in ("train", "dev")},
    }
    config = scheduled_config(
        "production", words * epochs_for("production", words, settings.epochs), overrides
    )

    def work() -> None:
        blank = blank_production(run, run.sentences("train"))
        for split in ("train", "dev"):
            docs = convert(run.sentences(split), blank, gold_tags=True)
            write_docs(docs, run.docs(split, "tagged"))
        if not any(word.upos for sentence in run.sentences("train") for word in sentence.words):
            config["nlp"]["pipeline"].remove("morphologizer")  # it would have nothing to learn
        trained = output.parent / "trained"
        train(config, trained, gpu_id=run.gpu_id)
        nlp = load_for_use(trained / "model-best")
        # Only the rules: the blank pipeline's vocabulary has seen the treebank's words.
        fitted, own = cast(Any, (blank.tokenizer, nlp.tokenizer))
        own.from_bytes(fitted.to_bytes(exclude=["vocab"]), exclude=["vocab"])
        mark_trained(nlp, nlp.pipe_names)
        save_pipeline(nlp, output)

    stamp = [config.to_str(), settings.tokenizer]
    run.step("production", work, inputs=inputs, outputs=[output], settings=stamp)


def _adopt(run: Run, name: str) -> None:
    """Copy the user's pipeline, without its old parser where that changes nothing else."""
    choice = run.recipe.production.old_parser
    nlp = run.load(name)
    if parser_names(nlp) and choice != "keep":
        without = run.load(name)
        drop_old_parser(without)
        texts = gold_texts(run, "dev", "train")[:_DECISION_TEXTS]
        changes = describe_changes(count_changes(nlp, without, texts))
        nlp = run.load(name)  # afresh, so that its vocabulary has none of these texts' words
        if changes and choice == "auto":
            msg.info(f"The old parser stays as '{OLD_PARSER}': dropping it changes {changes}")
        else:
            drop_old_parser(nlp)
            msg.info(f"The old parser is dropped, which changes {changes or 'nothing else'}")
    nlp.meta.pop("tbap", None)  # if we once trained it, it is now the user's and must stay exact
    save_pipeline(nlp, run.model("production"))
    msg.good(f"Froze '{name}': {', '.join(nlp.pipe_names) or 'only a tokenizer'}")


def convert_treebanks(run: Run) -> None:
    extras = [f"extra.{name}" for name in run.recipe.teacher.treebanks]
    views = [(split, "words") for split in ("train", "dev", *extras)]
    views += [("train", "tokens"), ("dev", "tokens")]

    def work() -> None:
        nlp = run.load(run.model("production"))
        for split, view in views:
            counts = ConversionCounts()
            docs = convert(run.sentences(split), nlp if view == "tokens" else None, counts=counts)
            write_docs(docs, run.docs(split, view))
            msg.good(f"{run.docs(split, view)}: {counts}")
        write_json(_annotations_file(run), sorted(annotated(nlp, gold_texts(run, "dev"))))

    run.step(
        "convert",
        work,
        inputs=[
            run.model("production"),
            *run.recipe.production.code,
            *(run.split(s) for s, _ in views),
        ],
        outputs=[_annotations_file(run), *(run.docs(*view) for view in views)],
    )


def production_annotations(run: Run) -> set[str]:
    return set(read_json(_annotations_file(run)))


def multiword_table(run: Run) -> dict[str, Any]:
    return MultiwordTable.learn(run.sentences("train")).to_json()


def save_pipeline(nlp: Language, folder: Path) -> None:
    with replacing(folder) as draft:
        nlp.to_disk(draft)


def _annotations_file(run: Run) -> Path:
    return run.corpus / "production-annotations.json"


def gold_texts(run: Run, *splits: str) -> list[str]:
    return [paragraph_text(group) for group in paragraphs(run.sentences(*splits))]

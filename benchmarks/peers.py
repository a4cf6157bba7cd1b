"""The student's speed beside its peers', from raw text, on one thread, in one run.

pip install ufal.udpipe, install en_core_web_sm, and in a project folder where RECIPE has run:

python benchmarks/peers.py RECIPE TEXT ENGLISH_TEXT [--accurate FOLDER] [--output FILE.json]

Give texts of one kind, such as Wikipedia. Their last paragraphs are used, since synthesis takes
the first. Each pipeline is loaded anew for each round, and runs with its default batch size.
"""

import statistics
from functools import partial
from pathlib import Path

import spacy
import srsly
import typer
from threadpoolctl import threadpool_limits
from ufal import udpipe

from spacy_tbap.evaluation.speed import WORDS, first_words, measure_speed, seconds_for
from spacy_tbap.student.production import load_as_packaged
from spacy_tbap.synthesis.raw_text import RawFormat, read_paragraphs

SAME_JOB = ["tok2vec", "tagger", "parser"]
FIGURES = ["words_per_second", "sentence_milliseconds"]
LONG_DOC_WORDS = 100_000
SLOW_WORDS = {"udpipe": 20_000, "teacher": 3_000}  # enough to time these


def main(
    recipe: str,
    text: Path,
    english_text: Path,
    accurate: Path | None = None,
    output: Path | None = None,
    words: int = WORDS,
    rounds: int = 3,
):
    threadpool_limits(1)
    own, english = last_words(text, words), last_words(english_text, words)
    student = Path("training", recipe, "student/model-best")
    peer = partial(spacy.load, "en_core_web_sm", enable=SAME_JOB)
    systems = {
        "en_core_web_sm": (peer, english),
        "student": (partial(load_as_packaged, student), own),
        **({"accurate": (partial(load_as_packaged, accurate), own)} if accurate else {}),
    }
    found = {name: [] for name in systems}
    for _ in range(rounds):
        for name, (load, texts) in systems.items():
            found[name].append(measure_speed(load, texts))
    teacher = Path("training", recipe, "teacher/model-best")
    for name, folder in {"stock": student, "teacher": teacher}.items():
        texts = list(first_words(own, SLOW_WORDS.get(name, words)))
        found[name] = [measure_speed(partial(spacy.load, folder), texts)]
    rows = {
        name: {key: statistics.median(speed[key] for speed in speeds) for key in FIGURES}
        for name, speeds in found.items()
    }
    for name in systems:
        rows[name]["long_doc_words_per_second"] = long_doc_speed(*systems[name])
    texts = list(first_words(own, SLOW_WORDS["udpipe"]))
    rows["udpipe"] = {"words_per_second": round(udpipe_speed(recipe, texts))}
    for name, row in rows.items():
        row["ratio"] = round(
            row["words_per_second"] / rows["en_core_web_sm"]["words_per_second"], 2
        )
        print(name, row)
    if output:
        srsly.write_json(output, rows)


def last_words(path, words):
    return list(first_words(reversed(list(read_paragraphs(path, RawFormat()))), words))


def long_doc_speed(load, texts):
    text = "\n\n".join(first_words(texts, LONG_DOC_WORDS))
    return round(len(load().make_doc(text)) / seconds_for(load(), text))


def udpipe_speed(recipe, texts):
    """Its default models, trained briefly: more passes would change their weights, not size."""
    file = Path("training", recipe, "udpipe.model")
    if not file.exists():
        reader, sentences = udpipe.InputFormat.newConlluInputFormat(), udpipe.Sentences()
        reader.setText(Path("corpus", recipe, "train.conllu").read_text(encoding="utf-8"))
        while reader.nextSentence(sentence := udpipe.Sentence()):
            sentences.append(sentence)
        settings = "epochs=3", "iterations=2", "iterations=1"
        model = udpipe.Trainer.train("morphodita_parsito", sentences, udpipe.Sentences(), *settings)
        file.write_bytes(model)
    model = udpipe.Model.load(str(file))
    pipeline = udpipe.Pipeline(model, "tokenize", "", "", "conllu")
    text = "\n\n".join(texts)
    tokenizer = spacy.load(Path("training", recipe, "production/model-best")).make_doc
    return sum(len(tokenizer(own)) for own in texts) / seconds_for(pipeline.process, text)


if __name__ == "__main__":
    typer.run(main)

"""What a student costs a user of en_core_web_sm, with the old parser kept and with it dropped.

python benchmarks/own_pipeline.py PARSER ENGLISH_TEXT

PARSER is a folder such as training/RECIPE/student/trained/model-best, for an English recipe.
"""

from pathlib import Path

import spacy
import typer

from spacy_tbap.evaluation.speed import first_words, measure_speed
from spacy_tbap.student.production import add_student, annotated, drop_old_parser, load_for_use
from spacy_tbap.student.runtime.fast import accelerate
from spacy_tbap.synthesis.raw_text import RawFormat, read_paragraphs


def main(parser: Path, text: Path, words: int = 50_000):
    texts = list(first_words(read_paragraphs(text, RawFormat()), words))

    def load(old_parser):
        nlp = spacy.load("en_core_web_sm")
        if old_parser == "dropped":
            drop_old_parser(nlp)
        if old_parser != "alone":
            add_student(nlp, load_for_use(parser), annotated(nlp, texts[:5]))
        return accelerate(nlp)

    for old_parser in ("alone", "kept", "dropped"):
        speed = measure_speed(lambda own=old_parser: load(own), texts)
        print(f"| {old_parser} | {speed['words_per_second']:,} |", flush=True)


if __name__ == "__main__":
    typer.run(main)

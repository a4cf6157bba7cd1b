"""The paper's ablations and its Table 3: short teachers that each differ in one setting.

Run it in a project folder, after the steps check, production and convert:

    python benchmarks/teacher_variants.py RECIPE --recipes FOLDER [VARIANT ...]

Teachers already in training/RECIPE/variants are only scored.
"""

import json
from dataclasses import replace
from pathlib import Path

import typer

from spacy_tbap.evaluation.scoring import evaluate
from spacy_tbap.pipelines import load_pipeline, select_device
from spacy_tbap.treebank.multiword import META_KEY
from spacy_tbap.treebank.parsing import TreebankParser
from spacy_tbap.workflow.project import Run, write_json
from spacy_tbap.workflow.recipe import Teacher, load_recipe
from spacy_tbap.workflow.teaching import multiword_table, teacher_config
from spacy_tbap.workflow.training import train

# As in the paper, a teacher learns the treebank's own words and tags, unless it says otherwise.
VARIANTS = {
    "mean": {},
    "max": {"merge": "max"},
    "first": {"merge": "first"},
    "frozen": {"frozen": True},
    "tags": {"tags": ["upos", "morph"]},
    "production-tokens": {"tokens": "production"},
    "mbert": {"encoder": "google-bert/bert-base-multilingual-cased"},
}
# A tagger in a school grammar's scheme, without morphology, stands in for a team's own.
OTHER_SCHEME = {"AUX": "VERB", "PROPN": "NOUN", "SCONJ": "CCONJ", "DET": "ADJ", "NUM": "ADJ"}


def mismatched(production):
    nlp = load_pipeline(production)
    ruler = nlp.add_pipe("attribute_ruler")
    for tag, other in OTHER_SCHEME.items():
        ruler.add([[{"POS": tag}]], {"POS": other})
    ruler.add([[{}]], {"MORPH": "_"})
    return nlp


def main(
    recipe: str,
    variants: list[str] = typer.Argument(None),
    recipes: Path = Path("configs/recipes"),
    epochs: float = 4,
):
    select_device()
    base = Run(recipe, load_recipe(recipe, recipes))
    dev, test = base.sentences("dev"), base.sentences("test")
    for name in variants or VARIANTS:
        teacher = Teacher(tokens="treebank", epochs=epochs).model_copy(update=VARIANTS[name])
        config = teacher_config(
            replace(base, recipe=base.recipe.model_copy(update={"teacher": teacher}))
        )
        config["training"]["eval_frequency"] = config["training"]["max_steps"]
        folder = base.training / "variants" / name
        if not (folder / "model-best").exists():
            train(config, folder, checkpoint_seconds=float("inf"))
        nlp = load_pipeline(folder / "model-best")
        nlp.meta[META_KEY] = multiword_table(base)
        alone, production = TreebankParser(nlp), base.model("production")
        tagged = TreebankParser(nlp, load_pipeline(production))
        scores = {
            "dev, gold tokens and tags": evaluate(alone, dev, gold_tokens=True, gold_tags=True),
            "test, gold tokens and tags": evaluate(alone, test, gold_tokens=True, gold_tags=True),
        }
        if name in ("mean", "tags", "production-tokens"):
            scores["test, raw text"] = evaluate(tagged, test)
        if name in ("mean", "tags"):
            other = TreebankParser(nlp, mismatched(production))
            scores["test, raw text, mismatched tags"] = evaluate(other, test)
        las = {setting: own["LAS"] for setting, own in scores.items()}
        write_json(base.metrics / "variants" / f"{name}.json", las)
        print(name, json.dumps(las))


if __name__ == "__main__":
    typer.run(main)

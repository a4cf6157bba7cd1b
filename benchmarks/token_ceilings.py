"""The LAS of a perfect parser on spaCy's stock tokens, and on those of the fitted rules.

python benchmarks/token_ceilings.py RECIPES_FOLDER
"""

from pathlib import Path

import spacy
import typer

from spacy_tbap.evaluation.scoring import ceiling
from spacy_tbap.treebank.multiword import MultiwordTable
from spacy_tbap.treebank.tokenizer import fit_tokenizer
from spacy_tbap.workflow.recipe import load_recipe
from spacy_tbap.workflow.splits import make_splits


def main(recipes: Path, split: str = "test"):
    print("| Recipe | Stock rules | Fitted rules |\n|---|---|---|")
    for file in sorted(recipes.glob("*.cfg")):
        recipe = load_recipe(file.stem, recipes)
        sets, lang = make_splits(recipe).sets, recipe.data.lang
        table = MultiwordTable.learn(sets["train"])
        pipelines = spacy.blank(lang), fit_tokenizer(lang, sets["train"])
        scores = (f"{ceiling(sets[split], nlp, table)['LAS']:.2f}" for nlp in pipelines)
        print(f"| `{file.stem}` | {' | '.join(scores)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)

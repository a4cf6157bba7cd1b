"""The LAS of a perfect parser on spaCy's stock tokens, with and without multiword tokens restored.

python benchmarks/token_ceilings.py RECIPES_FOLDER
"""

from pathlib import Path

import spacy
import typer

from spacy_tbap.evaluation.scoring import ceiling
from spacy_tbap.treebank.multiword import MultiwordTable
from spacy_tbap.workflow.recipe import load_recipe
from spacy_tbap.workflow.splits import make_splits


def main(recipes: Path, split: str = "test"):
    print("| Recipe | Restored | Not restored |\n|---|---|---|")
    for file in sorted(recipes.glob("*.cfg")):
        recipe = load_recipe(file.stem, recipes)
        sets, nlp = make_splits(recipe).sets, spacy.blank(recipe.data.lang)
        tables = MultiwordTable.learn(sets["train"]), MultiwordTable({})
        scores = (f"{ceiling(sets[split], nlp, table)['LAS']:.2f}" for table in tables)
        print(f"| `{file.stem}` | {' | '.join(scores)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)

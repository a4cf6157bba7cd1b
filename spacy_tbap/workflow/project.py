"""One recipe's place in a project folder, and the stamps that say which steps are up to date."""

import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import srsly
from spacy.language import Language
from spacy.util import is_package
from wasabi import msg

from ..errors import InputError
from ..files import find_files, fingerprint, replacing
from ..pipelines import import_code, load_pipeline
from ..student.production import load_as_packaged
from ..synthesis.folder import MANIFEST, CorpusFolder, Receipt
from ..synthesis.raw_text import RAW_KINDS
from ..treebank.reading import read_treebank
from ..treebank.sentence import Sentence
from .recipe import Recipe

SAMPLE = Path("assets/sample")


@dataclass
class Run:
    """Paths are relative to the project folder, which is the working directory."""

    name: str
    recipe: Recipe
    gpu_id: int = -1
    workers: int | None = None
    ray_address: str | None = None

    @property
    def corpus(self) -> Path:
        return Path("corpus", self.name)

    @property
    def training(self) -> Path:
        return Path("training", self.name)

    @property
    def metrics(self) -> Path:
        return Path("metrics", self.name)

    @property
    def packages(self) -> Path:
        return Path("packages", self.name)

    @property
    def synthetic(self) -> Path:
        return self.corpus / "synthetic"

    @property
    def is_sample(self) -> bool:
        return all(path.is_relative_to(SAMPLE.resolve()) for path in self.recipe.data.train)

    @property
    def code(self) -> list[str]:
        """What registers the production pipeline's components: its package, and listed files."""
        production = self.recipe.production
        packages = [name for name in [production.pipeline] if name and is_package(name)]
        return [*packages, *map(str, production.code)]

    def split(self, name: str) -> Path:
        """A checked treebank: "train", "dev", "test", or "extra.NAME"."""
        return self.corpus / f"{name}.conllu"

    def docs(self, split: str, view: str) -> Path:
        """A split as a DocBin, on the treebank's "words" or the production "tokens"."""
        return self.corpus / f"{split}.{view}.spacy"

    def model(self, role: str) -> Path:
        return self.training / role / "model-best"

    def stamp(self, step: str) -> Path:
        return self.training / "stamps" / step

    def raw_files(self) -> list[Path]:
        return [file for path in self.recipe.data.raw for file in find_files(path, RAW_KINDS)]

    def shards(self) -> list[Path]:
        """Those of a finished synthetic corpus."""
        manifest = self.synthetic / MANIFEST
        names = read_json(manifest).get("shards", []) if manifest.exists() else []
        return [self.synthetic / name for name in names]

    def receipts(self, shards: list[Path]) -> list[Receipt]:
        """Those of some shards, found by their file names."""
        folder = CorpusFolder(str(self.synthetic))
        every = map(folder.receipt, range(len(self.shards())))
        found = {receipt.file: receipt for receipt in every if receipt}
        if lost := [shard.name for shard in shards if shard.name not in found]:
            raise InputError(
                f"{self.synthetic}: the receipt of {lost[0]} is damaged or missing. "
                f"Delete {self.stamp('synthesize')} and run the step `synthesize` again."
            )
        return [found[shard.name] for shard in shards]

    def sentences(self, *splits: str) -> list[Sentence]:
        return list(read_treebank(*map(self.split, splits)))

    def load(self, pipeline: str | Path) -> Language:
        import_code(self.code)
        return load_pipeline(pipeline)

    def load_as_packaged(self, role: str) -> Language:
        import_code(self.code)
        return load_as_packaged(self.model(role))

    def step(
        self,
        name: str,
        work: Callable[[], object],
        *,
        inputs: Iterable[Path],
        outputs: Iterable[Path],
        settings: object = None,
    ) -> None:
        """Do the work, unless its outputs were made from the same inputs and settings."""
        inputs = list(inputs)
        for path in inputs:
            if not path.exists():
                raise InputError(f"{path} is missing. The workflow `all` runs the steps in order.")
        stamp = self.stamp(name)
        current = fingerprint(settings, inputs)
        if all(path.exists() for path in [stamp, *outputs]) and stamp.read_text() == current:
            msg.info(f"Skipping '{name}': nothing changed")
            return
        stamp.unlink(missing_ok=True)
        work()
        with replacing(stamp) as draft:
            draft.write_text(current)


def read_json(path: Path) -> Any:
    return srsly.read_json(path)


def write_json(path: Path, data: Any) -> None:
    with replacing(path) as draft:
        srsly.write_json(draft, data)


def create_project(folder: Path) -> None:
    """Write project.yml, configs/ and the sample into a new or empty folder."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder. Name a new one.")
    package = Path(__file__).parents[1]
    # A wheel holds copies of these files. An editable install has the checkout itself.
    template = package / "template" if (package / "template").is_dir() else package.parent
    for part in ("configs", SAMPLE):
        shutil.copytree(template / part, folder / part, copy_function=shutil.copyfile)
    shutil.copyfile(template / "project.yml", folder / "project.yml")

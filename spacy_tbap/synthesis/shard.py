"""Making one shard. Every way of running synthesis comes down to `ShardMaker.make`."""

import gc
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from spacy.tokens import Doc
from spacy.util import is_package

from ..errors import InputError
from ..pipelines import import_code, load_pipeline, pipeline_hash, select_device
from ..treebank.docs import docs_to_bytes
from ..treebank.parsing import CONFIDENCE_KEY, add_trees, pipe
from .selection import MAX_SENTENCE_WORDS


@dataclass(frozen=True)
class Pipelines:
    production: str
    teacher: str
    code: tuple[str, ...] = ()
    gpu_id: int = -1

    def hashes(self) -> dict[str, str]:
        return {role: pipeline_hash(getattr(self, role)) for role in ("production", "teacher")}

    def absolute(self) -> "Pipelines":
        """For workers that start in another folder."""

        def resolve(name: str) -> str:
            path = Path(name)
            return name if is_package(name) or not path.exists() else str(path.resolve())

        code = tuple(map(resolve, self.code))
        return Pipelines(resolve(self.production), resolve(self.teacher), code, self.gpu_id)


@dataclass
class Shard:
    data: bytes  # a DocBin
    sentences: int
    words: int
    dropped: dict[str, int]
    is_cut: bool  # the sentence limit fell inside it


class ShardMaker:
    """Holds the two pipelines, so that a worker loads them once."""

    def __init__(self, pipelines: Pipelines) -> None:
        select_device(pipelines.gpu_id)
        import_code(pipelines.code)
        self.production = load_pipeline(pipelines.production)
        self.teacher = load_pipeline(pipelines.teacher)
        gc.freeze()  # or every full collection walks through all of torch and transformers
        if self.teacher.lang not in (self.production.lang, "xx"):
            raise InputError(
                f"The teacher's language is '{self.teacher.lang}', "
                f"and the production pipeline's is '{self.production.lang}'."
            )

    def make(self, paragraphs: list[str], limit: int | None) -> Shard:
        """Parse the paragraphs, or their first `limit` sentences."""
        shard = Shard(b"", 0, 0, Counter(), is_cut=False)
        # The zones forget each shard's words, or the vocabularies would grow without end.
        with self.production.memory_zone(), self.teacher.memory_zone():
            shard.data = docs_to_bytes(self._docs(paragraphs, limit, shard), user_data=True)
        shard.dropped = dict(shard.dropped)
        return shard

    def _docs(self, paragraphs: list[str], limit: int | None, shard: Shard) -> Iterator[Doc]:
        tagged = (doc for doc in pipe(self.production, paragraphs) if self._is_sane(doc, shard))
        for doc in add_trees(self.teacher, tagged):
            sentences = list(doc.sents)
            confidences = doc.user_data.get(CONFIDENCE_KEY)
            if limit is not None and shard.sentences + len(sentences) > limit:
                shard.is_cut = True
                sentences = sentences[: limit - shard.sentences]
                if not sentences:
                    return
                doc = doc[: sentences[-1].end].as_doc()
            doc.user_data = {CONFIDENCE_KEY: confidences[: len(sentences)]} if confidences else {}
            shard.sentences += len(sentences)
            shard.words += len(doc)
            yield doc

    def _is_sane(self, doc: Doc, shard: Shard) -> bool:
        """A segmenter that misses many boundaries in a row makes trees that teach nothing."""
        sentences = list(doc.sents) if doc.has_annotation("SENT_START") else []
        if any(len(sentence) > 2 * MAX_SENTENCE_WORDS for sentence in sentences):
            shard.dropped["too_long"] += len(sentences)
            return False
        return True

"""What spaCy finds through our entry points.

spaCy imports this module whenever it creates any pipeline, so the heavy imports wait in the
functions. docs/component.md describes every setting.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Literal

from spacy.language import Language
from spacy.pipeline import TrainablePipe
from spacy.scorer import Scorer
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import registry
from thinc.api import Model
from thinc.types import Floats2d

from .batching import batch_examples
from .confidence import install_extensions

Precision = Literal["auto", "float32", "bfloat16"]
TagFeature = Literal["upos", "xpos", "morph", "lemma"]

install_extensions()


@Language.factory(
    "tbap_parser",
    assigns=["token.dep", "token.head", "token.is_sent_start", "token._.dep_confidence"],
    default_config={
        "model": {
            "@architectures": "spacy-tbap.BiaffineParser.v1",
            "tok2vec": {
                "@architectures": "spacy.HashEmbedCNN.v2",
                "pretrained_vectors": None,
                "width": 96,
                "depth": 4,
                "embed_size": 2000,
                "window_size": 1,
                "maxout_pieces": 3,
                "subword_features": True,
            },
        },
        "scorer": {"@scorers": "spacy.parser_scorer.v1"},
    },
    default_score_weights={"dep_uas": 0.0, "dep_las": 1.0, "dep_las_per_type": None},
)
def make_parser(nlp: Language, name: str, model: Model, scorer: Callable | None) -> TrainablePipe:
    from .pipe import BiaffineParser

    return BiaffineParser(nlp.vocab, model, name, scorer=scorer)


@registry.architectures("spacy-tbap.BiaffineParser.v1")
def biaffine_parser(
    tok2vec: Model[list[Doc], list[Floats2d]],
    width: int = 400,
    lstm_depth: int = 1,
    arc_width: int = 400,
    label_width: int = 128,
    dropout: float = 0.25,
    distance: bool = True,
    tags: list[TagFeature] = [],
) -> Model:
    from .model import build_parser_model

    return build_parser_model(
        tok2vec,
        tags,
        width=width,
        lstm_depth=lstm_depth,
        arc_width=arc_width,
        label_width=label_width,
        dropout=dropout,
        distance=distance,
    )


@registry.architectures("spacy-tbap.Transformer.v1")
def transformer(
    name: str,
    layers: int = 4,
    frozen: bool = False,
    freeze_embeddings: bool = True,
    learn_rate_factor: float = 0.05,
    precision: Precision = "auto",
) -> Model:
    from .encoder import EncoderShim
    from .transformer import build_transformer

    shim = EncoderShim(
        layers=layers,
        frozen=frozen,
        freeze_embeddings=freeze_embeddings,
        learn_rate_factor=learn_rate_factor,
        precision=precision,
    )
    return build_transformer(name, shim)


@registry.callbacks("spacy-tbap.calibrate.v1")
def create_calibration(
    corpus: Callable[[Language], Iterable[Example]], component: str = "tbap_parser"
) -> Callable[[Language], Language]:
    def calibrate(nlp: Language) -> Language:
        parser: Any = nlp.get_pipe(component)
        parser.calibrate(corpus(nlp), nlp=nlp)
        return nlp

    return calibrate


@registry.batchers("spacy-tbap.batch_by_length.v1")
def create_batcher(
    size: int, buffer: int = 2000
) -> Callable[[Iterable[Example]], Iterable[list[Example]]]:
    return partial(batch_examples, size=size, buffer=buffer)


@registry.scorers("spacy-tbap.ud_scorer.v1")
def create_ud_scorer() -> Callable[..., dict[str, Any]]:
    return ud_score


def ud_score(examples: Iterable[Example], **settings: Any) -> dict[str, Any]:
    """Attachment scores as UD counts them: with punctuation, without label subtypes."""
    # As one doc: a missing arc would make spaCy skip that position in all the docs after it.
    sides = zip(*((example.predicted, example.reference) for example in examples))
    joined = [Doc.from_docs(list(docs), exclude=["tensor", "user_data"]) for docs in sides]
    return Scorer.score_deps(
        [Example(*joined)] if joined else [],
        "dep",
        getter=lambda token, _: token.dep_.split(":")[0].lower(),
    )

"""Swapping a loaded pipeline's components for subclasses that compute the same, faster."""

import os
from typing import Any

from spacy.language import Language
from spacy.tokenizer import Tokenizer

from .fast_encoder import is_known_encoder
from .fast_parser import FastParser, is_known_parser
from .fast_ruler import FastRuler
from .fast_taggers import FastMorphologizer, FastSenter, FastTok2Vec

OFF_SWITCH = "SPACY_TBAP_FAST"
_TOKENIZER_CACHE = 50_000  # strings between spaces, where spaCy keeps 10,000
_TAGGERS = {"senter": FastSenter, "morphologizer": FastMorphologizer}


def accelerate(nlp: Language) -> Language:
    """Only components that meta.json lists as trained by spacy-tbap: a user's own stay exact."""
    if os.environ.get(OFF_SWITCH, "").lower() in ("0", "false", "no", "off"):
        return nlp
    trained = nlp.meta.get("tbap", {}).get("trained", [])
    tokenizer: Any = nlp.tokenizer
    if "tok2vec" in trained and type(tokenizer) is Tokenizer:
        tokenizer.max_cache_size = _TOKENIZER_CACHE
    components: list[tuple[str, Any]] = nlp._components  # no public call swaps in an object
    for place, (name, pipe) in enumerate(components):
        if name not in trained or (hasattr(pipe, "model") and pipe.model.ops.device_type != "cpu"):
            continue
        config: Any = nlp.get_pipe_config(name)
        factory = config["factory"]
        if factory == "attribute_ruler":
            pipe.__class__ = FastRuler
        elif factory == "tok2vec" and is_known_encoder(config["model"]):
            pipe.__class__ = FastTok2Vec
        elif factory in _TAGGERS and config["model"]["@architectures"] == "spacy.Tagger.v2":
            pipe.__class__ = _TAGGERS[factory]
        elif is_known_parser(config):
            # A Cython class can't be changed in place.
            fast: Any = FastParser(pipe.vocab, pipe.model, name, pipe.moves, scorer=pipe.scorer)
            fast.cfg.update(pipe.cfg)
            components[place] = (name, fast)
    return nlp

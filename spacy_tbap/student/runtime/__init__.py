"""Loads this pipeline. These files are copied into each student's wheel, and need only spaCy."""

import importlib
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.util import get_model_meta, load_model_from_init_py

from .fast import accelerate
from .noun_chunks import use_ud_noun_chunks


def load(*, fast: bool = True, **overrides: Any) -> Language:
    for module in get_model_meta(Path(__file__).parent)["tbap"]["code"]:
        _import_code(module)
    nlp = load_model_from_init_py(__file__, **overrides)
    if "parser" in nlp.pipe_names:
        use_ud_noun_chunks(nlp)
    return accelerate(nlp) if fast else nlp


def _import_code(module: str) -> None:
    """Register the production pipeline's own components."""
    try:
        importlib.import_module(f"{__name__}.{module}")
    except ValueError as error:
        # These say that the program has already imported its own copy, which serves as well.
        if not str(error).startswith(("[E004]", "[E090]")):
            raise

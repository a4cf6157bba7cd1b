"""An encoder as one set of safetensors: its weights, and its config and tokenizer files as bytes.

spacy-transformers' own format copies the weights five times while loading them.
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy
import torch
from torch import Tensor
from transformers import AutoConfig, AutoModel, AutoTokenizer
from transformers.initialization import no_init_weights

_FILE = "file:"


def pack_encoder(model: Any, tokenizer: Any) -> dict[str, Tensor]:
    tensors = {name: tensor.contiguous() for name, tensor in model.state_dict().items()}
    with tempfile.TemporaryDirectory() as folder:
        model.config.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        for file in Path(folder).iterdir():
            tensors[_FILE + file.name] = torch.from_numpy(numpy.fromfile(file, dtype="uint8"))
    return tensors


def unpack_encoder(tensors: dict[str, Tensor]) -> tuple[Any, Any]:
    """The model and the tokenizer. Needs no network, and runs no code from the files."""
    with tempfile.TemporaryDirectory() as folder:
        for key in [key for key in tensors if key.startswith(_FILE)]:
            tensors.pop(key).numpy().tofile(Path(folder, Path(key.removeprefix(_FILE)).name))
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    with no_init_weights():
        model = AutoModel.from_config(config, dtype=torch.float32, trust_remote_code=False)
    model.load_state_dict(tensors, assign=True)
    return model, tokenizer

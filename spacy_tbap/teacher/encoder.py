"""The pretrained encoder: loading it, running it on any length, and fine-tuning it."""

import copy
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from spacy_transformers.data_classes import HFObjects
from spacy_transformers.layers.hf_shim import HFShim
from thinc.api import Optimizer, get_torch_default_device
from torch import Tensor
from transformers import AutoConfig, AutoModel, AutoTokenizer

from ..errors import InputError
from .batching import length_groups
from .dropout import replace_dropout
from .optimizer import update_weights

_PADDED_PIECES = 1024  # in one call of the encoder on a CPU; a GPU takes 16 times as many


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16 itself. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    return any(features.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))


def require_encoder(name: str) -> None:
    """Fail early, without fetching any weights, if this encoder can't be had."""
    _from_pretrained(AutoConfig, name)


def _from_pretrained(loader: Any, name: str, **settings: Any) -> Any:
    try:
        return loader.from_pretrained(name, **settings)
    except (OSError, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"The encoder '{name}' can't be loaded: {reason}") from None


class EncoderShim(HFShim):
    """Keeps float32 weights, and computes with a bfloat16 copy where that is faster."""

    def __init__(
        self,
        *,
        layers: int,
        frozen: bool,
        freeze_embeddings: bool,
        learn_rate_factor: float,
        precision: str,
    ) -> None:
        super().__init__(HFObjects(None, None, None), grad_scaler_config={})
        self.layers = layers
        self.frozen = frozen
        self.freeze_embeddings = freeze_embeddings
        self.learn_rate_factor = learn_rate_factor
        self.precision = precision
        self._bfloat16: Any = None

    @property
    def is_loaded(self) -> bool:
        return self._model is not None

    @property
    def tokenizer(self) -> Any:
        return self._hfmodel.tokenizer

    @property
    def width(self) -> int:
        return self._model.config.hidden_size

    def load_pretrained(self, name: str) -> None:
        tokenizer = _from_pretrained(AutoTokenizer, name)
        model = _from_pretrained(AutoModel, name, dtype=torch.float32)
        # spacy-transformers saves the tokenizer's vocabulary file from these bytes.
        vocab_file = getattr(tokenizer, "vocab_file", None)
        vocab = Path(vocab_file).read_bytes() if vocab_file else b""
        self._model = model.to(get_torch_default_device())
        self._hfmodel = HFObjects(tokenizer, model, vocab)
        self._prepare()

    def from_bytes(self, bytes_data: bytes) -> "EncoderShim":
        super().from_bytes(bytes_data)
        if self.is_loaded:
            self._prepare()
        return self

    def _prepare(self) -> None:
        self._bfloat16 = None
        replace_dropout(self._model)
        if self._model.device.type == "cpu":
            # On sentences, the fused kernel's backward pass takes four times as long.
            self._model.set_attn_implementation("eager")
        if self.freeze_embeddings:
            self._model.get_input_embeddings().requires_grad_(False)

    def _working_model(self) -> Any:
        """The model to compute with. A copy is converted once, and autocast on every call."""
        if self.precision == "float32" or (
            self.precision == "auto" and not has_bfloat16(self._model.device)
        ):
            return self._model
        if self._bfloat16 is None:
            converted = {
                id(weights): torch.nn.Parameter(weights.detach().bfloat16(), weights.requires_grad)
                for weights in self._model.parameters()
            }
            self._bfloat16 = copy.deepcopy(self._model, converted)
        return self._bfloat16

    def finish_update(self, optimizer: Optimizer) -> None:
        update_weights(
            self._model,
            self._working_model(),
            optimizer,
            owner=self.id,
            learn_rate_factor=self.learn_rate_factor,
        )

    def encode(self, sequences: list[list[int]], *, is_train: bool) -> Tensor:
        """[pieces, width] float32 vectors for the wordpieces of all sequences, in order."""
        model = self._working_model()
        device = model.device
        is_learning = is_train and not self.frozen
        model.train(is_learning)
        windows = list(self._windows(sequences))
        budget = _PADDED_PIECES * (16 if device.type == "cuda" else 1)
        vectors = torch.empty((sum(map(len, sequences)), self.width), device=device)
        with torch.set_grad_enabled(is_learning):
            for group in length_groups([len(ids) for ids, _, _ in windows], budget):
                padded = self._sum_layers(model, [windows[i][0] for i in group])
                rows = [row for row, i in enumerate(group) for _ in windows[i][1]]
                columns = [column for i in group for column in windows[i][1]]
                targets = [target for i in group for target in windows[i][2]]
                vectors[targets] = padded[rows, columns]
        return vectors

    def _sum_layers(self, model: Any, sequences: list[list[int]]) -> Tensor:
        longest = max(map(len, sequences))
        padding = self.tokenizer.pad_token_id or 0
        ids = [own + [padding] * (longest - len(own)) for own in sequences]
        mask = [[1] * len(own) + [0] * (longest - len(own)) for own in sequences]
        states = model(
            input_ids=torch.tensor(ids, device=model.device),
            attention_mask=torch.tensor(mask, device=model.device),
            output_hidden_states=True,
        ).hidden_states
        return torch.stack(states[-self.layers :]).sum(dim=0, dtype=torch.float32)

    def _windows(self, sequences: list[list[int]]) -> Iterator[tuple[list[int], range, range]]:
        """Inputs that fit the encoder, the positions to keep from each, and where those go.

        A long sequence takes several windows, which overlap so that every piece has context.
        """
        opener, closer = self.tokenizer("")["input_ids"]
        # RoBERTa's table has two more positions than it can use.
        room = min(self._model.config.max_position_embeddings - 2, 512) - 2
        done = 0
        for ids in sequences:
            margin = 0 if len(ids) <= room else room // 8
            step = room - 2 * margin
            for start in range(0, len(ids), step):
                first, size = max(0, start - margin), min(step, len(ids) - start)
                kept = range(1 + start - first, 1 + start - first + size)
                window = [opener, *ids[first : start + size + margin], closer]
                yield window, kept, range(done, done + size)
                done += size

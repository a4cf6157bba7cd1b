"""The pretrained encoder: loading it, running it on any length, and fine-tuning it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from thinc.api import Optimizer, Shim, get_torch_default_device
from torch import Tensor
from transformers import AutoConfig, AutoModel, AutoTokenizer, logging

from ..errors import InputError
from .batching import length_groups
from .dropout import replace_dropout
from .optimizer import update_weights
from .precision import converted, inference_format, training_format
from .storage import pack_encoder, unpack_encoder

# Padded wordpieces in one call of the encoder. A CPU parses fastest within its cache.
_BUDGET_GPU, _BUDGET_LEARNING, _BUDGET_PARSING = 16384, 1024, 384


def require_encoder(name: str) -> None:
    """Fail early, without fetching any weights, if this encoder can't be had."""
    _from_pretrained(AutoConfig, name)


def _from_pretrained(loader: Any, name: str, **settings: Any) -> Any:
    try:
        return loader.from_pretrained(name, **settings)
    except (OSError, ValueError, ImportError) as error:
        reason = str(error).strip().splitlines()[0]
        raise InputError(f"The encoder '{name}' can't be loaded: {reason}") from None


class EncoderShim(Shim):
    """Keeps float32 weights, and computes with a copy in whichever format is fastest."""

    def __init__(
        self,
        *,
        layers: int,
        frozen: bool,
        freeze_embeddings: bool,
        learn_rate_factor: float,
        precision: str,
    ) -> None:
        super().__init__(None)
        self.tokenizer: Any = None
        self.layers = layers
        self.frozen = frozen
        self.freeze_embeddings = freeze_embeddings
        self.learn_rate_factor = learn_rate_factor
        self.precision = precision
        self._copies: dict[str, Any] = {}
        self._awaits_gradient = False
        self._deferred: Optimizer | None = None

    @property
    def is_loaded(self) -> bool:
        return self._model is not None

    @property
    def width(self) -> int:
        return self._model.config.hidden_size

    def load_pretrained(self, name: str) -> None:
        verbosity = logging.get_verbosity()
        logging.set_verbosity_error()  # it would list the language-model head, which we don't use
        try:
            # On a GPU, transformers would otherwise download kernels and run their code.
            model, report = _from_pretrained(
                AutoModel, name, dtype=torch.float32, use_kernels=False, output_loading_info=True
            )
        finally:
            logging.set_verbosity(verbosity)
        if random := sorted(key for key in report["missing_keys"] if "pooler" not in key):
            raise InputError(f"The encoder '{name}' has no weights for {random[0]}.")
        self._take(model, _from_pretrained(AutoTokenizer, name))

    def to_bytes(self) -> bytes:
        return safetensors.torch.save(self._tensors())

    def to_disk(self, path: str | Path) -> None:
        safetensors.torch.save_file(self._tensors(), path)
        # safetensors lets only the owner read it, unlike the rest of the pipeline.
        Path(path).chmod(Path(path).parent.stat().st_mode & 0o666)

    def _tensors(self) -> dict[str, Tensor]:
        return pack_encoder(self._model, self.tokenizer) if self.is_loaded else {}

    def from_bytes(self, data: bytes) -> "EncoderShim":
        if tensors := safetensors.torch.load(data):
            self._take(*unpack_encoder(tensors))
        return self

    def to_device(self, device_type: str, device_id: int) -> None:
        self._model.to("cpu" if device_type == "cpu" else f"cuda:{device_id}")
        self._copies = {}

    def _take(self, model: Any, tokenizer: Any) -> None:
        self._model, self.tokenizer = model.to(get_torch_default_device()), tokenizer
        self._copies = {}
        replace_dropout(self._model)
        # On sentences of many lengths the fused kernels are slower, on a CPU and on a GPU.
        self._model.set_attn_implementation("eager")
        if self.freeze_embeddings:
            self._model.get_input_embeddings().requires_grad_(False)

    def _model_for(self, *, learning: bool) -> Any:
        """Copies are converted once, where autocast would convert the weights on every call."""
        choose = training_format if learning else inference_format
        number_format = choose(self.precision, self._model.device)
        if number_format not in self._copies:
            self._copies[number_format] = converted(self._model, number_format)
        return self._copies[number_format]

    def finish_update(self, optimizer: Optimizer) -> None:
        if self.frozen:
            return
        if self._awaits_gradient:
            # nlp.update(sgd=...) finishes each component in turn, and our listeners come later.
            self._deferred = optimizer
            return
        working = self._model_for(learning=True)
        update_weights(
            self._model, working, optimizer, owner=self.id, learn_rate_factor=self.learn_rate_factor
        )
        self._copies = {name: model for name, model in self._copies.items() if model is working}

    def backprop(self, vectors: Tensor, gradient: Tensor) -> None:
        """Take the gradient for what `encode` returned."""
        if vectors.requires_grad:
            vectors.backward(gradient)
        optimizer, self._deferred, self._awaits_gradient = self._deferred, None, False
        if optimizer is not None:
            self.finish_update(optimizer)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_copies": {}}  # packed int8 weights can't go to another process

    def encode(self, sequences: list[list[int]], *, is_train: bool) -> Tensor:
        """[pieces, width] float32 vectors for the wordpieces of all sequences, in order."""
        is_learning = is_train and not self.frozen
        model = self._model_for(learning=is_learning)
        device = model.device
        model.train(is_learning)
        self._awaits_gradient |= is_learning
        windows = list(self._windows(sequences))
        on_cpu = _BUDGET_LEARNING if is_learning else _BUDGET_PARSING
        budget = on_cpu if device.type == "cpu" else _BUDGET_GPU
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

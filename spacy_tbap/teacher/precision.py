"""Copies of the encoder in cheaper number formats, and which of them the hardware is good at."""

import copy
import os
from typing import Any

import torch
from torch import Tensor, nn


def training_format(precision: str, device: torch.device) -> str:
    if precision in ("float32", "bfloat16"):
        return precision
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = _cpu_has("avx512_bf16", "amx_bf16", "bf16")
    return "bfloat16" if is_native else "float32"  # emulating it would be slower


def inference_format(precision: str, device: torch.device) -> str:
    if precision != "auto":
        return precision
    if device.type == "cpu" and _cpu_has("avx2"):
        return "int8"
    chosen = training_format(precision, device)
    return "float16" if device.type == "cuda" and chosen == "float32" else chosen


def _cpu_has(*features: str) -> bool:
    capabilities = torch.cpu.get_capabilities()
    # Listing features here hides the others: for clusters of mixed CPUs, and for measuring.
    allowed = os.environ.get("SPACY_TBAP_CPU_FEATURES", ",".join(features)).split(",")
    return any(capabilities.get(feature) and feature in allowed for feature in features)


def converted(model: nn.Module, number_format: str) -> Any:
    """The float32 model in another format, made without a second float32 copy on the way."""
    if number_format == "float32":
        return model
    replacements: dict[int, Any]
    if number_format == "int8":
        replacements = {id(weights): weights for weights in model.parameters()}
        linears = (module for module in model.modules() if isinstance(module, nn.Linear))
        replacements.update({id(linear): Int8Linear(linear) for linear in linears})
    else:
        dtype = getattr(torch, number_format)
        replacements = {
            id(weights): nn.Parameter(weights.detach().to(dtype), weights.requires_grad)
            for weights in model.parameters()
        }
    return copy.deepcopy(model, replacements)


class Int8Linear(nn.Module):
    """A linear layer in 8 bits, with a scale for each output and for each input row.

    Torch's own dynamic quantization has one scale for a whole batch. That is less accurate, and
    makes a sentence's parse depend on its neighbours.
    """

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weights = linear.weight.detach()
        # Without VNNI instructions, products of full 8-bit weights would overflow.
        levels = 127 if _cpu_has("avx512_vnni", "avx_vnni") else 63
        self.scales = weights.abs().amax(dim=1).clamp(min=1e-12) / levels
        self.zero_points = torch.zeros(len(weights), dtype=torch.int64)
        rounded = (weights / self.scales[:, None]).round_().to(torch.int8)
        self.packed = torch.ops.onednn.qlinear_prepack(rounded, None)
        self.bias = torch.zeros(len(weights)) if linear.bias is None else linear.bias.detach()

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.reshape(-1, inputs.shape[-1])
        largest = torch.maximum(rows.amax(dim=1, keepdim=True), -rows.amin(dim=1, keepdim=True))
        steps = largest.clamp_(min=1e-12) / 127
        # The extra half makes truncation round. NumPy converts four times as fast as torch.
        rounded = torch.from_numpy((rows * (1 / steps)).add_(128.5).numpy().astype("uint8"))
        outputs = torch.ops.onednn.qlinear_pointwise(
            rounded, 1.0, 128, self.packed, self.scales, self.zero_points,
            None, 1.0, 0, torch.float32, "none", [], "",
        )  # fmt: skip
        torch.addcmul(self.bias, outputs, steps, out=outputs)
        return outputs.view(*inputs.shape[:-1], -1)

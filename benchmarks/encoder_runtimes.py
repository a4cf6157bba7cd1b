"""The teacher's encoder alone, on one thread: our int8 layers beside ONNX Runtime's.

pip install onnx onnxruntime
python benchmarks/encoder_runtimes.py TEACHER CACHE_FOLDER
"""

import time
from pathlib import Path

import onnxruntime
import torch
import typer
from onnxruntime.quantization import QuantType, quantize_dynamic

from spacy_tbap.pipelines import load_pipeline
from spacy_tbap.teacher.precision import converted

SHAPES = [(24, 16), (12, 32), (8, 48), (6, 64)]  # sentences and wordpieces, as we batch them


class Layers(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.layers = model.encoder

    def forward(self, vectors):
        return self.layers(vectors).last_hidden_state


def pieces_a_second(encode, batches):
    for batch in batches:
        encode(batch)
    started = time.perf_counter()
    for batch in batches * 5:
        encode(batch)
    return 5 * sum(batch[..., 0].numel() for batch in batches) / (time.perf_counter() - started)


@torch.no_grad()
def main(teacher: str, cache: Path):
    torch.set_num_threads(1)
    shim = load_pipeline(teacher).get_pipe("transformer").model.shims[0]
    model = shim._model.eval()
    batches = [torch.randn(*shape, shim.width) for shape in SHAPES]
    exported, quantized = cache / "float32.onnx", cache / "int8.onnx"
    if not quantized.exists():
        cache.mkdir(exist_ok=True)
        axes = {"input_names": ["x"], "dynamic_axes": {"x": [0, 1]}}
        torch.onnx.export(Layers(model).eval(), (batches[0],), exported, dynamo=False, **axes)
        quantize_dynamic(exported, quantized, weight_type=QuantType.QInt8, per_channel=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(quantized, options)
    runtimes = {
        "ours, int8": Layers(converted(model, "int8")),
        "ONNX Runtime, int8": lambda batch: session.run(None, {"x": batch.numpy()}),
        "torch, bfloat16": lambda batch, layers=Layers(converted(model, "bfloat16")): layers(
            batch.bfloat16()
        ),
    }
    for name, encode in runtimes.items():
        print(f"{name:20}{pieces_a_second(encode, batches):6.0f} wordpieces/s")


if __name__ == "__main__":
    typer.run(main)

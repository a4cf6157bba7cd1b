"""Words a second in teacher training: `spacy train`'s loop beside two plain implementations.

python benchmarks/teacher_training.py configs/teacher.cfg TRAIN.spacy [--gpu-id 0]
"""

import copy
import time
from itertools import islice
from pathlib import Path

import bare
import torch
import typer
from spacy.training.initialize import init_nlp
from spacy.training.loop import train_while_improving
from spacy.util import load_config, registry, resolve_dot_names
from thinc.api import get_torch_default_device, require_gpu, torch2xp
from torch.nn.functional import cross_entropy
from transformers import AutoModel

WARM_UP = 3


def words_a_second(steps, batches):
    """`steps` yields once for each batch."""
    times = [time.perf_counter() for _ in islice(steps, len(batches))]
    words = sum(len(example) for batch in batches[WARM_UP:] for example in batch)
    return words / (times[-1] - times[WARM_UP - 1])


def spacy_loop(nlp, optimizer, batches):
    """What `spacy train` runs between evaluations."""
    return train_while_improving(
        nlp, optimizer, ((0, batch) for batch in batches), lambda: (0.0, {}),
        dropout=0.1, eval_frequency=10**9, accumulate_gradient=1, patience=0, max_steps=0,
        exclude=[], annotating_components=[], before_update=None,
    )  # fmt: skip


def thinc_float32_loop(nlp, optimizer, batches):
    """The same pipeline in float32, each weight updated as Thinc's PyTorchShim would."""
    shims = [nlp.get_pipe(name).model.shims[0] for name in ("transformer", "tbap_parser")]
    shims[0].precision = "float32"
    for batch in batches:
        nlp.update(batch, sgd=False)
        for shim in shims:
            for name, weights in shim._model.named_parameters():
                if weights.grad is not None:
                    optimizer((shim.id, name), torch2xp(weights.data), torch2xp(weights.grad))
        yield


def bare_bfloat16_loop(nlp, name, batches):
    device = get_torch_default_device()
    encoder = AutoModel.from_pretrained(name, use_kernels=False).to(device).train()
    encoder.get_input_embeddings().requires_grad_(False)
    tokenizer = nlp.get_pipe("transformer").model.shims[0].tokenizer
    parser = nlp.get_pipe("tbap_parser")
    network = copy.deepcopy(parser.model.shims[0]._model).train()
    weights = [*encoder.parameters(), *network.parameters()]
    optimizer = torch.optim.AdamW(weights, lr=1e-5, fused=True)
    for batch in batches:
        sentences = [[token.text for token in example.reference] for example in batch]
        gold = [token for example in batch for token in example.reference]
        heads = torch.tensor([token.head.i for token in gold], device=device)
        labels = heads.new_tensor([parser.labels.index(token.dep_ or "ROOT") for token in gold])
        with torch.autocast(device.type, torch.bfloat16):
            vectors = bare.word_vectors(encoder, tokenizer, sentences)
        states, arcs, is_word = bare.score_arcs(network, vectors, sentences)
        label_scores = network.score_labels(states[is_word], states[is_word.nonzero()[:, 0], heads])
        (cross_entropy(arcs[is_word], heads) + cross_entropy(label_scores, labels)).backward()
        torch.nn.utils.clip_grad_norm_(weights, 5.0)
        optimizer.step()
        optimizer.zero_grad()
        yield


def main(config: Path, corpus: str, steps: int = 18, gpu_id: int = -1):
    if gpu_id >= 0:
        require_gpu(gpu_id)
    paths = {"paths.train": corpus, "paths.dev": corpus}
    nlp = init_nlp(load_config(config, overrides=paths), use_gpu=gpu_id)
    filled = nlp.config.interpolate()
    training, fresh = (registry.resolve(filled["training"]) for _ in range(2))
    (reader,) = resolve_dot_names(filled, ["corpora.train"])
    batches = list(islice(training["batcher"](reader(nlp)), steps))
    name = filled["components"]["transformer"]["model"]["name"]
    loops = {
        "spacy train": spacy_loop(nlp, training["optimizer"], batches),
        "bare torch, bfloat16 autocast": bare_bfloat16_loop(nlp, name, batches),
        "float32, Thinc's Adam": thinc_float32_loop(nlp, fresh["optimizer"], batches),
    }
    speeds = {label: words_a_second(loop, batches) for label, loop in loops.items()}
    for label, speed in speeds.items():
        print(
            f"{label:32}{speed:6.0f} words/s; ours is {speeds['spacy train'] / speed:.2f} times it"
        )


if __name__ == "__main__":
    typer.run(main)

"""Tiny random encoders, each with its family's real model and tokenizer classes."""

import json
import string

import torch
import transformers as hf
from tokenizers.pre_tokenizers import ByteLevel

FAMILIES = ["bert", "distilbert", "roberta", "xlm-roberta", "albert", "xlm"]
LETTERS = list(string.ascii_letters + string.digits + string.punctuation + "áéíóúñ¿¡")
WORDS = ["el", "la", "los", "las", "de", "en", "que", "un", "por", "con", "no", "se", "y", "a"]


def make_encoder(family, folder):
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer = _tokenizer(family, folder)
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 4, "num_attention_heads": 2}
    sizes |= {"hidden_dim": 64} if family == "distilbert" else {"intermediate_size": 64}
    config = hf.AutoConfig.for_model(
        family,
        vocab_size=len(tokenizer),
        max_position_embeddings=130,
        pad_token_id=tokenizer.pad_token_id,
        **sizes,
    )
    torch.manual_seed(0)
    hf.AutoModel.from_config(config).save_pretrained(folder)
    return folder


def _numbered(pieces):
    return {piece: i for i, piece in enumerate(dict.fromkeys(pieces))}


def _tokenizer(family, folder):
    if family in ("bert", "distilbert"):
        special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
        vocab = _numbered(special + LETTERS + WORDS + [f"##{letter}" for letter in LETTERS])
        kind = hf.BertTokenizer if family == "bert" else hf.DistilBertTokenizer
        return kind(vocab=vocab, do_lower_case=False)
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    if family == "roberta":
        return hf.RobertaTokenizer(
            vocab=_numbered(special + sorted(ByteLevel.alphabet())), merges=[]
        )
    if family == "xlm":
        special = ["<s>", "</s>", "<pad>", "<unk>"] + [f"<special{i}>" for i in range(10)]
        vocab = _numbered(special + LETTERS + [f"{letter}</w>" for letter in LETTERS])
        (folder / "vocab.json").write_text(json.dumps(vocab))
        (folder / "merges.txt").write_text("")
        return hf.XLMTokenizer(str(folder / "vocab.json"), str(folder / "merges.txt"))
    if family == "albert":
        special = ["<pad>", "<unk>", "[CLS]", "[SEP]", "[MASK]"]
    pieces = [(piece, -1.0) for piece in [*special, "▁", *LETTERS, *(f"▁{w}" for w in WORDS)]]
    return (hf.AlbertTokenizer if family == "albert" else hf.XLMRobertaTokenizer)(vocab=pieces)

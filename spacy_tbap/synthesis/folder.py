"""The folder of a synthetic corpus: shards, a receipt for each, and a manifest.

docs/synthesis.md describes the format.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass
from typing import Any

import fsspec
from filelock import FileLock, Timeout
from fsspec.implementations.local import LocalFileSystem

from ..errors import InputError

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
_SHARD_FILE = re.compile(r"shard-(\d{6,})\.(spacy|json)")


@dataclass
class Receipt:
    """Written after its shard, so a shard with a receipt is whole."""

    file: str
    sha256: str
    text_hash: str  # of the paragraphs that went in
    sentences: int
    words: int
    dropped: dict[str, int]
    is_cut: bool


class CorpusFolder:
    """A local path or an fsspec URL."""

    def __init__(self, location: str) -> None:
        self.location = location
        try:
            self.fs, self.root = fsspec.url_to_fs(location)
        except (ImportError, ValueError) as error:
            raise InputError(f"{location}: {error}") from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system drops the lock if we are killed. Object stores have no locks."""
        self.fs.makedirs(self.root, exist_ok=True)
        is_local = isinstance(self.fs, LocalFileSystem)
        try:
            with FileLock(f"{self.root}/.lock", timeout=0) if is_local else nullcontext():
                yield
        except Timeout:
            raise InputError(f"{self.location}: another run is writing into this folder") from None

    def begin(self, header: dict[str, Any], max_sentences: int | None, *, overwrite: bool) -> None:
        """Take the folder for this run, keeping the shards that the same inputs made."""
        old = self._read_manifest()
        ours = self._own_files() if old else {}
        shard_like = (n for n in self._names() if n.endswith(".spacy") or _SHARD_FILE.fullmatch(n))
        if foreign := [name for name in shard_like if name not in ours]:
            raise InputError(
                f"{self.location}: {foreign[0]} is not from this corpus, and would mix with it. "
                "Choose another folder."
            )
        changed = [
            k for k, value in header["identity"].items() if old and old["identity"][k] != value
        ]
        if changed and ours and not overwrite:
            raise InputError(
                f"{self.location} holds shards made with other inputs ({', '.join(changed)}). "
                "Choose another folder, or add --overwrite to replace them."
            )
        if changed:
            self.remove_from(0)
        elif old and max_sentences and not overwrite:
            receipts = (self.receipt(index) for index in set(ours.values()))
            if (held := sum(r.sentences for r in receipts if r)) > max_sentences:
                raise InputError(
                    f"{self.location} already holds {held:,} sentences. "
                    f"Add --overwrite to cut it to {max_sentences:,}."
                )
        self._write_json(MANIFEST, {"format": FORMAT_VERSION, "complete": False, **header})

    def finish(self, header: dict[str, Any], receipts: list[Receipt], dropped: Counter) -> dict:
        self.remove_from(len(receipts))
        for receipt in receipts:
            dropped.update(receipt.dropped)
        manifest = {
            "format": FORMAT_VERSION,
            "complete": True,
            **header,
            "sentences": sum(receipt.sentences for receipt in receipts),
            "words": sum(receipt.words for receipt in receipts),
            "dropped": dict(sorted(dropped.items())),
            "shards": [receipt.file for receipt in receipts],
        }
        self._write_json(MANIFEST, manifest)
        return manifest

    def receipt(self, index: int) -> Receipt | None:
        try:
            return Receipt(**json.loads(self._read(_name(index, "json"))))
        except (FileNotFoundError, ValueError, TypeError):
            return None

    def is_intact(self, receipt: Receipt) -> bool:
        try:
            return hashlib.sha256(self._read(receipt.file)).hexdigest() == receipt.sha256
        except FileNotFoundError:
            return False

    def write_shard(self, index: int, data: bytes, **counts: Any) -> Receipt:
        receipt = Receipt(_name(index, "spacy"), hashlib.sha256(data).hexdigest(), **counts)
        self._write(receipt.file, data)
        self._write_json(_name(index, "json"), asdict(receipt))
        return receipt

    def remove_from(self, first: int) -> None:
        for name, index in self._own_files().items():
            if index >= first:
                self.fs.rm_file(f"{self.root}/{name}")

    def _names(self) -> list[str]:
        return sorted(path.rpartition("/")[2] for path in self.fs.ls(self.root, detail=False))

    def _own_files(self) -> dict[str, int]:
        return {name: int(m[1]) for name in self._names() if (m := _SHARD_FILE.fullmatch(name))}

    def _read_manifest(self) -> dict[str, Any] | None:
        try:
            manifest = json.loads(self._read(MANIFEST))
            version, _ = manifest["format"], manifest["identity"]
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"{self.location}: its {MANIFEST} is damaged or not ours. Choose another folder."
            ) from None
        if version != FORMAT_VERSION:
            raise InputError(f"{self.location} was made by a newer spacy-tbap. Upgrade to use it.")
        return manifest

    def _read(self, name: str) -> bytes:
        return self.fs.cat_file(f"{self.root}/{name}")

    def _write_json(self, name: str, data: dict[str, Any]) -> None:
        self._write(name, json.dumps(data, indent=2).encode() + b"\n")

    def _write(self, name: str, data: bytes) -> None:
        draft = f"{self.root}/.{name}.draft"
        try:
            self.fs.pipe_file(draft, data)
            self.fs.mv(draft, f"{self.root}/{name}")
        except OSError as error:
            if self.fs.exists(draft):
                self.fs.rm_file(draft)
            raise InputError(
                f"{self.location}: {name} can't be written: {error.strerror or error}. "
                "The finished shards are kept: run again to go on from them."
            ) from None


def _name(index: int, suffix: str) -> str:
    return f"shard-{index:06}.{suffix}"


def describe_corpus(manifest: dict[str, Any]) -> str:
    dropped = [f"{count:,} {why.replace('_', ' ')}" for why, count in manifest["dropped"].items()]
    return (
        f"{manifest['sentences']:,} sentences, {manifest['words']:,} words; "
        f"dropped: {', '.join(dropped) or 'none'}"
    )

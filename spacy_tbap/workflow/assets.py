"""The step `assets`: downloading the pinned data that a recipe points to, and crediting sources."""

import hashlib
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import requests
import smart_open
from pydantic import Field, RootModel
from tqdm.utils import CallbackIOWrapper
from urllib3.exceptions import HTTPError
from wasabi import msg

from ..errors import InputError
from ..files import replacing
from ..progress import progress_bar
from .project import Run, read_json, write_json
from .recipe import SectionName, Source, load_settings

CATALOGUE = Path("configs/assets.cfg")
ASSETS = Path("assets")
_TIMEOUT_SECONDS = 60

FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
Checksum = Annotated[str, Field(pattern=r"^(git:[0-9a-f]{40}|sha256:[0-9a-f]{64})$")]


class Asset(Source):
    """Listed files under `url`, or the first file in a folder of a Hugging Face data set."""

    files: dict[FileName, Checksum] = {}
    dataset: str = Field(default="", pattern=r"^$|^[\w./-]+@[0-9a-f]{40}/[\w./-]+$")


def assets(run: Run) -> None:
    for folder, asset in _named_assets(run).items():
        for name, url, checksum in _files(folder, asset):
            file = folder / name
            if not any(file.resolve().is_relative_to(path) for path in run.recipe.paths):
                continue
            if not (file.is_file() and _checksum(file, checksum) == checksum):
                _download(url, file, checksum)
            msg.good(f"{file}: verified")


def data_sources(run: Run) -> list[dict[str, Any]]:
    """Of a file that is neither downloaded nor declared in the recipe, we know only the name."""
    named = _named_assets(run)
    downloaded = [folder.resolve() for folder in named]
    declared = run.recipe.sources.values() or [
        Source(name=path.name, license="not stated in the recipe")
        for path in run.recipe.paths
        if not any(map(path.is_relative_to, downloaded))
    ]
    return [
        own.model_dump(include=set(Source.model_fields)) for own in (*named.values(), *declared)
    ]


def _named_assets(run: Run) -> dict[Path, Asset]:
    """By folder. A project that downloads nothing needs no catalogue."""
    if not CATALOGUE.exists():
        return {}
    catalogue = load_settings(RootModel[dict[SectionName, Asset]], CATALOGUE).root
    return {
        ASSETS / name: asset
        for name, asset in catalogue.items()
        if any(path.is_relative_to((ASSETS / name).resolve()) for path in run.recipe.paths)
    }


def _files(folder: Path, asset: Asset) -> Iterator[tuple[str, str, str]]:
    """Name, address and checksum."""
    for name, checksum in asset.files.items():
        yield name, f"{asset.url}/{name}", checksum
    if not asset.dataset:
        return
    repository, _, rest = asset.dataset.partition("@")
    revision, _, subfolder = rest.partition("/")
    # The commit fixes the hashes, so the listing is kept and later runs need no network.
    listing = folder / f".{revision}.{quote(subfolder, safe='')}.json"
    if not listing.exists():
        url = f"{asset.url}/api/datasets/{repository}/tree/{revision}/{subfolder}"
        try:
            response = requests.get(url, timeout=_TIMEOUT_SECONDS)
            response.raise_for_status()
            first = min((own["path"], own["lfs"]["oid"]) for own in response.json() if "lfs" in own)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{url} can't be listed: {error}") from None
        write_json(listing, first)
    path, digest = read_json(listing)
    url = f"{asset.url}/datasets/{repository}/resolve/{revision}/{path}"
    yield Path(path).name, url, f"sha256:{digest}"


def _download(url: str, file: Path, checksum: str) -> None:
    transport = {"timeout": _TIMEOUT_SECONDS}
    with replacing(file) as draft:
        try:
            with (
                smart_open.open(
                    url, "rb", compression="disable", transport_params=transport
                ) as web,
                draft.open("wb") as output,
                progress_bar(f"Downloading {file.name}", "B", unit_scale=True) as bar,
            ):
                shutil.copyfileobj(CallbackIOWrapper(bar.update, web), output)
        except (OSError, HTTPError) as error:
            raise InputError(f"{url} can't be downloaded: {error}") from None
        if (found := _checksum(draft, checksum)) != checksum:
            raise InputError(f"{url} is not the pinned file: its hash is {found}, not {checksum}.")


def _checksum(file: Path, like: str) -> str:
    kind = like.partition(":")[0]
    start = hashlib.sha1(b"blob %d\0" % file.stat().st_size) if kind == "git" else hashlib.sha256()
    with file.open("rb") as stream:
        return f"{kind}:{hashlib.file_digest(stream, lambda: start).hexdigest()}"

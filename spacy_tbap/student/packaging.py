"""Building a student's wheel, and installing it."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import srsly
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from spacy.cli.package import package
from spacy.util import get_package_path, is_package

from ..errors import InputError
from ..files import replacing

RUNTIME = Path(__file__).parent / "runtime"


def build_wheel(pipeline: Path, output: Path, meta: dict[str, Any], code: Sequence[str]) -> None:
    """Make `output` a folder with one wheel. `code` lists Python files and pipeline packages."""
    files = _code_files(code)
    own: Any = srsly.read_json(pipeline / "meta.json")
    # spaCy takes only strings here, and either all names or all tables.
    sources = [
        {key: str(value) for key, value in source.items()}
        if isinstance(source, dict)
        else {"name": source}
        for source in (*(own.get("sources") or []), *meta.get("sources", []))
    ]
    meta = {**own, **meta, "sources": sources, "tbap": {**own.get("tbap", {}), **meta["tbap"]}}
    meta["tbap"]["code"] = [
        name.removesuffix(".py")
        for name, file in files.items()
        if file.parent != RUNTIME and not name.startswith("__")
    ]
    with tempfile.TemporaryDirectory() as scratch, replacing(output) as draft:
        work = Path(scratch)
        srsly.write_json(work / "meta.json", meta)
        package(pipeline, work, meta_path=work / "meta.json", create_sdist=False)
        name = f"{meta['lang']}_{meta['name']}"
        project = work / f"{name}-{meta['version']}"
        for file_name, source in files.items():
            shutil.copyfile(source, project / name / file_name)
        _drop_requirements(project / "meta.json", code)
        _run_python("build", "--wheel", "--no-isolation", "--outdir", str(draft), str(project))


def _code_files(code: Sequence[str]) -> dict[str, Path]:
    """The Python files that go into the wheel, by their names there."""
    files = {file.name: file for file in RUNTIME.glob("*.py")}
    for source in code:
        found = [Path(source)] if source.endswith(".py") else get_package_path(source).glob("*.py")
        for file in sorted(found):
            name = f"{file.parent.name}_init.py" if file.name == "__init__.py" else file.name
            if files.setdefault(name, file).read_bytes() != file.read_bytes():
                raise InputError(f"{file}: the wheel already has a file of this name. Rename it.")
    return files


def _drop_requirements(meta_file: Path, carried: Sequence[str]) -> None:
    """spaCy requires each package that registers a function, even one whose code we carry."""
    meta: Any = srsly.read_json(meta_file)
    names = {canonicalize_name(name) for name in carried}
    meta["requirements"] = [
        line
        for line in meta["requirements"]
        if canonicalize_name(Requirement(line).name) not in names
    ]
    srsly.write_json(meta_file, meta)


def installed_origin(name: str) -> dict[str, Any] | None:
    """What the installed package of this name says of its making: {} if it isn't one of ours."""
    if not is_package(name):
        return None
    meta_file = Path(str(distribution(name).locate_file(f"{name}/meta.json")))
    meta: Any = srsly.read_json(meta_file) if meta_file.exists() else {}
    return meta.get("tbap", {})


def install_wheel(wheel: Path) -> None:
    _run_python("pip", "install", "--force-reinstall", "--no-deps", "--no-index", str(wheel))


def _run_python(module: str, *arguments: str) -> None:
    command = [sys.executable, "-m", module, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise InputError(f"{module} failed:\n{done.stdout[-1000:]}{done.stderr[-2000:]}")

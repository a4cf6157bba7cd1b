"""Loading users' pipelines and code, and choosing the hardware that they run on."""

import importlib
from collections.abc import Iterable
from pathlib import Path

import spacy
from spacy.language import Language
from spacy.util import get_package_path, import_file, is_package
from thinc.api import NumpyOps, require_gpu, set_current_ops
from threadpoolctl import threadpool_limits

from .errors import InputError
from .files import fingerprint


def select_device(gpu_id: int = -1) -> None:
    """Call this before loading pipelines. It changes the process, so only commands do."""
    if gpu_id >= 0:
        try:
            require_gpu(gpu_id)
        except (ValueError, RuntimeError) as error:
            raise InputError(f"GPU {gpu_id} can't be used: {error}") from None
        return
    # BLIS, Thinc's default, is up to five times slower than NumPy's OpenBLAS on recent CPUs.
    set_current_ops(NumpyOps(use_blis=False))
    # spaCy's matrices are too small to share out, and idle BLAS threads slow torch's down.
    threadpool_limits(limits={"libscipy_openblas": 1, "libopenblas": 1})


def import_code(sources: Iterable[str | Path]) -> None:
    """Run Python files, or import installed packages, that register components."""
    for source in sources:
        path = Path(source)
        if path.suffix != ".py" and is_package(str(source)):
            importlib.import_module(str(source))
        elif path.suffix == ".py" and path.is_file():
            import_file(path.stem, path)
        else:
            raise InputError(f"{source}: no such Python file")


def load_pipeline(name: str | Path, *, exclude: Iterable[str] = ()) -> Language:
    if not str(name).startswith("blank:"):
        pipeline_folder(name)
    try:
        return spacy.load(name, exclude=list(exclude))
    except (OSError, ValueError, ImportError) as error:
        reason = str(error).strip().splitlines()[0]
        if "E002" in reason or "E893" in reason:
            reason += " If it needs your own code, give that with --code or [production] code."
        raise InputError(f"The pipeline '{name}' can't be loaded: {reason}") from None


def pipeline_folder(name: str | Path) -> Path:
    """Where a pipeline's files lie. As in spaCy, a package wins over a folder of the same name."""
    if isinstance(name, str) and is_package(name):
        return get_package_path(name)
    if not (Path(name) / "config.cfg").is_file():
        raise InputError(f"'{name}' is neither an installed pipeline nor a pipeline's folder.")
    return Path(name)


def pipeline_hash(name: str | Path) -> str:
    if str(name).startswith("blank:"):
        return fingerprint(name)
    return fingerprint(None, [pipeline_folder(name)])

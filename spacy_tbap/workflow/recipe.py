"""Recipes: one small config for each data set. docs/recipes.md describes every key."""

import configparser
import difflib
import re
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from confection import Config, ConfigValidationError
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidationInfo,
)

from ..errors import InputError
from ..files import read_lines
from ..synthesis.raw_text import Layout, RawFormat
from ..synthesis.runner import SHARD_SIZE


class _Context(NamedTuple):
    folder: Path  # the file's own
    require_files: bool


def _beside_recipe(path: Path, info: ValidationInfo) -> Path:
    context: Any = info.context
    found = (context.folder / path.expanduser()).resolve()
    if context.require_files and not found.exists():
        hint = ". Run the step `assets` if it is a download" * ("assets" in path.parts)
        raise ValueError(f"no such file or folder: {found}{hint}")
    return found


def _name_or_folder(name: str, info: ValidationInfo) -> str:
    context: Any = info.context
    path = (context.folder / Path(name).expanduser()).resolve()
    return str(path) if path.is_dir() else name


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _lower(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


Settings = TypeVar("Settings", bound=BaseModel)
_AnyCase = BeforeValidator(_lower)
DataPath = Annotated[Path, AfterValidator(_beside_recipe)]
DataPaths = Annotated[list[DataPath], BeforeValidator(_as_list), Field(min_length=1)]
NameOrFolder = Annotated[str, Field(min_length=1), AfterValidator(_name_or_folder)]
SectionName = Annotated[str, Field(pattern=r"^[\w-]+$")]
Tag = Annotated[Literal["upos", "xpos", "morph", "lemma"], _AnyCase]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Data(_Section):
    lang: Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]+$"), _AnyCase]
    train: DataPaths
    dev: DataPath | None = None
    test: DataPath | None = None
    raw: DataPaths
    layout: Annotated[Layout, _AnyCase] = Layout.PARAGRAPHS
    field: str = "text"

    @property
    def raw_format(self) -> RawFormat:
        return RawFormat(self.layout, self.field)


class Production(_Section):
    pipeline: NameOrFolder | None = None
    code: Annotated[list[DataPath], BeforeValidator(_as_list)] = []
    old_parser: Annotated[Literal["auto", "keep", "drop"], _AnyCase] = "auto"
    tokenizer: Annotated[Literal["fitted", "stock"], _AnyCase] = "fitted"
    epochs: PositiveFloat | None = None


class ExtraTreebank(_Section):
    train: DataPaths
    weight: PositiveFloat = 1.0


class Teacher(_Section):
    """A key left out keeps the value in configs/teacher.cfg."""

    encoder: NameOrFolder | None = None
    merge: Annotated[Literal["mean", "max", "first"], _AnyCase] | None = None
    frozen: bool | None = None
    tags: Annotated[list[Tag], BeforeValidator(_as_list)] | None = None
    tokens: Annotated[Literal["both", "production", "treebank"], _AnyCase] = "both"
    epochs: PositiveFloat | None = None
    batch_words: PositiveInt | None = None
    weight: PositiveFloat = 1.0
    treebanks: dict[SectionName, ExtraTreebank] = {}


class Synthesis(_Section):
    max_sentences: PositiveInt | None = 50_000
    shard_size: PositiveInt = SHARD_SIZE


class Student(_Section):
    size: Annotated[Literal["fast", "accurate"], _AnyCase] = "fast"
    epochs: PositiveFloat | None = None
    baseline_epochs: PositiveFloat | None = None
    gold_share: float = Field(default=0.1, ge=0, lt=1)


class Source(_Section):
    """Where some of the data is from. The wheel's meta.json lists these."""

    name: str
    license: str
    url: str = ""
    author: str = ""
    commercial: bool = True


class Package(_Section):
    name: str = Field(default="student", pattern=r"^[a-z][a-z0-9]*(_[a-z0-9]+)*$")
    version: str = Field(default="1.0.0", pattern=r"^\d+(\.\d+)*((a|b|rc|\.post|\.dev)\d+)?$")


class Recipe(_Section):
    data: Data
    production: Production = Production()
    teacher: Teacher = Teacher()
    synthesis: Synthesis = Synthesis()
    student: Student = Student()
    package: Package = Package()
    sources: dict[SectionName, Source] = {}

    @property
    def treebanks(self) -> list[Path]:
        data = self.data
        extras = [path for extra in self.teacher.treebanks.values() for path in extra.train]
        return [path for path in (*data.train, data.dev, data.test, *extras) if path]

    @property
    def paths(self) -> list[Path]:
        """Of all its data."""
        return [*self.treebanks, *self.data.raw]

    @property
    def package_name(self) -> str:
        return f"{self.data.lang}_{self.package.name.removeprefix(f'{self.data.lang}_')}"


def load_recipe(name: str, folder: Path, *, require_files: bool = True) -> Recipe:
    files = {file.stem: file for file in folder.glob("*") if file.suffix.lower() == ".cfg"}
    if name not in files:
        raise InputError(
            f"There is no recipe '{name}' in {folder}. "
            f"It holds: {', '.join(sorted(files)) or 'no .cfg file'}."
        )
    return load_settings(Recipe, files[name], require_files=require_files)


def load_settings(model: type[Settings], path: Path, *, require_files: bool = True) -> Settings:
    lines = [_without_comment(line) for _, line in read_lines(path)]
    try:
        config = Config().from_str("\n".join(lines))
        return model.model_validate(config, context=_Context(path.parent, require_files))
    except ValidationError as error:
        raise InputError(_explain(error, model, path, lines)) from None
    except (ConfigValidationError, configparser.Error) as error:
        text = re.sub(r"\x1b\[[\d;]*m|'<string>'", "", str(error))
        number = re.search(r"line:? +(\d+)", text)
        place = f"{path}:{number[1]}" if number else path
        raise InputError(f"{place}: not a valid config: {' '.join(text.split())}") from None


def _without_comment(line: str) -> str:
    """spaCy's config parser would take a trailing comment for part of the value."""
    return re.sub(r'("(?:[^"\\]|\\.)*")|\s+#.*', lambda match: match[1] or "", line).rstrip()


def _explain(error: ValidationError, model: type[BaseModel], path: Path, lines: list[str]) -> str:
    # A mistyped key is also a missing one, and the typo is the cause.
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    *sections, key = [part for part in problem["loc"] if isinstance(part, str) and part != "[key]"]
    section = ".".join(sections)
    name = f"[{section}] {key}" if section else f"[{key}]"
    place = f"{path}:{number}" if (number := _find_line(lines, section, key)) else path
    if problem["type"] == "missing":
        return f"{place}: {name} is missing"
    if problem["type"] != "extra_forbidden":
        return f"{place}: {name}: {problem['msg'].removeprefix('Value error, ')}"
    known = _known_keys(model.model_json_schema(), sections)
    close = difflib.get_close_matches(key.lower(), known, n=1)
    hint = f"Did you mean '{close[0]}'?" if close else f"Known here: {', '.join(known)}."
    return f"{place}: unknown key {name}. {hint}"


def _known_keys(schema: dict[str, Any], sections: list[str]) -> list[str]:
    inner = schema
    for section in sections:
        inner = inner.get("properties", {}).get(section) or next(
            iter(inner["patternProperties"].values())
        )
        inner = schema["$defs"][inner["$ref"].rpartition("/")[2]] if "$ref" in inner else inner
    return list(inner["properties"])


def _find_line(lines: list[str], section: str, key: str) -> int | None:
    current = ""
    for number, line in enumerate(lines, 1):
        if header := re.fullmatch(r"\s*\[(.+)\]", line):
            current = header[1]
            if current == f"{section}.{key}".lstrip("."):
                return number
        elif current == section and re.match(rf"\s*{re.escape(key)}\s*[=:]", line):
            return number
    return None

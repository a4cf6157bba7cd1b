"""The `spacy-tbap` command. docs/cli.md is its reference."""

import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer
from spacy.cli._util import parse_config_overrides, show_validation_error
from spacy.util import load_config
from wasabi import msg

from .errors import InputError
from .evaluation import scoring, speed
from .files import STDIN, file_kind, rereadable
from .pipelines import import_code, load_pipeline, select_device
from .progress import progress_bar
from .student.production import load_as_packaged
from .synthesis import runner
from .synthesis.folder import describe_corpus
from .synthesis.raw_text import Layout, RawFormat, read_paragraphs
from .synthesis.shard import Pipelines
from .treebank import conversion
from .treebank.docs import write_docs
from .treebank.parsing import TreebankParser
from .treebank.reading import TREEBANK_KINDS, read_treebank
from .treebank.writing import format_conllu
from .workflow import training
from .workflow.project import Run, create_project, write_json
from .workflow.recipe import load_recipe
from .workflow.steps import GPU_STEPS, STEPS

app = typer.Typer(
    help="Train a fast, accurate dependency parser for a spaCy pipeline that must not change.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Arg, Opt = typer.Argument, typer.Option
Pipeline = Annotated[str, Arg(help="An installed pipeline or a pipeline's folder.")]
Treebank = Annotated[Path, Arg(help="A CoNLL-U or DocBin file, or a folder of them.")]
Production = Annotated[str | None, Opt(help="The pipeline that makes tokens, sentences and tags.")]
Code = Annotated[list[Path], Opt("--code", "-c", help="A Python file that registers components.")]
GpuId = Annotated[int, Opt("--gpu-id", "-g", help="The GPU to use, or -1 for the CPU.")]
LayoutOption = Annotated[
    Layout, Opt(case_sensitive=False, help="A line is a paragraph, part of one, or a sentence.")
]
FieldOption = Annotated[str, Opt(help="The field with the text, in JSON Lines and Parquet.")]
Recipes = Annotated[Path, Opt(help="The folder of recipes.")]
RECIPES = Path("configs/recipes")
GoldTags = Annotated[bool, Opt("--gold-tags", help="Give the pipeline the treebank's tags too.")]


@app.command()
def init(folder: Annotated[Path, Arg(help="A new or empty folder.")]) -> None:
    """Write project.yml, configs/ and the Spanish sample into a new folder."""
    create_project(folder)
    msg.good(f"Created {folder}", f"Next: spacy project run all {folder}")


@app.command()
def convert(
    treebank: Treebank,
    output: Annotated[Path, Arg(help="The DocBin to write, ending in .spacy.")],
    production: Production = None,
    code: Code = [],
) -> None:
    """Convert CoNLL-U to a DocBin, on a production pipeline's tokens if one is given."""
    if output.suffix != ".spacy" or output.resolve() == treebank.resolve():
        raise InputError(f"{output}: the output must be a new file that ends in .spacy")
    select_device()
    import_code(code)
    nlp = load_pipeline(production) if production else None
    counts = conversion.ConversionCounts()
    sentences = progress_bar("Converting", "sentence", iterable=read_treebank(treebank), delay=2)
    write_docs(conversion.convert(sentences, nlp, counts=counts), output)
    msg.good(f"{output}: {counts}")


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def train(
    context: typer.Context,
    config: Annotated[Path, Arg(exists=True, dir_okay=False, help="A spaCy training config.")],
    output: Annotated[Path, Opt("--output", "-o", help="The folder for model-best.")],
    checkpoint_seconds: Annotated[
        float, Opt(min=0, help="Time between checkpoints.")
    ] = training.CHECKPOINT_SECONDS,
    code: Code = [],
    gpu_id: GpuId = -1,
) -> None:
    """Train as `spacy train` does, with the same overrides, but resume after a kill."""
    select_device(gpu_id)
    import_code(code)
    with show_validation_error(config, hint_fill=False):
        loaded = load_config(config, overrides=parse_config_overrides(context.args))
        training.train(loaded, output, gpu_id=gpu_id, checkpoint_seconds=checkpoint_seconds)


@app.command()
def synthesize(
    raw: Annotated[list[Path], Arg(help="Files or folders of raw text, or - for standard input.")],
    production: Annotated[str, Opt(help="The pipeline that makes tokens, sentences and tags.")],
    teacher: Annotated[str, Opt(help="Any pipeline with a parser.")],
    output: Annotated[str, Opt("--output", "-o", help="A folder or an fsspec URL.")],
    max_sentences: Annotated[int | None, Opt(min=1, help="Stop at this many.")] = None,
    shard_size: Annotated[int, Opt(min=1, help="Sentences in a shard.")] = runner.SHARD_SIZE,
    exclude: Annotated[list[Path], Opt(help="A dev or test treebank to keep out.")] = [],
    workers: Annotated[int | None, Opt(min=1, help="Processes, or Ray actors.")] = None,
    ray: Annotated[str | None, Opt(metavar="ADDRESS", help="Run on this Ray cluster.")] = None,
    overwrite: Annotated[bool, Opt("--overwrite", help="Replace shards of other inputs.")] = False,
    layout: LayoutOption = Layout.PARAGRAPHS,
    field: FieldOption = "text",
    code: Code = [],
    gpu_id: GpuId = -1,
) -> None:
    """Parse raw text with a teacher, on a production pipeline's tokens, into DocBin shards."""
    with tempfile.TemporaryDirectory() as scratch:
        manifest = runner.synthesize(
            [rereadable(path, Path(scratch, f"input-{i}.txt")) for i, path in enumerate(raw)],
            Pipelines(production, teacher, tuple(map(str, code)), gpu_id),
            output,
            raw_format=RawFormat(layout, field),
            held_out=[sentence.text for sentence in read_treebank(*exclude)],
            max_sentences=max_sentences,
            shard_size=shard_size,
            workers=workers,
            ray_address=ray,
            overwrite=overwrite,
        )
    msg.good(f"{output}: {describe_corpus(manifest)}")


@app.command()
def parse(
    pipeline: Pipeline,
    file: Annotated[Path, Arg(help="Raw text or CoNLL-U. Standard input if left out.")] = STDIN,
    conllu: Annotated[bool, Opt("--conllu", help="The input is CoNLL-U, by any name.")] = False,
    layout: LayoutOption = Layout.PARAGRAPHS,
    field: FieldOption = "text",
    production: Production = None,
    gold_tags: GoldTags = False,
    code: Code = [],
    gpu_id: GpuId = -1,
) -> None:
    """Parse text to CoNLL-U on standard output. CoNLL-U input keeps its tokens."""
    parser = _load_parser(pipeline, production, code, gpu_id)
    if conllu or file_kind(file) in TREEBANK_KINDS:
        sentences = parser.parse_words(read_treebank(file), give_tags=gold_tags)
    else:
        texts = read_paragraphs(file, RawFormat(layout, field))
        sentences = parser.parse_texts(texts, one_sentence=layout == Layout.SENTENCES)
    hide = sys.stdout.isatty()  # the rows themselves show the progress
    bar = progress_bar("Parsing", "sentence", iterable=sentences, delay=2, disable=hide)
    for block in format_conllu(bar):
        sys.stdout.buffer.write(block.encode())
        sys.stdout.buffer.flush()


@app.command()
def evaluate(
    pipeline: Pipeline,
    treebank: Treebank,
    gold_tokens: Annotated[
        bool, Opt("--gold-tokens", help="Parse the treebank's own sentences and words.")
    ] = False,
    gold_tags: GoldTags = False,
    output: Annotated[Path | None, Opt("--output", "-o", help="A JSON file for scores.")] = None,
    production: Production = None,
    code: Code = [],
    gpu_id: GpuId = -1,
) -> None:
    """Give the official CoNLL 2018 scores, from raw text unless told otherwise."""
    gold = list(read_treebank(treebank))
    parser = _load_parser(pipeline, production, code, gpu_id)
    on_words = gold_tokens or gold_tags
    scores = scoring.evaluate(parser, gold, gold_tokens=on_words, gold_tags=gold_tags)
    header = ("On gold tokens" if on_words else "From raw text", "%")
    msg.table({name: f"{score:.2f}" for name, score in scores.items()}, header=header, divider=True)
    if partial := sum(not sentence.is_complete for sentence in gold):
        msg.warn(f"{partial:,} sentences lack a head or a label, and were not scored")
    if output:
        write_json(output, scores)


@app.command()
def benchmark(
    pipeline: Pipeline,
    file: Annotated[Path, Arg(help="Raw text that the pipeline has not seen.")],
    words: Annotated[int, Opt(min=1, help="Time about this many, at most.")] = speed.WORDS,
    output: Annotated[Path | None, Opt("--output", "-o", help="A JSON file for figures.")] = None,
    layout: LayoutOption = Layout.PARAGRAPHS,
    field: FieldOption = "text",
    code: Code = [],
) -> None:
    """Measure words a second, latency and memory, on one thread."""
    texts = list(speed.first_words(read_paragraphs(file, RawFormat(layout, field)), words))
    if not texts:
        raise InputError(f"{file}: there is no text in it")
    import_code(code)
    figures = speed.measure_speed(lambda: load_as_packaged(pipeline), texts)
    msg.table({speed.LABELS[name]: f"{figure:,}" for name, figure in figures.items()})
    if output:
        write_json(output, figures)


@app.command()
def report(
    recipe: Annotated[str, Arg(help="The name of a recipe that has run.")],
    recipes: Recipes = RECIPES,
) -> None:
    """Write metrics/RECIPE/report.html."""
    step("report", recipe, recipes)


@app.command()
def step(
    name: Annotated[str, Arg(help=f"One of: {', '.join(STEPS)}.")],
    recipe: Annotated[str, Opt(help="The recipe's name, without .cfg.")] = "sample",
    recipes: Recipes = RECIPES,
    workers: Annotated[int, Opt(min=0, help="For synthesis; 0 is its default.")] = 0,
    ray: Annotated[str, Opt(metavar="ADDRESS", help="For synthesis.")] = "",
    gpu_id: GpuId = -1,
) -> None:
    """Run one step of the workflow, unless it is up to date. project.yml calls this."""
    if name not in STEPS:
        raise InputError(f"There is no step '{name}'. The steps are: {', '.join(STEPS)}.")
    settings = load_recipe(recipe, recipes, require_files=name != "assets")
    run = Run(recipe, settings, gpu_id if name in GPU_STEPS else -1, workers or None, ray or None)
    select_device(run.gpu_id)
    with show_validation_error(hint_fill=False):
        STEPS[name](run)


def _load_parser(
    name: str, production: str | None, code: list[Path], gpu_id: int
) -> TreebankParser:
    select_device(gpu_id)
    import_code(code)
    first = load_as_packaged(production) if production else None
    return TreebankParser(load_as_packaged(name), first)


def main() -> None:
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")

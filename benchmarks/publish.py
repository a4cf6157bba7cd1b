"""Write the score and speed tables of the docs, and their scaling plot, from benchmarks/results/.

python benchmarks/publish.py [--project FOLDER RECIPE...]

With recipes, it first copies what they scored in that project folder. In a page, a table stands
between the comments `<!-- NAME -->` and `<!-- end -->`.
"""

import re
import shutil
from pathlib import Path
from typing import Annotated

import srsly
import typer

from spacy_tbap.evaluation.pictures import scaling_svg
from spacy_tbap.evaluation.scoring import METRICS
from spacy_tbap.workflow.release import ROLES

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks/results"
PAGES = ROOT / "README.md", ROOT / "docs/results.md"
SAME_TEST = "no: same test set, far less gold"
# The LAS of the paper's student, and whether ours can be compared with it.
PAPER = {
    "en_full": (80.2, "yes"),
    "pt_full": (77.5, "yes"),
    "es_small": (82.7, SAME_TEST),
    "fr_small": (81.3, SAME_TEST),
    "de_small": (71.5, SAME_TEST),
    "nl_small": (76.7, SAME_TEST),
    "it_small": (81.6, "no: another treebank"),
}
SPANISH = {
    "teacher": "teacher",
    "baseline": "baseline: the fast model, on the treebank alone",
    "student": "student, `fast` (the default)",
    "accurate": "student, `accurate`",
}
PEER = "en_core_web_sm"
TIMED = {
    PEER: f"`{PEER}`",
    **{role: SPANISH[role] for role in ("student", "accurate")},
    "stock": "`fast` in stock spaCy",
    "udpipe": "UDPipe 1",
    "teacher": "teacher",
}


def main(recipes: Annotated[list[str] | None, typer.Argument()] = None, project: Path = Path()):
    for recipe in recipes or []:
        collect(project, recipe)
    for page in PAGES:
        page.write_text(with_tables(page.read_text(encoding="utf-8")), encoding="utf-8")
    baseline, teacher = (read("es_small", role)["LAS"] for role in ("baseline", "teacher"))
    plot = scaling_svg(read("es_small", "scaling")["points"], baseline, teacher)
    (ROOT / "docs/scaling.svg").write_text(plot, encoding="utf-8")


def collect(project, recipe):
    metrics, folder = project / "metrics" / recipe, RESULTS / recipe
    folder.mkdir(exist_ok=True)
    for name in [*ROLES, *["scaling"] * (metrics / "scaling.json").exists()]:
        shutil.copyfile(metrics / f"{name}.json", folder / f"{name}.json")
    gold = srsly.read_json(metrics / "check.json")["sets"]["train"]
    synthetic = srsly.read_json(project / "corpus" / recipe / "synthetic/manifest.json")
    sizes = {"gold": gold["sentences"], "synthetic": synthetic["sentences"]}
    srsly.write_json(folder / "sentences.json", sizes)


def read(recipe, name):
    return srsly.read_json(RESULTS / recipe / f"{name}.json")


def with_tables(page):
    def fill(match):
        header, *rows = TABLES[match[1]]()
        lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
        return "\n".join([f"<!-- {match[1]} -->", *lines, "<!-- end -->"])

    return re.sub(r"<!-- (\w+) -->\n.*?<!-- end -->", fill, page, flags=re.DOTALL)


def cell(figures, key, form):
    return format(figures[key], form) if key in figures else ""


def headline():
    speeds = read("es_small", "speed")
    yield ["", "LAS", "Words a second", f"Times `{PEER}`"]
    for role in ("student", "accurate", "baseline", "teacher"):
        speed = speeds.get(role, {})
        las = cell(read("es_small", role), "LAS", ".2f")
        yield [
            SPANISH[role],
            las,
            cell(speed, "words_per_second", ","),
            cell(speed, "ratio", ".2f"),
        ]


def languages():
    sizes = ["Gold sentences", "Synthetic"]
    scores = ["Teacher, gold tokens", "Teacher", "Baseline", "Student", "Gain"]
    yield ["Recipe", *sizes, *scores, "Paper's student", "Comparable"]
    for recipe, (paper, comparable) in PAPER.items():
        cells = ["not run", *[""] * (len(sizes + scores) - 1)]
        if (RESULTS / recipe).exists():
            teacher, baseline, student = (read(recipe, role) for role in ROLES)
            cells = [f"{count:,}" for count in read(recipe, "sentences").values()]
            cells += [f"{own['LAS']:.2f}" for own in (teacher["gold_tokens"], teacher, baseline)]
            cells += [f"**{student['LAS']:.2f}**", f"{student['LAS'] - baseline['LAS']:+.2f}"]
        yield [f"`{recipe}`", *cells, str(paper), comparable]


def spanish():
    yield ["", *METRICS, "LAS on AnCora"]
    for role, name in SPANISH.items():
        scores = [cell(read("es_small", role), metric, ".2f") for metric in METRICS]
        yield [name, *scores, cell(read("es_small", f"{role}-ancora"), "LAS", ".2f")]


def scaling():
    points = read("es_small", "scaling")["points"]
    yield ["Synthetic sentences", *(cell(point, "sentences", ",") for point in points)]
    yield ["LAS", *(cell(point, "LAS", ".2f") for point in points)]


def speed():
    columns = {
        "words_per_second": ("Words a second", ","),
        "ratio": (f"Times `{PEER}`", ".2f"),
        "sentence_milliseconds": ("One sentence, ms", ".2f"),
        "long_doc_words_per_second": ("Long document, words a second", ","),
    }
    yield ["", *(title for title, _ in columns.values())]
    speeds = read("es_small", "speed")
    for system, name in TIMED.items():
        yield [name, *(cell(speeds[system], key, form) for key, (_, form) in columns.items())]


TABLES = {table.__name__: table for table in (headline, languages, spanish, scaling, speed)}

if __name__ == "__main__":
    typer.run(main)

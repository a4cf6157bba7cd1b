"""The step `curve`: students on nested parts of the synthetic corpus, the paper's Figure 3."""

import math
from pathlib import Path

from .project import Run, read_json, write_json
from .release import evaluate_role, scores_file
from .students import require_shards, student_config, train_parser

_HALVINGS = 4


def curve(run: Run) -> None:
    shards = require_shards(run)
    points = []
    for count in sorted({math.ceil(len(shards) / 2**n) for n in range(_HALVINGS + 1)}):
        part = shards[:count]
        role = "student" if part == shards else f"scaling-{count}"
        train_parser(run, role, student_config(run, part), part)
        evaluate_role(run, role)
        size = sum(receipt.sentences for receipt in run.receipts(part))
        points.append({"sentences": size, **read_json(scores_file(run, role))})
    # The stamp tells the report whether the curve belongs to the present student.
    write_json(scaling_file(run), {"student": run.stamp("student").read_text(), "points": points})


def scaling_file(run: Run) -> Path:
    return run.metrics / "scaling.json"

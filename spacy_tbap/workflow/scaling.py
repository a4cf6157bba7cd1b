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
        role, part = "student", shards[:count]
        if count < len(shards):
            role = f"scaling-{count}"
        train_parser(run, role, student_config(run, part), part)
        evaluate_role(run, role)
        size = sum(read_json(shard.with_suffix(".json"))["sentences"] for shard in part)
        points.append({"sentences": size, **read_json(scores_file(run, role))})
    write_json(scaling_file(run), {"student": student_stamp(run), "points": points})


def scaling_file(run: Run) -> Path:
    return run.metrics / "scaling.json"


def student_stamp(run: Run) -> str:
    """Tells whether a curve belongs to the present student."""
    return (run.training / "stamps/student").read_text()

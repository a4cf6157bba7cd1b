"""The steps by the names that project.yml uses."""

from collections.abc import Callable

from . import assets, check, preparation, release, report, scaling, students, teaching
from .project import Run

STEPS: dict[str, Callable[[Run], None]] = {
    "assets": assets.assets,
    "check": check.check,
    "production": preparation.production,
    "convert": preparation.convert_treebanks,
    "teacher": teaching.teacher,
    "synthesize": teaching.synthesize_corpus,
    "baseline": students.baseline,
    "student": students.student,
    "evaluate": release.evaluate_all,
    "package": release.package,
    "report": report.report,
    "install": release.install,
    "curve": scaling.curve,
}
# The student is made for a CPU, so it is trained, scored, checked and timed on one.
GPU_STEPS = {"check", "production", "convert", "teacher", "synthesize"}

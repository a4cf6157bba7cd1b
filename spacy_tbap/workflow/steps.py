"""The steps by the names that project.yml uses."""

from collections.abc import Callable

from . import check, preparation, release, students, teaching
from .project import Run

STEPS: dict[str, Callable[[Run], None]] = {
    "check": check.check,
    "production": preparation.production,
    "convert": preparation.convert_treebanks,
    "teacher": teaching.teacher,
    "synthesize": teaching.synthesize_corpus,
    "baseline": students.baseline,
    "student": students.student,
    "evaluate": release.evaluate_all,
    "package": release.package,
    "install": release.install,
}

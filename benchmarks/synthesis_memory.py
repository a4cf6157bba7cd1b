"""Peak memory of `spacy-tbap synthesize` at two corpus sizes (Linux). Use a fast teacher.

python benchmarks/synthesis_memory.py PRODUCTION TEACHER RAW...
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import typer


def main(production: str, teacher: str, raw: list[Path], sizes: list[int] = [30_000, 300_000]):
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "spacy_tbap", "synthesize", *raw, "--output", folder]
            command += ["--production", production, "--teacher", teacher, "--workers", "1"]
            process = subprocess.Popen([*command, "--max-sentences", str(size)])
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise typer.Exit(1)
        print(f"{size:,} sentences: peak {usage.ru_maxrss // 1024} MB", flush=True)


if __name__ == "__main__":
    typer.run(main)

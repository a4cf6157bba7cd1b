"""Progress bars that also read well in a log file."""

import sys
from typing import Any

from tqdm import tqdm

_LOG_SECONDS = 20


class _LogLines:
    """Where there is no terminal to redraw on, each update is a line of its own."""

    def write(self, text: str) -> None:
        if text.strip():
            print(text.strip(), file=sys.stderr, flush=True)


def progress_bar(description: str, unit: str, **settings: Any) -> tqdm:
    if sys.stderr.isatty():
        settings.update(mininterval=0.5, dynamic_ncols=True)
    else:
        settings.update(file=_LogLines(), mininterval=_LOG_SECONDS, delay=_LOG_SECONDS, miniters=1)
    return tqdm(desc=description, unit=unit, smoothing=0.05, **settings)

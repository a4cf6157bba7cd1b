"""How fast a pipeline is on text that it has not seen, on one thread."""

import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

import psutil
from spacy.language import Language
from threadpoolctl import threadpool_limits

from ..progress import progress_bar

WORDS = 200_000
LABELS = {
    "words": "Words timed",
    "words_per_second": "Words a second, nlp.pipe",
    "sentence_milliseconds": "Milliseconds for one sentence, median",
    "load_seconds": "Seconds to load",
    "memory_megabytes": "Megabytes beyond Python and spaCy",
}
_SENTENCES = 300


def first_words(texts: Iterable[str], words: int) -> Iterator[str]:
    """Whole texts, until they hold this many words."""
    for text in texts:
        yield text
        if (words := words - len(text.split())) <= 0:
            return


@threadpool_limits.wrap(limits=1)
def measure_speed(load: Callable[[], Language], texts: Sequence[str]) -> dict[str, float]:
    """Each figure comes from a newly loaded pipeline, so that no cache knows the text."""
    process = psutil.Process()
    memory_before = peak = process.memory_info().rss
    started = time.perf_counter()
    nlp = load()
    loaded = time.perf_counter()
    words = 0
    sentences: list[str] = []
    docs = progress_bar("Timing", "text", iterable=nlp.pipe(texts), total=len(texts), leave=False)
    for number, doc in enumerate(docs):
        words += len(doc)
        if len(sentences) < _SENTENCES:
            spans = doc.sents if doc.has_annotation("SENT_START") else [doc]
            sentences += (span.text for span in spans)
        if number % nlp.batch_size == 0:
            peak = max(peak, process.memory_info().rss)
    seconds = time.perf_counter() - loaded
    nlp = load()
    latencies = [seconds_for(nlp, sentence) for sentence in sentences[:_SENTENCES]]
    return {
        "words": words,
        "words_per_second": round(words / seconds),
        "sentence_milliseconds": round(1000 * statistics.median(latencies), 2),
        "load_seconds": round(loaded - started, 2),
        "memory_megabytes": round((peak - memory_before) / 1e6),
    }


def seconds_for(function: Callable[[str], object], text: str) -> float:
    started = time.perf_counter()
    function(text)
    return time.perf_counter() - started

"""Trees and the scaling curve, as SVG."""

import html
import io
from typing import Any

from spacy import displacy

from ..treebank.sentence import Sentence


def tree_svg(sentence: Sentence) -> str:
    """displaCy escapes the words, but not the labels."""
    arcs = [
        {
            "start": min(i, word.head - 1),
            "end": max(i, word.head - 1),
            "label": html.escape(word.label or ""),
            "dir": "left" if i < word.head else "right",
        }
        for i, word in enumerate(sentence.words)
        if word.head
    ]
    words = [{"text": word.form, "tag": ""} for word in sentence.words]
    options = {"distance": 85, "word_spacing": 22, "arrow_spacing": 8, "arrow_width": 8}
    return displacy.render(
        {"words": words, "arcs": arcs}, manual=True, options=options, jupyter=False
    )


def scaling_svg(points: list[dict[str, Any]], baseline: float, teacher: float) -> str:
    """The paper's Figure 3: LAS against the number of synthetic sentences."""
    from matplotlib import rc_context  # slow to import, and rarely needed
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    sizes = [point["sentences"] for point in points]
    axes.axhline(teacher, color="#555555", linestyle=":", label="teacher")
    axes.plot(sizes, [point["LAS"] for point in points], "o-", color="#0b6e4f", label="student")
    axes.axhline(baseline, color="#b3541e", linestyle="--", label="baseline")
    axes.set(xscale="log", xlabel="Synthetic sentences", ylabel="LAS from raw test text")
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axes.minorticks_off()
    axes.legend(frameon=False, loc="center right")
    with rc_context({"svg.hashsalt": "scaling"}):  # or the same points give another file
        figure.savefig(svg := io.StringIO(), format="svg", metadata={"Date": None})
    return svg.getvalue()[svg.getvalue().index("<svg") :]

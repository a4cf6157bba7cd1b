"""Fast, accurate dependency parsers for frozen spaCy pipelines, taught by a transformer."""

__version__ = "0.2.0"

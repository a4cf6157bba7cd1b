"""spaCy's own parser, joined with the production pipeline and packaged."""

"""Gold trees: CoNLL-U in and out, trees moved onto other tokens, multiword tokens."""

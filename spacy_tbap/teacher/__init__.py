"""The `tbap_parser` pipe: a transformer and a biaffine parser, slow and accurate."""

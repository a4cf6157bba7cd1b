"""Raw text in, DocBin shards with the teacher's trees out."""

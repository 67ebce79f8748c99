"""The embedders' names and defaults. Nothing heavy is imported: `--help` reads this file."""

EMBEDDERS = ("doc2vec", "tfidf")
ARCHITECTURES = ("dbow", "dm")


class Embedding:
    embedder = "doc2vec"
    architecture = "dbow"
    vector_size = 300
    window = 5
    negative = 5
    workers = 1

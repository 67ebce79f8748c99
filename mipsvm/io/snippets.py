def read_snippets(path):
    rows = [line.rpartition("\t") for line in open(path, encoding="utf-8", newline="\n") if line.strip()]
    return [r[0] for r in rows], [r[2].strip() for r in rows]

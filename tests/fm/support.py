"""Made-up tasks, and the paper's equations written out."""

import numpy as np

from mipsvm.fm import CFMClassifier, FMClassifier, PFMClassifier

KINDS = [FMClassifier, CFMClassifier, PFMClassifier]
FILLER = [f"w{number}" for number in range(40)]


def double_loop(machine, words, values):
    """Equations (6) to (8), with the bias and the linear terms."""
    bias, weights, factors, t = machine
    score = bias + sum(float(weights[word]) * float(x) for word, x in zip(words, values, strict=True))
    for i in range(len(words)):
        for j in range(i + 1, len(words) if t is None else min(i + t + 1, len(words))):
            v = factors[:, j - i - 1] if factors.ndim == 3 else factors
            score += v[words[i]].astype(float) @ v[words[j]] * float(values[i]) * float(values[j])
    return score


def planted(count, seed, phrase):
    """Texts of 15 tokens, with `phrase(rng, label)` among filler. None in a phrase is filler too."""
    rng = np.random.default_rng(seed)
    labels, texts = rng.permutation(count) % 2, []
    for label in labels:
        text, words = rng.choice(FILLER, 15).tolist(), phrase(rng, label)
        start = rng.integers(len(text) - len(words) + 1)
        for place, word in enumerate(words, start):
            text[place] = word or text[place]
        texts.append(" ".join(text))
    return texts, labels


def by_pair(rng, label):
    """A hard case and a soft screen are good, and the other two are bad. No word says anything alone."""
    side = rng.integers(2)
    return [
        ["soft", "hard"][side],
        *[None] * rng.integers(3),
        ["screen", "case"][side if label else 1 - side],
    ]


def by_distance(rng, label):
    """Both classes have the same two words within reach of each other."""
    return ["not", None, None, "good"] if label else ["not", "good"]


def by_word(rng, label):
    return rng.choice([["dull", "awful", "stale"], ["superb", "witty", "fresh"]][label], 2).tolist()

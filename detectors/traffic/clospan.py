"""Closed frequent subsequences (Yan, Han and Afshar 2003) and edit distance (Levenshtein 1966)."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

Pattern = tuple[str, ...]


def closed_subsequences(sequences: Iterable[Sequence[str]], minimum_support: int) -> dict[Pattern, int]:
    """Patterns that enough sequences contain, and that no longer pattern matches in all the same ones."""
    weights = Counter(map(tuple, sequences))
    by_projection: dict[frozenset[tuple[Pattern, int]], list[Pattern]] = defaultdict(list)
    by_support: dict[int, list[Pattern]] = defaultdict(list)

    def grow(prefix: Pattern, projection: frozenset[tuple[Pattern, int]]) -> None:
        extensions = defaultdict(set)
        for sequence, start in projection:
            for item in set(sequence[start:]):
                extensions[item].add((sequence, sequence.index(item, start) + 1))
        for item in sorted(extensions):
            pattern, rest = (*prefix, item), frozenset(extensions[item])
            support = sum(weights[sequence] for sequence, _ in rest)
            # CloSpan prunes: if a longer pattern leaves the same suffixes, nothing grown here is closed.
            if support >= minimum_support and not any(
                contains(other, pattern) for other in by_projection[rest]
            ):
                by_projection[rest].append(pattern)
                by_support[support].append(pattern)
                grow(pattern, rest)

    grow((), frozenset((sequence, 0) for sequence in weights))
    return {
        pattern: support
        for support, patterns in by_support.items()
        for pattern in patterns
        if not any(len(other) > len(pattern) and contains(other, pattern) for other in patterns)
    }


def contains(sequence: Sequence[str], pattern: Sequence[str]) -> bool:
    remaining = iter(sequence)
    return all(item in remaining for item in pattern)


def edit_distance(a: Sequence[str], b: Sequence[str]) -> int:
    """The fewest insertions, deletions and substitutions that turn one into the other."""
    row = list(range(len(b) + 1))
    for i, item in enumerate(a, 1):
        above, row = row, [i]
        for j, other in enumerate(b):
            row.append(min(above[j] + (item != other), above[j + 1] + 1, row[j] + 1))
    return row[-1]

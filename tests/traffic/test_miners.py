"""The pattern miners and the HMM's algorithms, against brute force."""

from functools import cache
from itertools import combinations, product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from detectors.traffic.clospan import closed_subsequences, edit_distance
from detectors.traffic.hmm import smooth, viterbi
from detectors.traffic.itemsets import closed_itemsets

words = st.text("abcd", max_size=6)
databases = st.lists(words, max_size=9)


def subsequences(word):
    return {part for size in range(1, len(word) + 1) for part in combinations(word, size)}


def closed(database, parts_of, minimum):
    holders = [parts_of(row) for row in database]
    supports = {part: sum(part in parts for parts in holders) for part in set().union(*holders)}
    return {
        part: count
        for part, count in supports.items()
        if count >= minimum
        and not any(n == count and other != part and part in parts_of(other) for other, n in supports.items())
    }


@given(databases, st.integers(1, 4))
def test_clospan_finds_exactly_the_closed_frequent_subsequences(database, minimum):
    assert closed_subsequences(database, minimum) == closed(database, subsequences, minimum)


@given(databases, st.integers(1, 4))
def test_lcm_finds_exactly_the_closed_frequent_itemsets(database, minimum):
    def subsets(items):
        return set(map(frozenset, subsequences(set(items))))

    assert closed_itemsets(database, minimum) == closed(database, subsets, minimum)


@given(words, words)
def test_edit_distance_meets_its_definition(a, b):
    @cache
    def defined(a, b):
        if not a or not b:
            return len(a) + len(b)
        return min(defined(a[1:], b) + 1, defined(a, b[1:]) + 1, defined(a[1:], b[1:]) + (a[0] != b[0]))

    assert edit_distance(a, b) == defined(a, b)


@given(st.integers(0, 10_000), st.integers(1, 5))
def test_viterbi_and_smoothing_agree_with_every_path_weighed(seed, ticks):
    random = np.random.default_rng(seed)
    transitions, likelihoods = random.dirichlet(np.ones(3), 3), random.uniform(0.01, 1, (ticks, 3))
    paths = np.array(list(product(range(3), repeat=ticks)))
    weights = likelihoods[range(ticks), paths].prod(1) * transitions[paths[:, :-1], paths[:, 1:]].prod(1)

    assert viterbi(transitions, np.log(likelihoods)).tolist() == paths[weights.argmax()].tolist()
    beliefs = smooth(transitions, likelihoods)
    expected = [np.bincount(states, weights) / weights.sum() for states in paths.T]
    np.testing.assert_allclose(beliefs / beliefs.sum(axis=1, keepdims=True), expected)

"""Products with the weighted degree kernel that never form it.

At each position, the suffixes of B that start within reach go, with their weights, into a trie of
their first few letters. The trie is complete and lives in one array (the children of node v are
v * radix + 1 + letter), so an insertion or a look-up is one access. The few longer matches are
found on chains of the suffixes that also share the next letter, and followed letter by letter.
"""

import math

import numpy as np

from unimkl.arrays import Array
from unimkl.kernels.sequences import ALPHABET
from unimkl.runtime import compiled, in_parallel

_MOST_CHAINS = 2**20  # bounds the depth of the trie, and with it the memory
_LETTER_COST = 8  # of one letter's insertion or look-up, in array entries read
_MATCH_IN_NODES = 20  # following one long match costs about as much as sweeping this many nodes
_MATCH_IN_LETTERS = 100  # or as comparing this many letters in a block
_BATCH = 64  # strings transposed together


def weighted_matches(
    A: Array, B: Array, weights: Array, scores: Array, shifts: Array
) -> Array | None:
    """For each string of A, the sum over B, positions and shifts of weight * scores[match length].

    Returns None if the strings are so alike that forming the kernel would be quicker.
    """
    present = np.zeros(len(ALPHABET), dtype=bool)
    _mark(A, present)
    _mark(B, present)
    ranks = (np.cumsum(present) - 1).astype(np.uint8)
    radix = max(int(present.sum()), 2)
    length = A.shape[1]
    reach = len(shifts) // 2
    longest = len(scores) - 1
    pairs = len(A) * len(B) * len(shifts)
    # Sweeps cost radix^depth and long matches pairs / radix^(depth + 1): balance the two.
    balanced = round((math.log(_MATCH_IN_NODES * pairs, radix) - 1) / 2)
    depth = max(1, min(balanced, longest, int(math.log(_MOST_CHAINS, radix)) - 1))
    weights = np.ascontiguousarray(weights, dtype=np.float64)

    def search(part: int, parts: int) -> Array | None:
        first, last = length * part // parts, length * (part + 1) // parts
        low, high = max(first - reach, 0), min(last + reach + longest, length)
        At = _transposed(A, ranks, low, high)
        Bt = _transposed(B, ranks, low, high)
        budget = (last - first) * (len(A) + pairs // _MATCH_IN_LETTERS)
        out = np.zeros(len(A))
        span = first - low, last - low
        done = _search(At, Bt, weights, scores, shifts, radix, depth, *span, budget, out)
        return out if done else None

    found = in_parallel(search, _LETTER_COST * length * (len(A) + len(B) * len(shifts)))
    return None if any(part is None for part in found) else np.array(found).sum(axis=0)


@compiled
def _mark(A: Array, present: Array) -> None:
    seen = np.uint32(0)
    for i in range(len(A)):
        for p in range(A.shape[1]):
            seen = np.uint32(seen | np.uint32(1) << (A[i, p] & np.uint8(31)))
    for letter in range(len(present)):
        present[letter] |= (seen >> letter) & 1 == 1


@compiled
def _transposed(A: Array, ranks: Array, low: int, high: int) -> Array:
    """ranks[A[:, low:high]].T"""
    out = np.empty((high - low, len(A)), np.uint8)
    for start in range(0, len(A), _BATCH):
        batch = A[start : start + _BATCH, low:high]
        for p in range(high - low):
            row = out[p, start : start + _BATCH]
            for i in range(len(row)):
                row[i] = ranks[batch[i, p]]
    return out


@compiled
def _descend(letters: Array, radix: int, nodes: Array) -> None:
    """The node that each column of `letters` spells."""
    nodes[:] = 0
    for p in range(len(letters)):
        for i in range(len(nodes)):
            nodes[i] = nodes[i] * np.uint32(radix) + np.uint32(1) + letters[p, i]


@compiled
def _sweep(trie: Array, radix: int, depth: int, scores: Array) -> None:
    """Turn the weights of the suffixes that end at each node into the score of reaching it."""
    for node in range((len(trie) - 1) // radix - 1, -1, -1):
        total = 0.0
        for child in range(np.uint64(node * radix + 1), np.uint64((node + 1) * radix + 1)):
            total += trie[child]
        trie[node] += total
    trie[0] = 0.0
    first = 0
    for level in range(depth):
        gain = scores[level + 1] - scores[level]
        for node in range(first, first * radix + 1):
            above = trie[node]
            for child in range(np.uint64(node * radix + 1), np.uint64((node + 1) * radix + 1)):
                trie[child] = above + gain * trie[child]
        first = first * radix + 1


@compiled
def _search(
    At: Array,
    Bt: Array,
    weights: Array,
    scores: Array,
    shifts: Array,
    radix: int,
    depth: int,
    first: int,
    last: int,
    budget: int,
    out: Array,
) -> bool:
    """Add the matches that start at positions first..last of A. False after `budget` long ones."""
    length, count = Bt.shape
    reach = len(shifts) // 2
    longest = len(scores) - 1
    trie = np.empty((radix ** (depth + 1) - 1) // (radix - 1))
    # Suffix q of string j is numbered q << bits | j. Chains run from later positions to earlier
    # ones, so a search stops at the first suffix that is out of reach, and none is ever removed.
    bits = int(math.log2(count)) + 1
    heads = np.full(len(trie) * radix + 1, -1)
    links = np.empty((len(shifts), count), np.int64)
    a_nodes, b_nodes = np.empty(len(out), np.uint32), np.empty((len(shifts), count), np.uint32)
    ring = np.arange(length) % len(shifts)
    hits = np.empty((len(out), 2), np.int64)
    entered = max(first - reach, 0)
    for p in range(first, last):
        low, high = max(p - reach, 0), min(p + reach + 1, length)
        for q in range(entered, high):
            nodes = b_nodes[ring[q]]
            _descend(Bt[q : q + depth], radix, nodes)
            if depth < min(longest, length - q):
                for j in range(count):
                    chain = np.uint64(nodes[j] * radix + 1 + Bt[q + depth, j])
                    links[ring[q], j] = heads[chain]
                    heads[chain] = q << bits | j
        entered = high

        trie[:] = 0.0
        for q in range(low, high):
            nodes = b_nodes[ring[q]]
            factor = shifts[q - p + reach]
            for j in range(count):
                trie[nodes[j]] += factor * weights[j]
        _sweep(trie, radix, depth, scores)
        _descend(At[p : p + depth], radix, a_nodes)
        for i in range(len(out)):
            out[i] += trie[a_nodes[i]]
        if depth >= min(longest, length - p):
            continue

        # Listing the live chains without a branch lets their cache misses overlap.
        live = 0
        oldest = low << bits
        for i in range(len(out)):
            suffix = heads[np.uint64(a_nodes[i] * radix + 1 + At[p + depth, i])]
            hits[live, 0] = i
            hits[live, 1] = suffix
            live += suffix >= oldest
        for hit in range(live):
            i = hits[hit, 0]
            suffix = hits[hit, 1]
            total = 0.0
            while suffix >= oldest:
                q = suffix >> bits
                j = suffix & ((1 << bits) - 1)
                run = depth + 1
                limit = min(longest, length - max(p, q))
                while run < limit and At[p + run, i] == Bt[q + run, j]:
                    run += 1
                total += weights[j] * shifts[q - p + reach] * (scores[run] - scores[depth])
                suffix = links[ring[q], j]
                budget -= 1
            out[i] += total
            if budget < 0:
                return False
    return True

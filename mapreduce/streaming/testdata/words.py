#!/usr/bin/env python3
"""Counts words: `words.py map` and `words.py sum`."""
import itertools
import sys

if sys.argv[1] == "map":
    for line in sys.stdin:
        for word in line.split():
            print(word, 1, sep="\t")
else:
    pairs = (line.split("\t") for line in sys.stdin)
    for word, group in itertools.groupby(pairs, key=lambda pair: pair[0]):
        print(word, sum(int(count) for _, count in group), sep="\t")

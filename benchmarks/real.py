"""Summary-graph F1 on a real table whose causes are known, with default settings.

TRUTH is a CSV with the columns `cause` and `effect`, and perhaps `dataset`, the table's name.
"""

import argparse
import time
from pathlib import Path

import pandas as pd
from systems import cross_edges, f1

import causalgp as cg


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("truth", type=Path)
    parser.add_argument("--log", action="store_true", help="take logarithms first")
    parser.add_argument("--group", help="the column that names subjects")
    options = parser.parse_args()
    known = pd.read_csv(options.truth)
    if "dataset" in known:
        known = known[known.dataset == options.table.stem]
    data, start = cg.read_table(options.table, log=options.log, group=options.group), time.perf_counter()
    edges = cg.discover(data, group=options.group).edges
    found, truth = {edge[:2] for edge in cross_edges(edges)}, set(zip(known.cause, known.effect))
    print(
        f"{options.table.stem}: F1 {f1(found, truth):.2f}; {len(found & truth)} of {len(truth)} true pairs "
        f"among {len(found)} listed; {time.perf_counter() - start:.0f} s"
    )
    print(edges[edges.cause != edges.effect].to_string(max_rows=30))


if __name__ == "__main__":
    main()

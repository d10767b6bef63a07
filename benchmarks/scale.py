"""Time, peak memory and accuracy of `discover` with default settings, each size in a new process."""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

from systems import cross_edges, f1, network

SIZES = ("5x1000", "30x2000", "10x35040", "5x100000", "5x1000000", "100x5000")


def measure(data):
    import causalgp as cg

    discover, start = cg.discover, time.perf_counter()
    edges = discover(data, progress=False).edges
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, edges


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=SIZES, metavar="SERIESxROWS")
    print("| series x rows | seconds | peak GB | F1 |\n|---|---|---|---|")
    for size in parser.parse_args().sizes:
        series, rows = map(int, size.split("x"))
        system = network(0, series, rows)
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
            seconds, memory, edges = pool.submit(measure, system.data).result()
        score = f1(cross_edges(edges), system.cross_edges)
        print(f"| {series} x {rows:,} | {seconds:.1f} | {memory:.2f} | {score:.2f} |", flush=True)


if __name__ == "__main__":
    main()

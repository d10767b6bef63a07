"""Time, peak memory and accuracy of `discover` with default settings, each size in a new process on Linux."""

import argparse
import pickle
import subprocess
import sys
import time
from pathlib import Path

from systems import cross_edges, f1, network

SIZES = ("5x1000", "30x2000", "10x35040", "5x100000", "5x1000000", "100x5000")


def measure():
    """In a program of its own, since a fit in a pool's worker would keep to one core."""
    import causalgp as cg

    data, discover, start = pickle.load(sys.stdin.buffer), cg.discover, time.perf_counter()
    edges = discover(data, progress=False).edges
    seconds, status = time.perf_counter() - start, Path("/proc/self/status").read_text()
    memory = int(status.split("VmHWM:")[1].split()[0]) / 1e6  # getrusage would give the parent's peak too
    pickle.dump((seconds, memory, edges), sys.stdout.buffer)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=SIZES, metavar="SERIESxROWS")
    print("| series x rows | seconds | peak GB | F1 |\n|---|---|---|---|")
    for size in parser.parse_args().sizes:
        series, rows = map(int, size.split("x"))
        system = network(0, series, rows)
        command, folder = [sys.executable, "-c", "import scale; scale.measure()"], Path(__file__).parent
        done = subprocess.run(
            command, input=pickle.dumps(system.data), stdout=subprocess.PIPE, cwd=folder, check=True
        )
        seconds, memory, edges = pickle.loads(done.stdout)
        score = f1(cross_edges(edges), system.cross_edges)
        print(f"| {series} x {rows:,} | {seconds:.1f} | {memory:.2f} | {score:.2f} |", flush=True)


if __name__ == "__main__":
    main()

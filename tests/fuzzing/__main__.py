"""python -m tests.fuzzing [--inputs N] [--first SEED] [KIND...]"""

import argparse
import os
import sys
import tempfile
import time
import traceback
from contextlib import chdir
from pathlib import Path

from tests.fuzzing import TRIALS, try_input, watched
from tests.fuzzing.samples import write_samples


def run_kind(root, kind, seeds):
    """Prints each distinct fault once, and gives their number."""
    faults, accepted, start = {}, 0, time.process_time()
    for seed in seeds:
        try:
            accepted += try_input(root, kind, seed)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # a panic in polars is no `Exception`
            frames = [f for f in traceback.extract_tb(error.__traceback__) if "/lib/" not in f[0]]
            place = " < ".join(f"{Path(f.filename).name}:{f.lineno}" for f in frames[:-4:-1])
            faults.setdefault(place, []).append(f"seed {seed}: {error!r:.150}")
    seconds = time.process_time() - start
    print(f"{kind}: {len(seeds):,} inputs, {accepted:,} accepted, {seconds:.0f} s", flush=True)
    for place, found in faults.items():
        print(f"  {len(found)} at {place}, first {found[0]}", flush=True)
    return len(faults)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("kinds", nargs="*", default=list(TRIALS))
    parser.add_argument("--inputs", type=int, default=100_000, help="of all kinds together")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), watched():
        os.environ.clear()
        os.environ.update(HOME=scratch, CTXSIM_MANAGED_DIR=scratch)
        root, faults = Path(scratch) / "samples", 0
        write_samples(root)
        for kind in given.kinds:
            count = max(1, given.inputs * TRIALS[kind][0] // 100)
            faults += run_kind(root, kind, range(given.first, given.first + count))
    sys.exit(bool(faults))


main()

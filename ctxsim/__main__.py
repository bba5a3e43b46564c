"""The process: settings that suit a short run, and that a library must not make for its host."""

import gc
import os

_NEW_OBJECTS_PER_COLLECTION = 200_000  # so that imports cause none


def run() -> None:
    gc.set_threshold(_NEW_OBJECTS_PER_COLLECTION)
    # numpy's threads would spin for 0.06 s of CPU each, and we multiply no matrices.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from ctxsim.cli.entry import main

    try:
        main()
    finally:
        gc.freeze()  # or Python walks every object once more on its way out


if __name__ == "__main__":
    run()

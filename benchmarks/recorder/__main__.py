"""Record a version of Claude Code against a scripted API, and print how well ctxsim predicts it."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import accuracy
from benchmarks.recorder import RecorderError, client, sandbox, sets
from benchmarks.recorder.plan import Json
from benchmarks.recorder.recording import record


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.recorder", description=__doc__)
    parser.add_argument("version", help="such as 2.1.358")
    parser.add_argument(
        "names",
        nargs="*",
        default=["standard"],
        metavar="WORKLOAD",
        help=f"a set ({', '.join(sets.SETS)}), a workload or workload/setting; default: standard",
    )
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="keep the recordings here")
    return parser.parse_intermixed_args(arguments)


def progress(name: str, facts: Json) -> str:
    total = facts["total"]
    return (
        f"{name}: {total['all']['requests']} requests, {total['compactions']} compactions, "
        f"${total['all']['cost_usd']:.4f}{'' if facts['completed'] else ', stopped early'}"
    )


def record_and_score(version: str, names: Sequence[str], out: Path, scratch: Path) -> str:
    plans = sets.select(names)
    if taken := [out / plan.name for plan in plans if (out / plan.name).exists()]:
        raise RecorderError(f"{taken[0]} exists. Remove it, or choose another --out.")
    sandbox.check_prerequisites()
    installed = client.install(version, scratch / "client")
    for plan in plans:
        print(progress(plan.name, record(installed, plan, out / plan.name)), file=sys.stderr)
    return accuracy.tables(out)


def main(arguments: Sequence[str] | None = None) -> None:
    options = parse(arguments)
    try:
        with TemporaryDirectory() as folder:
            out = options.out or Path(folder, "recordings")
            print(record_and_score(options.version, options.names, out, Path(folder)))
    except RecorderError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()

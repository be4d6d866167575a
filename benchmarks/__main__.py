"""Runs the named benchmarks, or all. The exit status is 1 if a target is missed."""

import argparse
import os
import sys
import tempfile
import time

from benchmarks import app, calls, commands, costs, games, model, networks, scaling, simulation
from benchmarks.measure import Skipped

BENCHMARKS = {
    "kernel": simulation.kernel,
    "study": simulation.study,
    "workers": simulation.workers,
    "large": simulation.large,
    "files": simulation.files,
    "sweeps": scaling.sweeps,
    "runs": scaling.runs,
    "sites": scaling.sites,
    "rows": scaling.rows,
    "network": networks.kernel,
    "agents": networks.agents,
    "million": networks.million,
    "questions": networks.questions,
    "games": games.runs,
    "players": games.agents,
    "help": commands.usage,
    "queue": commands.queue,
    "scan-page": commands.scan_page,
    "dry-run": costs.dry_run,
    "paper": model.paper,
    "live": model.live,
    "slots": calls.many_slots,
    "one-slot": calls.one_slot,
    "refusals": calls.refusals,
    "llama": calls.llama_server,
    "held": calls.memory,
    "start": app.start,
    "frames": app.frames,
    "slow-link": app.slow_link,
    "paused": app.paused,
    "memory": app.memory,
}


def main() -> bool:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="\n".join(f"  {name:11}{each.__doc__}" for name, each in BENCHMARKS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME")
    names = parser.parse_args().names or list(BENCHMARKS)
    for name in set(names) - BENCHMARKS.keys():
        parser.error(f"there is no benchmark {name}; choose from {', '.join(BENCHMARKS)}")
    # An installed package has its bytecode, and so have the yardsticks.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    missed, started = False, time.monotonic()
    with tempfile.TemporaryDirectory() as homes:
        for name in names:
            os.environ["LLM_LATTICE_HOME"] = tempfile.mkdtemp(dir=homes)
            try:
                for figure in BENCHMARKS[name]():
                    missed |= not figure.met
                    print(f"{name:10}{figure}", flush=True)
            except Skipped as reason:
                print(f"{name:10}skipped: {reason}", flush=True)
    print(f"This took {(time.monotonic() - started) / 60:.1f} minutes.")
    return missed


if __name__ == "__main__":
    sys.exit(main())

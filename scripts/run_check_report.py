"""`make run`: a run, then the check and the report of that very attempt, even if another has started since."""

import argparse
import subprocess
import sys


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*")
    parser.add_argument("--spec")
    parser.add_argument("--out", required=True)
    arguments = parser.parse_args()
    options = [f"--out={arguments.out}", *([f"--spec={arguments.spec}"] if arguments.spec else [])]
    worker, checker = ([sys.executable, "-m", module] for module in ("viewrank", "viewrank_check"))

    run = subprocess.run([*worker, "run", *options, "--", *arguments.data], stdout=subprocess.PIPE, text=True)
    print(run.stdout, flush=True)
    if run.returncode:
        return run.returncode
    attempt = [line.removeprefix("Files: ") for line in run.stdout.splitlines() if line.startswith("Files: ")][-1]
    checked = subprocess.call([*checker, attempt, *options, *(f"--data={data}" for data in arguments.data)])
    print(flush=True)
    reported = subprocess.call([*worker, "report", attempt, options[0]])  # a failed check gets its report too
    return checked or reported


if __name__ == "__main__":
    sys.exit(main())

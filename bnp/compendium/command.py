"""The ``bnp`` command."""

import argparse
import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tqdm import tqdm

from bnp.compendium import parameters, reports, runner
from bnp.compendium.data import SCRATCH

_PACKAGE = Path(__file__).resolve().parents[1]
#: A wheel carries the notebooks inside the package; a checkout has them beside it.
ROOT = _PACKAGE if (_PACKAGE / "notebooks").is_dir() else _PACKAGE.parent
#: Ctrl-C, kill, a terminal that closes, and Ctrl-\. Windows lacks the last two.
_SIGNALS = [sign for sign in signal.Signals if sign.name[3:] in ("INT", "TERM", "HUP", "QUIT")]


def _find(wanted: str, known: list[Path]) -> Path:
    if wanted.endswith(".ipynb") and Path(wanted).is_file():
        return Path(wanted).resolve()
    name = wanted.lower().removesuffix(".ipynb")
    for path in known:
        if name.zfill(2) in (path.stem, *path.stem.split("_", 1)):
            return path
    raise ValueError(
        f"no notebook is called {wanted!r}; they are {', '.join(path.stem for path in known)}"
    )


def _plan(names: list[str], given: dict[str, str], out: Path) -> list[runner.Run]:
    """Return the runs, having refused whatever can be known to fail before any starts."""
    known = sorted(ROOT.glob("notebooks/[0-9]*.ipynb"))
    sources = [_find(name, known) for name in names] or known
    offered = {source: parameters.defaults(runner.read(source)) for source in sources}
    everything = set().union(*offered.values())
    if unknown := given.keys() - everything:
        listed = ", ".join(sorted(everything))
        raise ValueError(f"unknown parameter {min(unknown)!r}; the parameters are {listed}")
    if given and out.resolve() == ROOT:
        raise ValueError(
            "a run with -p would overwrite the committed outputs: choose another --out"
        )
    for folder in ("notebooks", "figures", "tables", "docs"):
        runner.require_writable(out / folder)
    runs = []
    for source, own in offered.items():
        values = {key: parameters.parse(key, given[key], own[key]) for key in given if key in own}
        runs.append(runner.Run(source, values, out))
    return runs


@contextmanager
def _noting_signals() -> Iterator[list[int]]:
    """Make a signal to stop only join a list, so that it cannot cut a publication short."""
    received: list[int] = []
    with ExitStack() as restore:
        for sign in _SIGNALS:
            if signal.getsignal(sign) != signal.SIG_IGN:  # as under nohup
                before = signal.signal(sign, lambda number, _: received.append(number))
                restore.callback(signal.signal, sign, before)
        yield received


def _execute(runs: list[runner.Run], jobs: int, signals: list[int]) -> None:
    """Run notebooks side by side, until all have ended or a signal has come."""
    waiting = list(runs)
    running: list[runner.Run] = []
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as stage,
        tqdm(runs, unit="notebook") as progress,
        ExitStack() as cleanup,
    ):
        while (waiting or running) and not signals:
            while waiting and len(running) < jobs:
                run = waiting.pop(0)
                run.start(Path(stage, str(len(waiting))))
                cleanup.callback(run.stop)
                running.append(run)
                progress.set_postfix_str(", ".join(run.name for run in running))
            time.sleep(0.05)
            for run in [run for run in running if run.has_ended()]:
                running.remove(run)
                run.finish()
                progress.update()


def _write_pages(out: Path) -> None:
    """Write the gallery and the list of claims, for all the notebooks under `out`."""
    paths = sorted(out.glob("notebooks/[0-9]*.ipynb"))
    notebooks = {path.stem: runner.read(path) for path in paths}
    pages = {out / "figures/README.md": reports.gallery, out / "docs/claims.md": reports.claims}
    files = {}
    for page, text in pages.items():
        if page.exists() and b"`bnp reproduce` writes this page" not in page.read_bytes():
            print(f"{page} is not a generated page, and is left as it is", file=sys.stderr)
        elif notebooks:
            files[page] = text(notebooks).encode()
    runner.publish(files)


def _summarize(runs: list[runner.Run], out: Path) -> None:
    print(f"\n{'notebook':<34}{'checks passed':>14}{'figures':>9}{'seconds':>9}")
    for run in runs:
        checks, figures = ("FAILED", "") if run.failure else (run.checks, run.figures)
        print(f"{run.name:<34}{checks:>14}{figures:>9}{run.seconds:>9.1f}")
    print(f"Outputs are in {out}", flush=True)
    for run in runs:
        if run.failure:
            print(f"\n{run.name} failed, so it wrote nothing: {run.failure}", file=sys.stderr)


def _parsers() -> tuple[argparse.ArgumentParser, argparse.ArgumentParser]:
    """Return the parser of ``bnp``, and that of ``bnp reproduce``."""
    parser = argparse.ArgumentParser(
        prog="bnp", description="An executable account of Bayesian nonparametrics."
    )
    reproduce = parser.add_subparsers(dest="command", required=True).add_parser(
        "reproduce", help="run notebooks, check their claims and write their figures"
    )
    reproduce.add_argument(
        "notebooks", nargs="*", metavar="NOTEBOOK", help="a number, a name or a file (default: all)"
    )
    reproduce.add_argument(
        "-p",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="set a notebook parameter",
    )
    reproduce.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help=f"default: the checkout; {SCRATCH} with -p, or when installed",
    )
    reproduce.add_argument(
        "--jobs",
        type=int,
        default=min(os.process_cpu_count() or 1, 6),
        help="notebooks at a time (default: %(default)s)",
    )
    return parser, reproduce


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command.

    Parameters
    ----------
    arguments : list of str, optional
        The words after ``bnp``; by default, those of the command line.

    Returns
    -------
    int
        0 if every notebook passed and was published, 1 if not, and 130 if interrupted. A request
        that is refused exits with 2.
    """
    parser, reproduce = _parsers()
    words = list(sys.argv[1:] if arguments is None else arguments)
    # A leading space keeps argparse from taking a value such as -1e-3 for an option.
    values = {i + 2 for i, word in enumerate(words) if word == "-p"}
    options = parser.parse_args(
        [f" {word}" if i in values else word for i, word in enumerate(words)]
    )
    given = {name: value[1:] for name, value in options.p}

    folders = {Path(name).resolve().parent for name in options.notebooks if Path(name).is_file()}
    in_checkout = ROOT != _PACKAGE and not given and folders <= {ROOT / "notebooks"}
    out = options.out or (ROOT if in_checkout else Path(SCRATCH))
    try:
        runs = _plan(options.notebooks, given, out)
    except (ValueError, OSError) as error:
        reproduce.error(str(error))

    failed = False
    with _noting_signals() as signals:
        try:
            _execute(runs, max(options.jobs, 1), signals)
            _write_pages(out)
        except (ValueError, OSError) as error:
            print(f"bnp: {error}", file=sys.stderr)
            failed = True
    if signals:
        print("Interrupted. Unfinished notebooks keep their last outputs.", file=sys.stderr)
        return 130
    _summarize([run for run in runs if run.seconds], out)
    return int(failed or any(run.failure for run in runs))

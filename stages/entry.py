"""What every stage does: open the study, run one step, and show a fault as one message."""

import gc
import os
import sys
from collections.abc import Callable

import psutil

from aldet.records.errors import AldetError
from aldet.runtime.locks import end_with
from aldet.study.folder import Study


def cycle_number(name: str) -> int:
    return int(name.removeprefix("c"))


def run(step: Callable[..., object], parse: Callable[[str], object] = cycle_number) -> None:
    """The steps of a cycle are given its name on the command line: c03."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Importing torch makes a million objects. Sweeping them less often, and not at all on exit,
    # saves a second in every stage.
    gc.set_threshold(100_000)
    if "DVC_STAGE" in os.environ:
        _end_with_dvc()
    try:
        study = Study.open()
        with study.locked():
            step(study, *map(parse, sys.argv[1:]))
    except AldetError as error:
        sys.exit(f"\nError: {error}\n")
    except OSError as error:
        sys.exit(f"\nError: {error}. Put that right, and run the same command to go on.\n")
    except KeyboardInterrupt:
        sys.exit(130)
    gc.freeze()


def _end_with_dvc() -> None:
    """DVC is the first ancestor that is not the stage's own shell, unless it is dead already."""
    parent = next(
        p for p in psutil.Process().parents() if "-m stages." not in " ".join(p.cmdline())
    )
    if (parent.pid == 1 or parent.name() == "systemd") and not parent.name().startswith(
        ("dvc", "python")
    ):
        sys.exit("DVC has ended.")
    end_with(parent)

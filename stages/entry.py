"""What every stage does: open the study, run one step, and show a fault as one message."""

import gc
import sys
from collections.abc import Callable

from aldet.records.errors import AldetError
from aldet.study.folder import Study


def run(step: Callable[..., object]) -> None:
    """The steps of a cycle are given its name on the command line: c03."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Importing torch makes a million objects. Sweeping them less often, and not at all on exit,
    # saves a second in every stage.
    gc.set_threshold(100_000)
    try:
        step(Study.open(), *(int(name.removeprefix("c")) for name in sys.argv[1:]))
    except AldetError as error:
        sys.exit(f"\nError: {error}\n")
    except KeyboardInterrupt:
        sys.exit(130)
    gc.freeze()

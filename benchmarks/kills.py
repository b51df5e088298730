"""Killing `dvc repro` and `aldet select` at random moments must change no result."""

import os
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import typer

from benchmarks.results import record
from benchmarks.studies import ENVIRONMENT, new_study

# Training and scoring last long enough to be killed in the middle, and resumed.
SMALL: dict[str, Any] = {
    "cycles": 2,
    "generate": {"train": 700, "val": 30},
    "split": {"test": 50},
    "train": {"min_steps": 200},
}
BLOWS = {
    "ctrl_c": (os.killpg, signal.SIGINT),
    "kill_all": (os.killpg, signal.SIGKILL),
    "kill_parent": (os.kill, signal.SIGKILL),  # its stage is left running
}


def until_done(folder: Path, command: list[str], longest: float | None, seed: int) -> Counter[str]:
    """Run the same command until it ends by itself. It gets up to `longest` seconds a time."""
    rng, events, log = np.random.default_rng(seed), Counter[str](), folder.with_suffix(".log")
    with log.open("w") as output:
        while True:
            with subprocess.Popen(
                [sys.executable, "-m", *command],
                cwd=folder,
                env=ENVIRONMENT,
                stdout=output,
                stderr=output,
                start_new_session=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            ) as process:
                with suppress(subprocess.TimeoutExpired):
                    if process.wait(longest and rng.uniform(0.3, longest)):
                        _repair(folder, log)
                        events["repairs"] += 1
                        continue
                    break
                send, blow = BLOWS[name := str(rng.choice(list(BLOWS)))]
                send(process.pid, blow)
                events[name] += 1
            if (folder / "round").exists():  # it was killed on its way out
                break
    events["resumed_training"] = log.read_text().count("Resuming after step")
    events["resumed_scoring"] = log.read_text().count("Resuming after") - events["resumed_training"]
    return events


def _repair(folder: Path, log: Path) -> None:
    """The one failure allowed is a cut-off file of DVC's own."""
    if b"Removed" not in subprocess.check_output(
        [sys.executable, "-m", "aldet", "repair"], cwd=folder
    ):
        raise SystemExit(f"It failed:\n{log.read_text()[-2000:]}")


def main(seed: int = 0, longest: float = 9) -> None:
    select = ["aldet", "select", "--labels=aldet-build/generated/labels/det_20/det_val.json"]
    select += ["--pool=aldet-build/generated/images/100k/train", "--params=params.yaml"]
    select += ["--strategy=bald", "--images=20", "--out=round"]
    with tempfile.TemporaryDirectory() as scratch:
        calm, rough = (new_study(Path(scratch, name), SMALL) for name in ("calm", "rough"))
        results: dict[str, Any] = {}
        for name, command, patterns in [
            (
                "dvc_repro",
                ["dvc", "repro"],
                ["aldet-build/selected/*.json", "aldet-build/models/*/model.*"],
            ),
            ("select", select, ["round/selected.csv", "round/model.*"]),
        ]:
            until_done(calm, command, None, seed)
            events = until_done(rough, command, longest, seed)
            files = [file.relative_to(calm) for each in patterns for file in calm.glob(each)]
            same = sum((calm / file).read_bytes() == (rough / file).read_bytes() for file in files)
            results[name] = dict(events) | {"files_compared": len(files), "identical": same}
    record("kills", results)
    if any(each["identical"] < each["files_compared"] for each in results.values()):
        raise SystemExit("A disturbed run gave other results.")


if __name__ == "__main__":
    typer.run(main)

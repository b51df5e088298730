"""Throwaway studies for the benchmarks that go through the command line."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from aldet.commands.experiments import stage_environment
from aldet.commands.init import init
from aldet.runtime.digests import LIBRARY
from aldet.study.preset import preset_text

ENVIRONMENT = stage_environment() | {"PYTHONPATH": str(LIBRARY.parent)}
ENVIRONMENT.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed library has its bytecode


def new_study(folder: Path, *changes: dict[str, Any]) -> Path:
    init(folder)
    (folder / "params.yaml").write_text(preset_text("demo", *changes), "utf-8")
    return folder


def timed(folder: Path, module: str, *arguments: str | Path) -> dict[str, float]:
    """The wall and CPU seconds of `python -m MODULE`, and its largest process's peak memory."""
    command, began = [sys.executable, "-m", module, *arguments], time.perf_counter()
    with subprocess.Popen(command, cwd=folder, env=ENVIRONMENT, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{command} failed.")
    seconds, cpu = round(time.perf_counter() - began, 2), round(usage.ru_utime + usage.ru_stime, 2)
    peak = round(usage.ru_maxrss / 1e6, 2)  # kB on Linux
    print(module, *arguments, f"{seconds} s, {cpu} s of CPU, {peak} GB", flush=True)
    return {"seconds": seconds, "cpu_seconds": cpu, "peak_gb": peak}

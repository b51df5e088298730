"""benchmarks/results.json: one section for each benchmark."""

import json
import platform
import time
from pathlib import Path
from typing import Any

FILE = Path(__file__).with_name("results.json")


def finished() -> float:
    """The clock, once a GPU has done all that it was given."""
    import torch

    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def record(section: str, results: dict[str, Any]) -> None:
    import torch  # late, so that the benchmarks of memory start their commands without it

    device = torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU"
    machine = {
        "device": device,
        "architecture": f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}",
        "threads": torch.get_num_threads(),
        "torch": torch.__version__,
    }
    stored = json.loads(FILE.read_text()) if FILE.is_file() else {}
    stored[section] = results | {"machine": machine}
    FILE.write_text(json.dumps(stored, indent=2) + "\n")
    print(json.dumps(stored[section], indent=2))

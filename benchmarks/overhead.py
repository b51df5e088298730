"""DVC's own time for 30 cycles: the real pipeline, with each command only writing its outputs."""

import tempfile
from pathlib import Path

from ruamel.yaml import YAML

from benchmarks.results import record
from benchmarks.studies import new_study, timed

# Those whose files later stages name.
FOLDERS = {"aldet-build/images": "json", "aldet-build/labels": "npz"}


def stand_in(output: str) -> str:
    files = [output]
    if output in FOLDERS:
        files = [f"{output}/{split}.{FOLDERS[output]}" for split in ("pool", "val", "test")]
    elif not Path(output).suffix:
        files = [f"{output}/file"]
    return "; ".join(f"mkdir -p {Path(file).parent}; echo {file} > {file}" for file in files)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        study, yaml = new_study(Path(scratch), {"cycles": 29}), YAML(typ="safe")
        pipeline = yaml.load(study / "dvc.yaml")
        for name, entry in pipeline["stages"].items():
            stage = entry.get("do", entry)
            listed = [*stage["outs"], *stage.get("metrics", [])]
            outputs = [each if isinstance(each, str) else next(iter(each)) for each in listed]
            if name != "code":
                stage["cmd"] = "; ".join(map(stand_in, outputs))
        yaml.dump(pipeline, study / "dvc.yaml")
        results = {name: timed(study, "dvc", "repro") for name in ("repro", "repro_again")}
        (study / "dvc.lock").unlink()
        results["exp_run"] = timed(study, "dvc", "exp", "run", "--force")
        record("overhead", {name: each["seconds"] for name, each in results.items()})


if __name__ == "__main__":
    main()

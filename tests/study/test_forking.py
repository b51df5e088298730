import subprocess
import sys

import pytest

from tests.making import ROOT

UNGUARDED = """
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from aldet.runtime.forking import forking

print("started", flush=True)
with forking(), ProcessPoolExecutor(1) as pool:
    print(pool.submit(abs, -1).result())
print(multiprocessing.get_start_method(allow_none=True))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe on Linux alone")
def test_a_worker_does_not_run_the_callers_script_again(tmp_path):
    (script := tmp_path / "script.py").write_text(UNGUARDED)
    command = [sys.executable, str(script)]
    output = subprocess.check_output(command, text=True, env={"PYTHONPATH": str(ROOT)})
    assert output.split() == ["started", "1", "None"]

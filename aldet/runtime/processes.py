"""Running one function in several processes under torchrun, with a GPU each if there are any."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import psutil

from aldet.records.errors import AldetError
from aldet.records.files import replacing
from aldet.runtime.digests import LIBRARY
from aldet.runtime.loaded import PLUGINS
from aldet.runtime.locks import end_with


@dataclass(frozen=True)
class World:
    """This process among all that share the work."""

    rank: int = 0
    size: int = 1


def run_together[Result](job: Callable[[World], Result], processes: int) -> Result:
    """The first process's result. It returns here, so that the caller alone writes outputs."""
    if processes == 1:
        return job(World())
    import torch  # slow to import, and a single process may not need it

    if 0 < (gpus := torch.cuda.device_count()) < processes:
        raise AldetError(f"train.processes is {processes}, but there are {gpus} GPUs. Lower it.")
    with tempfile.TemporaryDirectory() as post:
        return _launch(job, processes, Path(post))


def _launch[Result](job: Callable[[World], Result], processes: int, post: Path) -> Result:
    import torch

    torch.save(list(PLUGINS.values()), post / "plugins")
    torch.save(job, post / "job")
    # They meet through files and talk on the loopback device: nothing listens to the network.
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    defaults = {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // processes))}
    defaults |= {"GLOO_SOCKET_IFNAME": loopback, "NCCL_SOCKET_IFNAME": loopback}
    path = os.pathsep.join(filter(None, [str(LIBRARY.parent), os.environ.get("PYTHONPATH")]))
    own = {"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1", "PYTHONPATH": path}
    own |= {"PYTHONSAFEPATH": "1"}  # nothing is imported from the current folder
    torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={processes}"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", "--local-addr=127.0.0.1"]
    torchrun += [f"--rdzv-endpoint={post / 'agents'}", "--rdzv-id=aldet"]
    done = subprocess.run(
        [*torchrun, "-m", "aldet.runtime.worker", post, str(os.getpid())],
        env=defaults | os.environ | own,
    )
    if (post / "error").is_file():
        raise AldetError((post / "error").read_text("utf-8"))
    if done.returncode:
        raise AldetError(f"One of the {processes} processes failed, as shown above.")
    result: Result = torch.load(post / "result", "cpu", weights_only=False)  # written just now
    return result


def run_worker(post: Path, caller: int) -> None:
    """What each of the processes runs."""
    import torch
    from torch import distributed

    end_with(psutil.Process(caller))
    world = World(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
    if gpu := torch.cuda.is_available():
        torch.cuda.set_device(world.rank)
    backend, meeting = "nccl" if gpu else "gloo", f"file://{post / 'workers'}"
    distributed.init_process_group(backend, meeting, timedelta(hours=1), world.size, world.rank)
    try:
        for plugin in torch.load(post / "plugins", weights_only=False):
            plugin.load_again()
        result = torch.load(post / "job", "cpu", weights_only=False)(world)
        if world.rank == 0:
            torch.save(result, post / "result")
    except (AldetError, OSError) as error:
        with replacing(post / "error") as scratch:
            scratch.write_text(str(error), "utf-8")
        os._exit(1)  # torchrun then stops the others, which may be waiting for this one
    distributed.destroy_process_group()

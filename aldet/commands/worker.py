"""A process that runs the steps of one run after another, and so imports torch only once."""

import gc
import os
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

import psutil

from aldet.records.errors import AldetError
from aldet.runtime.locks import end_with


class Worker:
    """It calls the methods of a `Runner`. A failure may leave a GPU unusable, so it ends too."""

    def __init__(self, study: Path, kept: Path, environment: dict[str, str]) -> None:
        self.study, self.kept, self.environment = study, kept, environment
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = False

    def call(
        self, log: Path, method: str, *arguments: object, on_step: Callable[[str], object] = str
    ) -> Any:
        log.write_text("")
        if not self._process:
            self._start(log)
        if self._closed:  # by another thread, perhaps while it started
            self._end()
        try:
            self._pipe.send((log, method, arguments))
            while (message := self._pipe.recv())[0] == "step":
                on_step(message[1])
        except EOFError, OSError:
            message = "error", "Its process was ended, perhaps for lack of memory."
        kind, content = message
        if kind == "error":
            self._end()
            raise AldetError(f"{content}\nThe whole log is {os.path.relpath(log)}.")
        return content

    def stop(self) -> None:
        """For good: every later call fails."""
        self._closed = True
        self._end()

    def _end(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            process.wait()

    def _start(self, log: Path) -> None:
        self._pipe, theirs = Pipe()
        command = [sys.executable, "-u", "-P", "-m", __name__, str(theirs.fileno()), str(self.kept)]
        with theirs, log.open("a") as output:
            self._process = subprocess.Popen(
                [*command, str(os.getpid())],
                cwd=self.study,
                env=self.environment,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno()],
            )


def _serve(pipe: Connection, kept: Path, caller: int) -> None:
    end_with(psutil.Process(caller))
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.set_inheritable(pipe.fileno(), False)  # or a child would hide this process's end
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(100_000)  # importing torch makes a million objects
    from aldet.commands.runner import Runner  # slow to import, and the caller has no use for it

    runner = Runner(Path.cwd(), kept, lambda step: pipe.send(("step", step)))
    while True:
        log, method, arguments = pipe.recv()
        with log.open("a") as output:
            for stream in (sys.stdout, sys.stderr):
                os.dup2(output.fileno(), stream.fileno())
        try:
            pipe.send(("result", getattr(runner, method)(*arguments)))
        except (AldetError, OSError) as error:
            print(f"Error: {error}")
            pipe.send(("error", str(error)))
        except Exception as error:
            traceback.print_exc()
            pipe.send(("error", f"{type(error).__name__}: {error}"))


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])), Path(sys.argv[2]), int(sys.argv[3]))

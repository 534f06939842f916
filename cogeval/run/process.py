"""A worker process, which gets its tasks through its standard input and output.

The pools of multiprocessing and loky need named semaphores, which they report as leaked whenever R exits or
a run is killed. A pipe needs no cleaning up, and its closing tells the worker that its parent has gone.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

import psutil

IDLE_SECONDS = 60
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
# The parent deals with Ctrl-C. A handler, unlike ignoring the signal, is not passed on to Stan.
_START = f"""
import signal, sys
signal.signal({signal.SIGINT.value}, lambda *_: None)
sys.path.insert(0, sys.argv[1])
import cogeval  # the parent's copy, whatever else of that name is on the path
sys.path[:] = sys.argv[2:]
from {__name__} import serve
serve()
"""


class Worker:
    """A fresh Python, which neither forks its parent nor runs the parent's script again."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [_interpreter(), "-P", "-c", _START, *map(str, [Path(__file__).parents[2], *sys.path])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | dict.fromkeys(_THREADS, "1"),
        )

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """The function's value there; ChildProcessError if there is none."""
        requests, answers = cast(tuple[IO[bytes], IO[bytes]], (self._process.stdin, self._process.stdout))
        try:
            pickle.dump(pickle.dumps((function, arguments)), requests)
            requests.flush()
            value, fault = pickle.load(answers)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError) as error:
            raise ChildProcessError("it was killed, perhaps for lack of memory") from error
        if fault:
            raise ChildProcessError(fault)
        return value

    def kill(self) -> None:
        """End the process and all that it started."""
        if self._process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                process = psutil.Process(self._process.pid)
                process.suspend()  # or it might start another chain meanwhile
                _kill_children(process)
            self._process.kill()
        with suppress(OSError), self._process:
            pass


def serve() -> None:
    """The worker's side: answer requests until none has come for a while."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # A model that reads or prints must not get at the pipes.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                inbox.put(pickle.load(requests))
        _exit()

    threading.Thread(target=listen, daemon=True).start()
    with suppress(queue.Empty, BrokenPipeError):
        while request := inbox.get(timeout=IDLE_SECONDS):
            try:
                function, arguments = pickle.loads(request)
                answer = function(*arguments), ""
            except BaseException as error:
                answer = None, f"{type(error).__name__}: {error}"
            sys.stdout.flush()
            pickle.dump(answer, answers)
            answers.flush()
    _exit()


def _exit() -> None:
    _kill_children(psutil.Process())
    os._exit(0)


def _kill_children(process: psutil.Process) -> None:
    for child in process.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()


def _interpreter() -> str:
    """Where Python is embedded, as in R, `sys.executable` may be the host program."""
    if Path(sys.executable or "").name.lower().startswith("python"):
        return sys.executable
    paths = [Path(sys.exec_prefix, name) for name in ("Scripts/python.exe", "python.exe", "bin/python3")]
    return str(next(filter(Path.exists, paths), paths[-1]))

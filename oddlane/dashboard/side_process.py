"""A process for counting and mining. In a thread they would starve the tracker of the interpreter."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from tracking.errors import InputError

Result = TypeVar("Result")
log = logging.getLogger(__name__)


class SideProcess:
    """Starts at the first call, and again at the first call after `close`. It never outlives its parent."""

    def __init__(self, stop: threading.Event) -> None:
        self.cpu_seconds = 0.0
        self._stop = stop
        self._running: tuple[BaseProcess, Connection] | None = None

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Whatever goes wrong over there is raised here as an InputError."""
        _, pipe = self._running = self._running or _start()
        with suppress(EOFError, OSError):
            pipe.send((function, arguments))
            while not self._stop.is_set():
                if pipe.poll(0.1):
                    result, problem, seconds = pipe.recv()
                    self.cpu_seconds += seconds
                    if problem:
                        raise InputError(problem)
                    return result
        self.close()
        raise InputError("mining was cut short, perhaps for lack of memory")

    def close(self) -> None:
        if self._running:
            (process, pipe), self._running = self._running, None
            process.kill()
            process.join()
            pipe.close()


def _start() -> tuple[BaseProcess, Connection]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    with theirs:
        process = context.Process(target=_answer_calls, args=(theirs,), daemon=True)
        process.start()
    return process, ours


def _answer_calls(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(10)
    with suppress(EOFError, OSError):
        while True:
            function, arguments = pipe.recv()
            result, problem, began = None, None, time.thread_time()
            try:
                result = function(*arguments)
            except InputError as error:
                problem = str(error)
            except Exception as error:
                log.exception("mining failed")
                problem = f"mining failed with {error!r}"
            pipe.send((result, problem, time.thread_time() - began))

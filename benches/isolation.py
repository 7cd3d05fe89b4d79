"""Work in a child process, for a time limit and a peak memory of its own."""

import multiprocessing
import os
import resource
import signal
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from multiprocessing.connection import Connection

# Children of a fork server start quickly and do not inherit this process's peak memory.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["numpy", "scipy.stats"])


class NoResultError(Exception):
    """The message says why, briefly enough for a table cell."""


def collect[T](work: Callable[[], Iterable[T]], limit: float) -> list[T]:
    """Whatever the picklable ``work`` yields within ``limit`` seconds: at least one item."""
    receiver, sender = _CONTEXT.Pipe(duplex=False)
    child = _CONTEXT.Process(target=_serve, args=(work, sender))
    child.start()
    sender.close()
    deadline = time.monotonic() + limit
    items, reason = [], f"over {limit:g} s"
    try:
        while receiver.poll(max(deadline - time.monotonic(), 0)):
            item = receiver.recv()
            if isinstance(item, NoResultError):
                raise item
            items.append(item)
    except EOFError:
        reason = "crashed"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.kill()
        child.join()
        receiver.close()
    if not items:
        raise NoResultError(reason)
    return items


def peak_gigabytes() -> float:
    """Of this process, or of a command that it ran."""
    unit = 1 if sys.platform == "darwin" else 1024
    scopes = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    return max(resource.getrusage(scope).ru_maxrss for scope in scopes) * unit / 1e9


def _serve(work: Callable[[], Iterable[object]], sender: Connection) -> None:
    os.setpgid(0, 0)  # so that the time limit also ends an R process started from here
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # peers must not print into the tables
    try:
        for item in work():
            sender.send(item)
    except NoResultError as error:
        sender.send(error)
    except ModuleNotFoundError as error:
        sender.send(NoResultError(f"{error.name} not installed"))
    except Exception as error:
        message = str(error).partition("\n")[0][:60]
        sender.send(NoResultError(f"{type(error).__name__}: {message}"))

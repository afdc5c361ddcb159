"""Have the workers' daemon do its imports while the JVM starts, instead of after it.

Spark starts its daemon only at the first task, which then waits a second or more for imports. So
the driver starts a standby process at once. The process that Spark starts hands that one its
streams and its environment, and only waits. Whenever this fails, it does the work itself.
"""

import atexit
import json
import os
import select
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

_ADDRESS = "BOWSPARK_STANDBY_ADDRESS"
_LISTENER = "BOWSPARK_STANDBY_LISTENER"
_STREAMS = (0, 1, 2)
# By address. Each is kept, since it ends when its input closes, as it does when the driver exits.
_started: dict[str, "subprocess.Popen[bytes]"] = {}


def start_standby(module: str, environment: Mapping[str, str]) -> None:
    """In the driver, start the daemon's module as a standby."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as listener:
        folder = tempfile.mkdtemp(prefix="bowspark-")  # Only this user can enter it.
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        listener.bind(address := str(Path(folder, "standby")))
        listener.listen()
        _started[address] = subprocess.Popen(
            [sys.executable, "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={**environment, _LISTENER: str(listener.fileno())},
            pass_fds=[listener.fileno()],
        )


def standby_conf() -> dict[str, str]:
    """Give the Spark setting by which its daemon finds the newest standby, if there is one."""
    return {f"spark.executorEnv.{_ADDRESS}": address for address in _started}


def is_standby() -> bool:
    """Tell whether the driver started this process, rather than Spark."""
    return _LISTENER in os.environ


def hand_over() -> bool:
    """In Spark's process, let the standby serve until it ends. Give False if there is none."""
    with suppress(KeyError, OSError), socket.socket(socket.AF_UNIX) as standby:
        standby.connect(os.environ[_ADDRESS])
        socket.send_fds(standby, [b"."], _STREAMS)
        process = [dict(os.environ), sys.argv, sys.path, str(Path.cwd())]
        standby.sendall(json.dumps(process).encode() + b"\n")
        if standby.recv(1):
            with suppress(OSError):
                standby.recv(1)  # Nothing more comes, so this returns when the standby has ended.
            return True
    return False


def take_over() -> None:
    """In the standby, wait for Spark's process and take its place. Exit if the driver does."""
    with socket.socket(fileno=int(os.environ[_LISTENER])) as listener:
        if sys.stdin in select.select([listener, sys.stdin], [], [])[0]:
            sys.exit()
        caller, _ = listener.accept()
    _, streams, _, _ = socket.recv_fds(caller, 1, len(_STREAMS))
    with caller.makefile("rb") as lines:
        environment, sys.argv[:], sys.path[:], folder = json.loads(lines.readline())
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    for stream, number in zip(streams, _STREAMS, strict=True):
        os.dup2(stream, number)
        os.close(stream)
    caller.sendall(b".")
    caller.detach()  # It stays open for as long as this process lives.

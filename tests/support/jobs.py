"""Tasks for the schedulers' tests, in a module that any worker can import."""

import os
import signal
import time
from pathlib import Path

from pipeline.errors import KnockonError
from pipeline.schedulers.payload import Payload

remembered = []


def add(*numbers):
    return sum(numbers)


def pid(*_):
    return os.getpid()


def remember(value):
    remembered.append(value)


def recall():
    return list(remembered)


def make(key, size):
    return ("made", Payload(key, b"x" * size))


def size(*nests):
    return sum(len(nest[1].data) for nest in nests)


def held():
    from pipeline.schedulers import worker

    return sorted(worker._payloads)


def refuse():
    raise KnockonError("no good", "Try again.")


def fail(kind):
    raise kind("it failed")


class Stubborn(Exception):
    def __init__(self, message, *, extra):
        super().__init__(message)


def fail_unpicklably():
    raise Stubborn("will not travel", extra=1)


def chatter():
    print("from print", flush=True)
    os.write(1, b"from the descriptor\n")


def die(*_):
    os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))


def die_once(marker, value):
    if not os.path.exists(marker):
        Path(marker).touch()
        die()
    return value


def hang(marker):
    Path(marker).touch()
    time.sleep(600)


def wait_for(marker):
    while not os.path.exists(marker):
        time.sleep(0.01)
    return os.getpid()


def touch(marker):
    Path(marker).touch()
    return os.getpid()


def append(path, text):
    with open(path, "a") as file:
        file.write(text)

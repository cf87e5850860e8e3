"""A local worker's life: read a call, make it, write the answer."""

import gc
import os
import sys
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, NoReturn

from pipeline.schedulers import memory, wire
from pipeline.schedulers.payload import Payload

_COLLECT_EVERY = 500  # tasks
_payloads: dict[str, bytes] = {}


def serve(requests: IO[bytes], replies: IO[bytes]) -> NoReturn:
    """Answer each `(function, args)` with `(result, error)`, until `requests` closes."""
    try:
        _serve(requests, replies)
    except Exception as error:
        _exit_if_short(error)
        raise


def serve_standard_streams() -> NoReturn:
    requests, replies = os.dup(0), os.dup(1)
    mute()
    serve(os.fdopen(requests, "rb"), os.fdopen(replies, "wb"))


def mute() -> None:
    """Point stdin and stdout at the null device, as both belong to the parent."""
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, 0)
    os.dup2(null, 1)
    sys.stdout = os.fdopen(null, "w", encoding="utf-8", errors="replace")


def drop(keys: list[str]) -> None:
    for key in keys:
        del _payloads[key]


def send(stream: IO[bytes], message: bytes) -> None:
    stream.write(len(message).to_bytes(8, "little"))
    stream.write(message)
    stream.flush()


def receive(stream: IO[bytes]) -> bytes:
    header = stream.read(8)
    size = int.from_bytes(header, "little")
    if len(header) < 8 or len(message := stream.read(size)) < size:
        raise EOFError
    return message


def _serve(requests: IO[bytes], replies: IO[bytes]) -> NoReturn:
    inbox: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    gc.disable()  # a collection after each task would visit all that the memo holds
    answered = 0
    while True:
        reply = _answer(inbox.get())
        try:
            send(replies, reply)
        except OSError:
            os._exit(0)
        answered += 1
        if not answered % _COLLECT_EVERY:
            gc.collect()


def _listen(requests: IO[bytes], inbox: SimpleQueue[bytes]) -> NoReturn:
    # A thread of its own sees the parent die even in the middle of a task.
    try:
        while True:
            inbox.put(receive(requests))
    except MemoryError:
        os._exit(memory.WORKER_EXIT)
    finally:
        os._exit(0)


def _exit_if_short(error: Exception) -> None:
    with suppress(MemoryError):
        if not memory.shortage(error):
            return
    os._exit(memory.WORKER_EXIT)


def _answer(request: bytes) -> bytes:
    try:
        function, args = wire.loads(request, _payloads)
        return wire.dumps((function(*args), None), _keep)
    except BaseException as error:
        return wire.dumps((None, wire.portable(error)), _keep)


def _keep(payload: Payload) -> bool:
    _payloads.setdefault(payload.key, payload.data)
    return True

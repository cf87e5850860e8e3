"""What runs on a cluster's worker, and how one that does not match is refused."""

import pickle
import threading
from collections.abc import Sequence
from typing import Any

from pipeline.errors import KnockonError
from pipeline.schedulers import Key, lease, wire
from pipeline.version import identity

# The memo is not made for threads, and under the GIL they would gain nothing.
_one_at_a_time = threading.Lock()


def execute(
    expected: Sequence[str],
    lease_key: bytes,
    message: bytes,
    payloads: dict[str, bytes],
    inputs: Sequence[bytes],
) -> bytes:
    """Run a pickled task on the pickled results of its dependencies."""
    if fault := mismatch(identity(), expected):  # it joined after the others were checked
        from distributed import get_worker

        raise refusal([f"worker {get_worker().name} {fault}"])
    with _one_at_a_time, lease.held(lease_key.decode()):
        try:
            values: dict[Key, Any]
            task, values, keys = wire.loads(message, payloads)
            values.update(zip(keys, map(pickle.loads, inputs), strict=True))
            return pickle.dumps(task(values), protocol=5)
        except Exception as error:
            raise wire.portable(error) from None


def call(message: bytes) -> None:
    pickle.loads(message)()


def mismatch(theirs: Sequence[str], ours: Sequence[str]) -> str:
    """How one `identity` differs from another, or nothing."""
    if theirs[1] != ours[1]:
        return f"runs Python {theirs[1]}, not {ours[1]}"
    if theirs[2] != ours[2]:
        return f"has knockon {theirs[0]} (code {theirs[2][:8]}), not {ours[0]} (code {ours[2][:8]})"
    return ""


def refusal(faults: Sequence[str]) -> KnockonError:
    return KnockonError(
        "; ".join(faults),
        "Install the same knockon and typeshed-client under the same Python version here and on "
        "every worker, then restart the workers.",
    )

"""What a broker and a producer share: a connection, reads with a deadline, and backoff."""

import logging
import queue
import random
import signal
import sys
import threading
import time
from collections.abc import Iterator
from typing import Generic, TypeVar

import grpc

T = TypeVar("T")


def set_up_process() -> None:
    logging.basicConfig(stream=sys.stdout, level=logging.INFO, format="%(message)s")
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends every thread.


def dial(node: str) -> grpc.Channel:
    """Returns a connection of its own, since the last one may be dead without knowing it."""
    return grpc.insecure_channel(node, options=[("grpc.use_local_subchannel_pool", 1)])


class Reader(Generic[T]):
    """Reads a stream in the background, so that a wait can time out and leave it open."""

    def __init__(self, stream: Iterator[T]) -> None:
        self._inbox: queue.SimpleQueue[T | Exception] = queue.SimpleQueue()
        threading.Thread(target=self._pump, args=(stream,), daemon=True).start()

    def read(self, timeout: float) -> T | None:
        """Returns the next message, or None if none came in time."""
        try:
            item = self._inbox.get(timeout=max(timeout, 0))
        except queue.Empty:
            return None
        if isinstance(item, Exception):
            raise item
        return item

    def _pump(self, stream: Iterator[T]) -> None:
        try:
            for message in stream:
                self._inbox.put(message)
            self._inbox.put(ConnectionError("the node closed the stream"))
        except grpc.RpcError as error:
            self._inbox.put(error)


class Backoff:
    """Doubling waits, jittered so that a fleet does not redial in step."""

    FIRST = 0.1
    LONGEST = 3.0  # A restarted node keeps a saved broker for one timeout, so stay below it.
    STABLE = 10.0

    def __init__(self) -> None:
        self._seconds = self.FIRST
        self._attempt_began = time.monotonic()

    def pause(self) -> None:
        if time.monotonic() - self._attempt_began > self.STABLE:
            self._seconds = self.FIRST
        time.sleep(random.uniform(self._seconds / 2, self._seconds))
        self._seconds = min(2 * self._seconds, self.LONGEST)
        self._attempt_began = time.monotonic()

"""A producer that watches a topic's route, and says each second where it would send."""

import itertools
import logging
import sys
import threading
import time
from typing import NoReturn

import grpc

from connection import Backoff, Reader, dial, set_up_process
from routebook.v1.route_service_pb2 import WatchRoutesRequest
from routebook.v1.route_service_pb2_grpc import RouteServiceStub
from routebook.v1.types_pb2 import Route

log = logging.getLogger(__name__)

SILENCE = 35.0  # A quiet node speaks every 15 s, so this is two missed signs of life.


class Producer:
    def __init__(self, topic: str) -> None:
        self.topic = topic
        # Outlives the stream that brought it: brokers still work while the nodes are away.
        self.route = Route()

    def produce(self) -> None:
        """Takes the writable queues in turn."""
        for turn in itertools.count():
            time.sleep(1)
            queues = [
                (group, queue_id)
                for group in self.route.queues
                if group.writable
                for queue_id in range(group.write_queues)
            ]
            if not queues:
                log.info("no writable queue")
                continue
            group, queue_id = queues[turn % len(queues)]
            log.info("send to %s queue %d at %s", group.broker_name, queue_id, group.master_address)

    def follow(self, nodes: list[str]) -> None:
        """Watches one node after another, until the request itself is refused."""
        backoff = Backoff()
        for node in itertools.cycle(nodes):
            try:
                self.watch(node)
            except (TimeoutError, ConnectionError) as error:
                log.info("%s: redialing: %s", node, error)
            except grpc.RpcError as error:
                cause = f"{error.code().name}: {error.details()}"
                if error.code() == grpc.StatusCode.INVALID_ARGUMENT:
                    log.info("%s: stopped: %s", node, cause)
                    return
                log.info("%s: redialing: %s", node, cause)
            backoff.pause()

    def watch(self, node: str) -> NoReturn:
        known = {self.topic: self.route.etag} if self.route.etag else {}
        request = WatchRoutesRequest(topics=[self.topic], known=known)
        with dial(node) as channel:
            responses = Reader(RouteServiceStub(channel).WatchRoutes(request))
            while (response := responses.read(SILENCE)) is not None:
                if response.routes:
                    self.route = response.routes[0]
                elif response.missing:
                    self.route = Route()
                if response.synced:
                    log.info("%s: watching", node)
        raise TimeoutError("the node is silent")


def main() -> NoReturn:
    if len(sys.argv) != 3:
        sys.exit("usage: producer NODE[,NODE...] TOPIC")
    nodes, topic = sys.argv[1:]
    set_up_process()
    producer = Producer(topic)
    threading.Thread(target=producer.produce, daemon=True).start()
    producer.follow(nodes.split(","))
    sys.exit(1)


if __name__ == "__main__":
    main()

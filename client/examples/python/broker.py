"""A broker that stays registered with every node. To leave, it only has to exit."""

import logging
import queue
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import NoReturn

import grpc
from google.rpc.error_details_pb2 import ErrorInfo
from grpc_status import rpc_status

from connection import Backoff, Reader, dial, set_up_process
from routebook.v1.broker_service_pb2 import HeartbeatRequest, Ping, Registration, Standing
from routebook.v1.broker_service_pb2_grpc import BrokerServiceStub
from routebook.v1.types_pb2 import Broker, TopicConfig

log = logging.getLogger(__name__)


class Link:
    """Keeps the broker registered with one node."""

    def __init__(self, node: str, registration: Registration) -> None:
        self.node = node
        self.registration = registration
        # Carries the last stream that registered. Even if its acks are late, it stays open until
        # another has registered: a node that was only frozen would take its end for the broker's.
        self.holder: grpc.Channel | None = None

    def stay_registered(self) -> None:
        """Redials until the node ends the registration for good."""
        backoff = Backoff()
        while True:
            channel = dial(self.node)
            try:
                self.heartbeat(channel)
            except (TimeoutError, ConnectionError) as error:
                log.info("%s: redialing: %s", self.node, error)
            except grpc.RpcError as error:
                cause = f"{error.code().name}: {error.details()}"
                if is_final(error):
                    log.info("%s: stopped: %s", self.node, cause)
                    self.hold(None)
                    return
                log.info("%s: redialing: %s", self.node, cause)
            finally:
                if channel is not self.holder:
                    channel.close()
            backoff.pause()

    def heartbeat(self, channel: grpc.Channel) -> NoReturn:
        """Registers and pings until the stream fails or an ack is late."""
        requests: queue.SimpleQueue[HeartbeatRequest | None] = queue.SimpleQueue()
        call = BrokerServiceStub(channel).Heartbeat(iter(requests.get, None))
        responses = Reader(call)
        requests.put(HeartbeatRequest(registration=self.registration))
        if not call.add_callback(lambda: requests.put(None)):  # Frees the thread that sends.
            requests.put(None)

        timeout = self.registration.timeout.ToTimedelta().total_seconds()
        awaiting_ack, deadline = True, time.monotonic() + timeout
        while True:
            response = responses.read(deadline - time.monotonic())
            if response is None:
                if awaiting_ack:
                    raise TimeoutError("the ack is late")
                requests.put(HeartbeatRequest(ping=Ping()))
                awaiting_ack, deadline = True, time.monotonic() + timeout
            elif response.HasField("standing"):
                log.info("%s: now %s", self.node, describe(response.standing))
            elif response.HasField("ack"):
                if response.ack.HasField("grant"):
                    self.hold(channel)
                    timeout = response.ack.grant.timeout.ToTimedelta().total_seconds()
                    log.info("%s: registered, %s", self.node, describe(response.ack.grant.standing))
                awaiting_ack, deadline = False, time.monotonic() + timeout / 4

    def hold(self, channel: grpc.Channel | None) -> None:
        if self.holder:
            self.holder.close()
        self.holder = channel


def is_final(error: grpc.RpcError) -> bool:
    if error.code() == grpc.StatusCode.ABORTED:
        # Another process took this address, unless it was another stream of this one.
        return reason(error) != "HOLD_DUPLICATED"
    # Evicted, or refused for a registration that would be the same next time.
    return error.code() in (grpc.StatusCode.FAILED_PRECONDITION, grpc.StatusCode.INVALID_ARGUMENT)


def reason(error: grpc.RpcError) -> str:
    info = ErrorInfo()
    if isinstance(error, grpc.Call) and (status := rpc_status.from_call(error)):
        for detail in status.details:
            detail.Unpack(info)
    return info.reason


def describe(standing: Standing) -> str:
    return f"on standby: {standing.standby_reason}" if standing.standby else "in the routes"


def main() -> NoReturn:
    if len(sys.argv) != 5:
        sys.exit("usage: broker NODE[,NODE...] NAME ADDRESS TOPIC")
    nodes, name, address, topic = sys.argv[1:]
    set_up_process()
    registration = Registration(
        broker=Broker(cluster="examples", broker_name=name, broker_id=0, address=address),
        topics=[TopicConfig(name=topic, read_queues=4, write_queues=4)],
    )
    registration.timeout.FromTimedelta(timedelta(seconds=5))
    # The same on every stream, so that all nodes settle a conflict alike.
    registration.claimed_at.GetCurrentTime()

    links = [Link(node, registration) for node in nodes.split(",")]
    with ThreadPoolExecutor(len(links)) as threads:
        list(threads.map(Link.stay_registered, links))
    sys.exit(1)


if __name__ == "__main__":
    main()

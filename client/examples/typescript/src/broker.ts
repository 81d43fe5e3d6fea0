// A broker that stays registered with every node. To leave, it only has to exit.
import { type ServiceError, status } from "@grpc/grpc-js";

import { type Ending, cause, dialBrokerService, reason } from "./api";
import { Backoff } from "./backoff";
import type { HeartbeatRequest } from "./gen/routebook/v1/HeartbeatRequest";
import type { HeartbeatResponse__Output } from "./gen/routebook/v1/HeartbeatResponse";
import type { Registration } from "./gen/routebook/v1/Registration";
import type { Standing__Output } from "./gen/routebook/v1/Standing";

const TIMEOUT_SECONDS = 5;

/** Keeps the broker registered with one node. */
class Link {
  // Closes the last stream that registered. Even if its acks are late, it stays open until
  // another has registered: a node that was only frozen would take its end for the broker's.
  private closeHolder?: () => void;

  constructor(
    private readonly node: string,
    private readonly registration: Registration,
  ) {}

  /** Redials until the node ends the registration for good. */
  async stayRegistered(): Promise<void> {
    const backoff = new Backoff();
    for (;;) {
      const ending = await this.heartbeat();
      if (typeof ending !== "string" && isFinal(ending)) {
        this.log(`stopped: ${cause(ending)}`);
        this.closeHolder?.();
        return;
      }
      this.log(`redialing: ${cause(ending)}`);
      await backoff.pause();
    }
  }

  /** Registers and pings until the stream fails or an ack is late. */
  private heartbeat(): Promise<Ending> {
    const client = dialBrokerService(this.node);
    const call = client.heartbeat();
    const close = () => {
      call.cancel();
      client.close();
    };
    let timeoutMs = TIMEOUT_SECONDS * 1000;
    let timer: NodeJS.Timeout | undefined;

    return new Promise((resolve) => {
      const end = (ending: Ending) => {
        clearTimeout(timer);
        call.off("data", receive);
        if (this.closeHolder !== close) close();
        resolve(ending);
      };
      const send = (request: HeartbeatRequest) => {
        call.write(request);
        timer = setTimeout(end, timeoutMs, "the ack is late");
      };
      const receive = ({ ack, standing }: HeartbeatResponse__Output) => {
        if (standing) this.log(`now ${describe(standing)}`);
        if (!ack) return;
        if (ack.grant) {
          this.closeHolder?.();
          this.closeHolder = close;
          const { timeout } = ack.grant;
          if (timeout) timeoutMs = timeout.seconds * 1000 + timeout.nanos / 1e6;
          this.log(`registered, ${describe(ack.grant.standing)}`);
        }
        clearTimeout(timer);
        timer = setTimeout(send, timeoutMs / 4, { ping: {} });
      };
      call.on("data", receive);
      call.on("error", end);
      call.on("end", () => {
        end("the node closed the stream");
      });
      send({ registration: this.registration });
    });
  }

  private log(message: string): void {
    console.log(`${this.node}: ${message}`);
  }
}

function isFinal(error: ServiceError): boolean {
  // Another process took this address, unless it was another stream of this one.
  if (error.code === status.ABORTED) return reason(error) !== "HOLD_DUPLICATED";
  // Evicted, or refused for a registration that would be the same next time.
  return error.code === status.FAILED_PRECONDITION || error.code === status.INVALID_ARGUMENT;
}

function describe(standing: Standing__Output | null): string {
  return standing?.standby ? `on standby: ${standing.standbyReason}` : "in the routes";
}

const [nodes, brokerName, address, topic] = process.argv.slice(2);
if (!nodes || !brokerName || !address || !topic) {
  console.error("usage: broker NODE[,NODE...] NAME ADDRESS TOPIC");
  process.exit(2);
}
const now = Date.now();
const registration: Registration = {
  broker: { cluster: "examples", brokerName, brokerId: 0, address },
  topics: [{ name: topic, readQueues: 4, writeQueues: 4 }],
  timeout: { seconds: TIMEOUT_SECONDS },
  // The same on every stream, so that all nodes settle a conflict alike.
  claimedAt: { seconds: Math.floor(now / 1000), nanos: (now % 1000) * 1e6 },
};
void Promise.all(nodes.split(",").map((node) => new Link(node, registration).stayRegistered())).then(() => {
  process.exitCode = 1;
});

// A producer that watches a topic's route, and says each second where it would send.
import { status } from "@grpc/grpc-js";

import { type Ending, cause, dialRouteService } from "./api";
import { Backoff } from "./backoff";
import type { Route__Output } from "./gen/routebook/v1/Route";
import type { WatchRoutesResponse__Output } from "./gen/routebook/v1/WatchRoutesResponse";

// A quiet node speaks every 15 s, so this is two missed signs of life.
const SILENCE_MS = 35_000;

class Producer {
  // Outlives the stream that brought it: brokers still work while the nodes are away.
  private route?: Route__Output;
  private turn = 0;

  constructor(private readonly topic: string) {}

  /** Takes the writable queues in turn. */
  send(): void {
    const queues = (this.route?.queues ?? [])
      .filter((group) => group.writable)
      .flatMap((group) => Array.from({ length: group.writeQueues }, (_, id) => ({ ...group, id })));
    const queue = queues[this.turn++ % queues.length];
    if (queue) console.log("send to %s queue %d at %s", queue.brokerName, queue.id, queue.masterAddress);
    else console.log("no writable queue");
  }

  /** Watches one node after another, until the request itself is refused. */
  async follow(nodes: string[]): Promise<void> {
    const backoff = new Backoff();
    for (;;) {
      for (const node of nodes) {
        const ending = await this.watch(node);
        if (typeof ending !== "string" && ending.code === status.INVALID_ARGUMENT) {
          console.log(`${node}: stopped: ${cause(ending)}`);
          return;
        }
        console.log(`${node}: redialing: ${cause(ending)}`);
        await backoff.pause();
      }
    }
  }

  private async watch(node: string): Promise<Ending> {
    const client = dialRouteService(node);
    const known = this.route ? { [this.topic]: this.route.etag } : {};
    const call = client.watchRoutes({ topics: [this.topic], known });
    let silence: NodeJS.Timeout | undefined;
    const ending = await new Promise<Ending>((end) => {
      silence = setTimeout(end, SILENCE_MS, "the node is silent");
      call.on("data", ({ routes, missing, synced }: WatchRoutesResponse__Output) => {
        silence?.refresh();
        if (routes.length > 0 || missing.length > 0) this.route = routes[0];
        if (synced) console.log(`${node}: watching`);
      });
      call.on("error", end);
      call.on("end", () => {
        end("the node closed the stream");
      });
    });
    clearTimeout(silence);
    call.cancel();
    client.close();
    return ending;
  }
}

const [nodes, topic] = process.argv.slice(2);
if (!nodes || !topic) {
  console.error("usage: producer NODE[,NODE...] TOPIC");
  process.exit(2);
}
const producer = new Producer(topic);
const sending = setInterval(() => {
  producer.send();
}, 1000);
void producer.follow(nodes.split(",")).then(() => {
  clearInterval(sending);
  process.exitCode = 1;
});

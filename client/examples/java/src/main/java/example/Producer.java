package example;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.github.routebook.v1.QueueData;
import io.github.routebook.v1.Route;
import io.github.routebook.v1.RouteServiceGrpc;
import io.github.routebook.v1.WatchRoutesRequest;
import io.github.routebook.v1.WatchRoutesResponse;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.Status;
import io.grpc.StatusException;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeoutException;
import java.util.stream.IntStream;

/** A producer that watches a topic's route, and says each second where it would send. */
public final class Producer {
  // A quiet node speaks every 15 s, so this is two missed signs of life.
  private static final long SILENCE_SECONDS = 35;

  private record Queue(QueueData group, int id) {}

  private final String topic;
  // Outlives the stream that brought it: brokers still work while the nodes are away.
  private volatile Route route = Route.getDefaultInstance();
  private int turn;

  private Producer(String topic) {
    this.topic = topic;
  }

  public static void main(String[] args) throws InterruptedException {
    if (args.length != 2) {
      System.err.println("usage: producer NODE[,NODE...] TOPIC");
      System.exit(2);
    }
    Producer producer = new Producer(args[1]);
    Executors.newSingleThreadScheduledExecutor()
        .scheduleWithFixedDelay(producer::send, 1, 1, SECONDS);
    producer.follow(args[0].split(","));
    System.exit(1);
  }

  /** Takes the writable queues in turn. */
  private void send() {
    List<Queue> queues =
        route.getQueuesList().stream()
            .filter(QueueData::getWritable)
            .flatMap(g -> IntStream.range(0, g.getWriteQueues()).mapToObj(id -> new Queue(g, id)))
            .toList();
    if (queues.isEmpty()) {
      System.out.println("no writable queue");
      return;
    }
    Queue queue = queues.get(Math.floorMod(turn++, queues.size()));
    System.out.println(
        "send to %s queue %d at %s"
            .formatted(queue.group.getBrokerName(), queue.id, queue.group.getMasterAddress()));
  }

  /** Watches one node after another, until the request itself is refused. */
  private void follow(String[] nodes) throws InterruptedException {
    Backoff backoff = new Backoff();
    for (int i = 0; ; i = (i + 1) % nodes.length) {
      try {
        watch(nodes[i]);
      } catch (TimeoutException silent) {
        System.out.println(nodes[i] + ": redialing: the node is silent");
      } catch (StatusException error) {
        Status status = error.getStatus();
        String cause = status.getCode() + ": " + status.getDescription();
        if (status.getCode() == Status.Code.INVALID_ARGUMENT) {
          System.out.println(nodes[i] + ": stopped: " + cause);
          return;
        }
        System.out.println(nodes[i] + ": redialing: " + cause);
      }
      backoff.pause();
    }
  }

  private void watch(String node) throws InterruptedException, StatusException, TimeoutException {
    var request = WatchRoutesRequest.newBuilder().addTopics(topic);
    if (!route.getEtag().isEmpty()) {
      request.putKnown(topic, route.getEtag());
    }
    ManagedChannel channel =
        Grpc.newChannelBuilder(node, InsecureChannelCredentials.create()).build();
    try {
      var call = RouteServiceGrpc.newBlockingV2Stub(channel).watchRoutes(request.build());
      WatchRoutesResponse response;
      while ((response = call.read(SILENCE_SECONDS, SECONDS)) != null) {
        if (response.getRoutesCount() > 0) {
          route = response.getRoutes(0);
        } else if (response.getMissingCount() > 0) {
          route = Route.getDefaultInstance();
        }
        if (response.getSynced()) {
          System.out.println(node + ": watching");
        }
      }
    } finally {
      channel.shutdownNow();
    }
  }
}

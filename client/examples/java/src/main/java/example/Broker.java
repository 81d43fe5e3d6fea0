package example;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import com.google.protobuf.Any;
import com.google.protobuf.Duration;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.Timestamp;
import com.google.rpc.ErrorInfo;
import io.github.routebook.v1.BrokerServiceGrpc;
import io.github.routebook.v1.HeartbeatRequest;
import io.github.routebook.v1.HeartbeatResponse;
import io.github.routebook.v1.Ping;
import io.github.routebook.v1.Registration;
import io.github.routebook.v1.Standing;
import io.github.routebook.v1.TopicConfig;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.Status;
import io.grpc.StatusException;
import io.grpc.protobuf.StatusProto;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;

/** A broker that stays registered with every node. To leave, it only has to exit. */
public final class Broker {
  private static final HeartbeatRequest PING =
      HeartbeatRequest.newBuilder().setPing(Ping.getDefaultInstance()).build();

  private final String node;
  private final Registration registration;
  // Carries the last stream that registered. Even if its acks are late, it stays open until
  // another has registered: a node that was only frozen would take its end for the broker's.
  private ManagedChannel holder;

  private Broker(String node, Registration registration) {
    this.node = node;
    this.registration = registration;
  }

  public static void main(String[] args) throws ExecutionException, InterruptedException {
    if (args.length != 4) {
      System.err.println("usage: broker NODE[,NODE...] NAME ADDRESS TOPIC");
      System.exit(2);
    }
    Instant now = Instant.now();
    Registration registration =
        Registration.newBuilder()
            .setBroker(
                io.github.routebook.v1.Broker.newBuilder()
                    .setCluster("examples")
                    .setBrokerName(args[1])
                    .setBrokerId(0)
                    .setAddress(args[2]))
            .addTopics(TopicConfig.newBuilder().setName(args[3]).setReadQueues(4).setWriteQueues(4))
            .setTimeout(Duration.newBuilder().setSeconds(5))
            // The same on every stream, so that all nodes settle a conflict alike.
            .setClaimedAt(
                Timestamp.newBuilder().setSeconds(now.getEpochSecond()).setNanos(now.getNano()))
            .build();

    List<Callable<Void>> links = new ArrayList<>();
    for (String node : args[0].split(",")) {
      links.add(new Broker(node, registration)::stayRegistered);
    }
    ExecutorService threads = Executors.newCachedThreadPool();
    List<Future<Void>> ended = threads.invokeAll(links);
    threads.shutdown();
    for (Future<Void> link : ended) {
      link.get();
    }
    System.exit(1);
  }

  /** Redials until the node ends the registration for good. */
  private Void stayRegistered() throws InterruptedException, InvalidProtocolBufferException {
    for (Backoff backoff = new Backoff(); ; backoff.pause()) {
      // A connection of its own, since the last one may be dead without knowing it.
      ManagedChannel channel =
          Grpc.newChannelBuilder(node, InsecureChannelCredentials.create()).build();
      try {
        heartbeat(channel);
      } catch (TimeoutException late) {
        log("redialing: the ack is late");
      } catch (StatusException error) {
        Status status = error.getStatus();
        String cause = status.getCode() + ": " + status.getDescription();
        if (isFinal(error)) {
          log("stopped: " + cause);
          channel.shutdownNow();
          hold(null);
          return null;
        }
        log("redialing: " + cause);
      }
      if (channel != holder) {
        channel.shutdownNow();
      }
    }
  }

  /** Registers and pings until the stream fails or an ack is late. */
  private void heartbeat(ManagedChannel channel)
      throws InterruptedException, StatusException, TimeoutException {
    var call = BrokerServiceGrpc.newBlockingV2Stub(channel).heartbeat();
    long timeout = nanos(registration.getTimeout());
    call.write(
        HeartbeatRequest.newBuilder().setRegistration(registration).build(), timeout, NANOSECONDS);
    boolean awaitingAck = true;
    long deadline = System.nanoTime() + timeout;
    while (true) {
      HeartbeatResponse response;
      try {
        response = call.read(Math.max(0, deadline - System.nanoTime()), NANOSECONDS);
      } catch (TimeoutException quiet) {
        if (awaitingAck) {
          throw quiet;
        }
        call.write(PING, timeout, NANOSECONDS);
        awaitingAck = true;
        deadline = System.nanoTime() + timeout;
        continue;
      }
      if (response == null) {
        throw Status.UNAVAILABLE.withDescription("the node closed the stream").asException();
      }
      if (response.hasStanding()) {
        log("now " + describe(response.getStanding()));
      }
      if (response.getAck().hasGrant()) {
        hold(channel);
        timeout = nanos(response.getAck().getGrant().getTimeout());
        log("registered, " + describe(response.getAck().getGrant().getStanding()));
      }
      if (response.hasAck()) {
        awaitingAck = false;
        deadline = System.nanoTime() + timeout / 4;
      }
    }
  }

  private void hold(ManagedChannel channel) {
    if (holder != null) {
      holder.shutdownNow();
    }
    holder = channel;
  }

  private static boolean isFinal(StatusException error) throws InvalidProtocolBufferException {
    return switch (error.getStatus().getCode()) {
      // Another process took this address, unless it was another stream of this one.
      case ABORTED -> !reason(error).equals("HOLD_DUPLICATED");
      // Evicted, or refused for a registration that would be the same next time.
      case FAILED_PRECONDITION, INVALID_ARGUMENT -> true;
      default -> false;
    };
  }

  private static String reason(StatusException error) throws InvalidProtocolBufferException {
    for (Any detail : StatusProto.fromThrowable(error).getDetailsList()) {
      if (detail.is(ErrorInfo.class)) {
        return detail.unpack(ErrorInfo.class).getReason();
      }
    }
    return "";
  }

  private static String describe(Standing standing) {
    return standing.getStandby() ? "on standby: " + standing.getStandbyReason() : "in the routes";
  }

  private static long nanos(Duration duration) {
    return duration.getSeconds() * 1_000_000_000 + duration.getNanos();
  }

  private void log(String message) {
    System.out.println(node + ": " + message);
  }
}

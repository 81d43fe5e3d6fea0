package example;

import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;

/** Doubling waits, jittered so that a fleet does not redial in step. */
final class Backoff {
  private static final long FIRST_MILLIS = 100;
  // A restarted node keeps a saved broker for one timeout, so this stays below it.
  private static final long LONGEST_MILLIS = 3_000;
  private static final long STABLE_NANOS = TimeUnit.SECONDS.toNanos(10);

  private long millis = FIRST_MILLIS;
  private long attemptBegan = System.nanoTime();

  void pause() throws InterruptedException {
    if (System.nanoTime() - attemptBegan > STABLE_NANOS) {
      millis = FIRST_MILLIS;
    }
    Thread.sleep(ThreadLocalRandom.current().nextLong(millis / 2, millis));
    millis = Math.min(2 * millis, LONGEST_MILLIS);
    attemptBegan = System.nanoTime();
  }
}

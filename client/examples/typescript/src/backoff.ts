import { setTimeout as sleep } from "node:timers/promises";

const FIRST_MS = 100;
// A restarted node keeps a saved broker for one timeout, so this stays below it.
const LONGEST_MS = 3_000;
const STABLE_MS = 10_000;

/** Doubling waits, jittered so that a fleet does not redial in step. */
export class Backoff {
  private ms = FIRST_MS;
  private attemptBegan = performance.now();

  async pause(): Promise<void> {
    if (performance.now() - this.attemptBegan > STABLE_MS) this.ms = FIRST_MS;
    await sleep((this.ms * (1 + Math.random())) / 2);
    this.ms = Math.min(2 * this.ms, LONGEST_MS);
    this.attemptBegan = performance.now();
  }
}

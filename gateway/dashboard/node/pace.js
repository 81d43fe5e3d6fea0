// Bounds how often the dashboard asks the node, however fast things happen there.

/** @type {(ms: number) => Promise<void>} */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Returns a function that asks for a run of job. Requests made meanwhile share one later run,
 * after a rest that is longer if the job was slow.
 * @param {() => Promise<void>} job
 * @param {{minRestMs: number, maxRestMs: number}} bounds
 */
export function paced(job, { minRestMs, maxRestMs }) {
  let wanted = false;
  let running = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted) {
      wanted = false;
      const start = performance.now();
      await job().catch(reportError);
      await sleep(Math.min(Math.max(minRestMs, 3 * (performance.now() - start)), maxRestMs));
    }
    running = false;
  };
}

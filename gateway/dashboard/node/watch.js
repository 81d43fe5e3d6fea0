// Holds the events watch open, so that a change shows at once. EventSource could send no token.

import { send } from "./api.js";
import { checkStatus, connection, onStatus, reportChange } from "./connection.js";
import { sleep } from "./pace.js";
import { onToken } from "./token.js";

/** The node sends a sign of life every 15 s. */
const silenceLimitMs = 35_000;
const retryMs = 2000;

/** @type {AbortController | undefined} */
let open;

export function watchEvents() {
  onStatus(reconcile);
  onToken(() => open?.abort());
  document.addEventListener("visibilitychange", checkStatus);
}

/** A hidden tab gives up its watch, since a browser allows only six connections to a host. */
async function reconcile() {
  const wanted = !document.hidden && (connection.state === "ready" || connection.state === "warming");
  if (!wanted) open?.abort();
  if (!wanted || open) return;
  open = new AbortController();
  await readEvents(open.signal).catch(() => undefined); // The status will say what is wrong.
  connection.polling = !open.signal.aborted;
  checkStatus();
  await sleep(retryMs);
  open = undefined;
  checkStatus();
}

/** @param {AbortSignal} signal */
async function readEvents(signal) {
  const silence = new AbortController();
  let timer = setTimeout(() => silence.abort(), silenceLimitMs);
  const { body } = await send("v1/events:watch", { signal: AbortSignal.any([signal, silence.signal]) });
  if (!body) return;
  connection.polling = false;
  // Something may have changed before the watch began.
  checkStatus();
  for await (const line of linesOf(body)) {
    clearTimeout(timer);
    timer = setTimeout(() => silence.abort(), silenceLimitMs);
    /** @type {{result?: {events: Api.Event[], gap: boolean}}} */
    const { result } = JSON.parse(line);
    if (result?.gap || result?.events.length) reportChange();
  }
}

/** @param {NonNullable<Response["body"]>} body */
async function* linesOf(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop() ?? "";
    yield* lines;
  }
}

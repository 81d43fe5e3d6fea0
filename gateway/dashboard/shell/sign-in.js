// Takes a token, and keeps it only once the node has accepted it.

import { asApiError, call } from "../node/api.js";
import { onToken, setToken, token } from "../node/token.js";
import { openDialog } from "../ui/dialog.js";
import { byId, h } from "../ui/dom.js";
import { sentenceCase } from "../ui/format.js";
import { patch } from "../ui/patch.js";
import { notice } from "../ui/widgets.js";

/** @import { ApiError } from "../node/api.js" */

export function bindAccountButton() {
  const button = byId("account");
  const label = () => (button.textContent = token() ? "Sign out" : "Sign in");
  button.onclick = () => (token() ? setToken("") : openSignIn());
  onToken(label);
  label();
}

export function openSignIn() {
  const input = h("input", { id: "token", type: "password", autocomplete: "off", required: true, autofocus: true });
  const problem = h("div", { role: "alert" });
  const dialog = openDialog({
    title: "Sign in",
    body: [
      h("p", {}, "Paste a token from the node's access file. It is kept in this tab until you sign out or close it."),
      !isSecureContext && notice("bad", "This connection has no TLS.", "Others on the network can read the token."),
      h("div", { class: "field" }, h("label", { for: input.id }, "Token"), input),
      problem,
    ],
    confirm: h("button", { class: "primary" }, "Sign in"),
    async onConfirm() {
      const bearer = input.value.trim();
      const objection = await objectTo(bearer);
      if (!dialog.open) return;
      if (objection) {
        patch(problem, notice("bad", objection));
        input.focus();
        input.select();
        return;
      }
      setToken(bearer);
      dialog.close();
    },
  });
}

/** @param {string} bearer */
async function objectTo(bearer) {
  if (!/^[!-~]+$/.test(bearer)) return "A token is ASCII, with no spaces.";
  try {
    await call("v1/status", { bearer });
    return "";
  } catch (thrown) {
    const error = asApiError(thrown);
    return error.status === 401 ? `The node refused this token (${error.message}).` : sentenceCase(error.message);
  }
}

/**
 * Stands in for a page that the node will not let this caller read.
 * @param {ApiError} error
 */
export function signInPrompt(error) {
  const unknownCaller = token() ? "The node no longer accepts your token" : "This node needs a token";
  return h(
    "section",
    { class: "panel prompt" },
    h("h2", {}, error.status === 401 ? unknownCaller : "The node refuses this page"),
    h("p", { class: "muted" }, `${sentenceCase(error.message)}.`),
    h("button", { class: "primary", type: "button", onclick: openSignIn }, "Sign in with a token"),
  );
}

import { call } from "../api.js";
import { field, guarded } from "../kit/controls.js";
import { fill, h } from "../kit/dom.js";
import { brand } from "../kit/icons.js";
import { snippet } from "../kit/widgets.js";
import { farewell, keepKey } from "../session.js";

export function signInPage(start) {
  const fault = h("p.fault", { role: "alert" }, farewell());
  const hint = "It is kept in this tab only, until you close it.";
  const given = field("API key", "key", { type: "password", required: true, autofocus: true, hint });

  async function signIn() {
    const key = given.control.value.trim();
    const isKnown = /^[!-~]+$/.test(key) && (await call("GET", "/api/auth/status", { key })).authenticated;
    if (!isKnown) throw new Error("That key is unknown, or has been revoked.");
    keepKey(key);
    await start();
  }

  return h(
    "main.alone",
    h(
      "form.card.stack",
      { onsubmit: guarded(signIn, (message) => fill(fault, message)) },
      brand(),
      h("div", h("h1", "Sign in"), h("p.muted", "See what your agents remember.")),
      given,
      fault,
      h("button.button.primary", "Sign in"),
      h("p.muted", "No key yet? On the server's machine, run:"),
      snippet("retentive server token"),
    ),
  );
}

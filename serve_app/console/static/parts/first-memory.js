import { addButton } from "../kit/controls.js";
import { h } from "../kit/dom.js";
import { empty, snippet } from "../kit/widgets.js";
import { can, place, session } from "../session.js";
import { addMemory } from "./memory-actions.js";

const shellQuoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** What an empty project shows: how to store something in it. */
export function firstMemory(done) {
  const ids = Object.entries(place()).filter(([, id]) => !["default_org", "default_project"].includes(id));
  const body = {
    user_id: session.account.user_id ?? "ana",
    text: "I am allergic to peanuts",
    ...Object.fromEntries(ids),
  };
  const command = [
    `curl ${location.origin}/v1/blink/ingest`,
    '-H "Authorization: Bearer $KEY"',
    `-d ${shellQuoted(JSON.stringify(body))}`,
  ];
  return empty(
    "memories",
    "Nothing is remembered here yet",
    can.write() ? "Store some text about a user, and the next search finds it." : "This key only reads.",
    can.write() && addButton("Add the first memory", () => addMemory({}, done)),
    h("p.muted", can.write() ? "Or from your own code:" : "With a key that may write, this stores a first memory:"),
    snippet(command.join(" \\\n  ")),
  );
}

// The dialogs that make and change a block, and its socket.

import { path, post, put, queryOf, remove } from "../api.js";
import { checkbox, field } from "../kit/controls.js";
import { askFirst, formDialog } from "../kit/dialogs.js";
import { h } from "../kit/dom.js";
import { words } from "../kit/format.js";
import { badge } from "../kit/widgets.js";
import { session, place } from "../session.js";
import { modelField, modelIn } from "./model-field.js";

const TONES = { ACTIVE: "good", BUSY: "accent", ERROR: "bad" };
const RECONNECT_MS = { first: 500, most: 15000 };

export const blockRoute = (name) => path`/api/blocks/${name}`;
export const statusOf = ({ status }) => badge(words(status), TONES[status]);
export const modelOf = ({ provider, model }) => (model ? `${provider}/${model}` : "");

const purposeFields = ({ description, goals, adapter }) => [
  modelField(adapter && modelOf(adapter)),
  field("Description", "description", { value: description, placeholder: "Plans our trips" }),
  field("Goals", "goals", {
    value: goals?.join("\n"),
    rows: 3,
    hint: "One on each line. With the description, they steer the model.",
  }),
];

function purposeIn({ description, goals, model }, adapter = {}) {
  const chosen = modelIn(model);
  // Another provider has no use for this one's address.
  const kept = chosen.provider === adapter.provider ? adapter : { ...adapter, baseURL: undefined };
  return { description, goals: goals.split("\n").filter((goal) => goal.trim()), adapter: { ...kept, ...chosen } };
}

export function createBlock(done) {
  const run = ({ name, ...values }) => post("/api/blocks", { name, ...place(), ...purposeIn(values) });
  const rules = {
    required: true,
    pattern: "[a-z0-9][a-z0-9\\-]{0,31}",
    hint: "Up to 32 small letters, digits and hyphens.",
  };
  formDialog({
    title: "New block",
    content: [field("Name", "name", rules), purposeFields({})],
    action: "Create",
    run,
    done,
  });
}

export function configureBlock(config, done) {
  const { maxContextTokens, thresholdPercent } = config.memory;
  formDialog({
    title: `Configure ${config.name}`,
    content: [
      purposeFields(config),
      h(
        ".columns",
        field("Context, in tokens", "context", { type: "number", min: 1, required: true, value: maxContextTokens }),
        field("Summarise at, in %", "threshold", {
          type: "number",
          min: 50,
          max: 95,
          required: true,
          value: thresholdPercent,
        }),
      ),
    ],
    action: "Save",
    run: (values) =>
      put(`${blockRoute(config.name)}/config`, {
        ...purposeIn(values, config.adapter),
        memory: { maxContextTokens: Number(values.context), thresholdPercent: Number(values.threshold) },
      }),
    done,
  });
}

export const resetBlock = (name, done) =>
  askFirst({
    title: `Reset ${name}?`,
    text: "Its memories, its summary and its chat are erased for good. Its settings stay, and so do the words in its logs.",
    extra: checkbox("Also erase its logs and persona", "hard"),
    action: "Reset",
    run: ({ hard }) => post(`${blockRoute(name)}/reset`, null, { hard }),
    done,
  });

export const archiveBlock = (name, done) =>
  askFirst({
    title: `Archive ${name}?`,
    text: "It stops, and its name is freed. You can restore it later.",
    action: "Archive",
    run: () => remove(blockRoute(name)),
    done,
  });

/** Until `signal` aborts. A subscription is answered by a refresh, so a socket that has come back misses nothing. */
export function watchBlock(block, signal, listener, pauseMs = RECONNECT_MS.first) {
  if (signal.aborted) return;
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/api/ws?${queryOf({ token: session.key })}`);
  // Closing a socket that is still connecting would be reported as a failure.
  const close = () => socket.readyState === WebSocket.OPEN && socket.close();
  signal.addEventListener("abort", close);
  socket.onopen = () => {
    if (signal.aborted) return close();
    pauseMs = RECONNECT_MS.first;
    socket.send(JSON.stringify({ type: "subscribe", block }));
    listener.connected(true);
  };
  socket.onmessage = ({ data }) => {
    const { type, chunk } = JSON.parse(data);
    if (type === "refresh") listener.refresh();
    if (type === "stream") listener.stream(chunk);
  };
  socket.onclose = () => {
    signal.removeEventListener("abort", close);
    if (signal.aborted) return;
    listener.connected(false);
    setTimeout(() => watchBlock(block, signal, listener, Math.min(2 * pauseMs, RECONNECT_MS.most)), pauseMs);
  };
}

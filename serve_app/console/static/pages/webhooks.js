import { get, path, post, put, remove } from "../api.js";
import { addButton, button, checkbox, field, iconButton } from "../kit/controls.js";
import { askFirst, formDialog, openDialog, showSecret } from "../kit/dialogs.js";
import { h } from "../kit/dom.js";
import { ago, duration, number, words } from "../kit/format.js";
import { every, region } from "../kit/region.js";
import { badge, empty, heading, table } from "../kit/widgets.js";
import { place } from "../session.js";

const REFRESH_MS = 2000;
const EVENTS = ["memory_add", "memory_update", "memory_delete", "memory_categorize"];
const TONES = { DELIVERED: "good", RETRYING: "warn", FAILED: "bad" };
const listRoute = () => path`/api/v1/webhooks/projects/${place().project_id}/webhooks`;
const routeOf = (hook) => path`/api/v1/webhooks/webhooks/${hook.id}`;

function editWebhook(hook, reload) {
  const subscribed = hook?.event_types ?? EVENTS.slice(0, 3);
  const events = [...new Set([...EVENTS, ...subscribed])];
  function save({ name, url, ...ticked }) {
    const body = { name, url, event_types: events.filter((event) => ticked[event]) };
    if (!body.event_types.length) throw new Error("Choose at least one event.");
    return hook ? put(routeOf(hook), body) : post(listRoute(), body, { org_id: place().org_id });
  }
  formDialog({
    title: hook ? "Edit the webhook" : "New webhook",
    content: [
      field("Name", "name", { value: hook?.name, required: true, maxlength: 256 }),
      field("URL", "url", { value: hook?.url, type: "url", required: true, placeholder: "https://example.com/hook" }),
      h(
        "fieldset",
        h("legend", "Events"),
        events.map((event) => checkbox(event, event, subscribed.includes(event))),
      ),
    ],
    action: "Save",
    run: save,
    done: ({ secret }) => {
      if (secret) showSecret("Its signing secret", "Your receiver checks each delivery's signature with it.", secret);
      return reload();
    },
  });
}

function showDeliveries(hook) {
  const columns = {
    Event: (tried) => h("code", { title: `${tried.id}, of ${tried.memory_id}` }, tried.event_type),
    Outcome: (tried) => [badge(words(tried.status), TONES[tried.status]), " ", tried.error],
    "#Tries": (tried) => tried.attempts,
    "#Took": (tried) => duration(tried.latency_ms),
    "Last tried": (tried) => ago(tried.tried_at),
  };
  const list = region(
    () => get(`${routeOf(hook)}/deliveries`),
    ({ waiting, results }) => [
      h(".about", `${number(waiting)} waiting`),
      results.length
        ? table(results, columns)
        : empty(
            "webhooks",
            "Nothing has been sent yet",
            "Add or change a memory in this project, and its delivery appears here.",
          ),
    ],
  );
  const closing = new AbortController();
  openDialog(`Deliveries to ${hook.name}`, list, "drawer").addEventListener("close", () => closing.abort());
  every(REFRESH_MS, closing.signal, list.refresh);
}

export function webhooksPage() {
  const create = (label) => addButton(label, () => editWebhook(null, list.reload));
  const discard = (hook) =>
    askFirst({
      title: `Delete ${hook.name}?`,
      text: "What it has not yet delivered is dropped.",
      action: "Delete",
      run: () => remove(routeOf(hook)),
      done: list.reload,
    });
  const columns = {
    Webhook: (hook) => [h("strong", hook.name), h("small.block", hook.url)],
    Events: (hook) =>
      h(
        ".about",
        hook.event_types.map((event) => badge(event.replace("memory_", ""))),
      ),
    State: (hook) => (hook.is_active ? badge("active", "good") : badge("paused", "warn")),
    Actions: (hook) => [
      button("Deliveries", () => showDeliveries(hook)),
      button(
        hook.is_active ? "Pause" : "Resume",
        () => put(routeOf(hook), { is_active: !hook.is_active }).then(list.reload),
        "quiet",
      ),
      iconButton("Edit", "edit", () => editWebhook(hook, list.reload)),
      iconButton("Delete", "erase", () => discard(hook)),
    ],
  };
  const list = region(
    () => get(listRoute(), { org_id: place().org_id }),
    (hooks) =>
      hooks.length
        ? table(hooks, columns)
        : empty(
            "webhooks",
            "No webhooks yet",
            "Give an HTTPS address, and each change to this project's memories is posted to it, signed, until it arrives.",
            create("Add the first webhook"),
          ),
  );
  return [heading("Webhooks", "Tell your own services when a memory changes.", create("New webhook")), list];
}

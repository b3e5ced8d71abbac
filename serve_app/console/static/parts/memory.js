// A memory in a list, and in full with its history.

import { get, path } from "../api.js";
import { button, iconButton } from "../kit/controls.js";
import { openDialog } from "../kit/dialogs.js";
import { h } from "../kit/dom.js";
import { ago, clipped, moment, words } from "../kit/format.js";
import { region } from "../kit/region.js";
import { badge, facts } from "../kit/widgets.js";
import { linkTo } from "../links.js";
import { can } from "../session.js";
import { clearFlag, editMemory, flagMemory, forgetMemory, metadataText } from "./memory-actions.js";

const LISTED_CHARS = 400;
const CHANGES = { ADD: "Added", UPDATE: "Edited", DELETE: "Forgotten" };
const isFlagged = (memory) => Boolean(memory.feedback?.endsWith("NEGATIVE"));

export const WHY_SLOW = "This reads every user's memories, which are loaded on first use. One user's come at once.";

export const userLink = (user_id) =>
  user_id && h("a.user", { href: linkTo("memories", { user_id }), dir: "auto" }, user_id);

const badgesOf = (memory) => [
  ["agent", "app", "run"].map((type) => memory[`${type}_id`] && badge(`${type} ${memory[`${type}_id`]}`)),
  memory.kind !== "memory" && badge(memory.kind),
  memory.categories.map((name) => badge(name, "accent")),
  memory.lifecycle_state !== "active" && badge(memory.lifecycle_state, "warn"),
  memory.expiration_date && badge(`until ${memory.expiration_date}`, "warn"),
  memory.immutable && badge("immutable"),
  isFlagged(memory) && badge(memory.feedback === "NEGATIVE" ? "flagged" : "flagged as very wrong", "bad"),
];

const reasonOf = (memory) =>
  isFlagged(memory) && memory.feedback_reason && h("p.reason", { dir: "auto" }, memory.feedback_reason);

function actionsOn(memory, make, changed, forgotten = changed) {
  return (
    can.write() && [
      isFlagged(memory)
        ? button("Keep", () => clearFlag(memory, changed), "", "check")
        : make("Flag", "flagged", () => flagMemory(memory, changed)),
      !memory.immutable && make("Edit", "edit", () => editMemory(memory, changed)),
      make("Forget", "erase", () => forgetMemory(memory, forgotten)),
    ]
  );
}

export const memoryLink = (id, text, changed) =>
  h(
    "button.memory-text",
    { type: "button", dir: "auto", onclick: () => openMemory(id, changed) },
    clipped(text, LISTED_CHARS),
  );

export function memoryItem(memory, changed, { before, below } = {}) {
  return h(
    "li.memory",
    before,
    h(
      ".memory-body",
      memoryLink(memory.id, memory.memory, changed),
      reasonOf(memory),
      h(".about", userLink(memory.user_id), ago(memory.created_at), badgesOf(memory)),
      below,
    ),
    h(".actions", actionsOn(memory, iconButton, changed)),
  );
}

function historyEntry({ event, created_at, old_memory, new_memory }) {
  const isReworded = old_memory !== new_memory;
  return h(
    "li",
    h(".about", h("strong", CHANGES[event] ?? words(event)), moment(created_at)),
    isReworded && old_memory && h("del.prose", { dir: "auto" }, old_memory),
    isReworded ? h("p.prose", { dir: "auto" }, new_memory) : h("p.muted", "The text stayed the same."),
  );
}

function openMemory(id, changed) {
  const load = () => Promise.all([get(path`/v1/memories/${id}`), get(path`/v1/memories/${id}/history`)]);
  const edited = () => Promise.all([details.reload(), changed()]);
  const forgotten = () => {
    dialog.close();
    return changed();
  };
  const details = region(load, ([memory, history]) => [
    h("p.prose.lead", { dir: "auto" }, memory.memory),
    reasonOf(memory),
    h(".about", badgesOf(memory)),
    h(
      ".actions",
      actionsOn(memory, (label, symbol, action) => button(label, action, "", symbol), edited, forgotten),
    ),
    facts({
      Id: h("code", memory.id),
      User: memory.user_id,
      Created: moment(memory.created_at),
      "Replaced by": memory.replaced_by && memoryLink(memory.replaced_by, memory.replaced_by, changed),
    }),
    metadataText(memory) && [h("h3", "Metadata"), h("pre", metadataText(memory))],
    memory.input && [
      h("h3", "Said in this exchange"),
      memory.input.map(({ role, content }) => h("p.prose", h("strong", `${words(role)}: `), content)),
    ],
    h("h3", "History"),
    h("ol.history", history.toReversed().map(historyEntry)),
  ]);
  const dialog = openDialog("Memory", details, "drawer");
}

// The lists of all memories, and of the flagged ones.

import { post } from "../api.js";
import { addButton, checkbox, debounced, field, valuesOf } from "../kit/controls.js";
import { h } from "../kit/dom.js";
import { memoryCount } from "../kit/format.js";
import { pagedRegion } from "../kit/region.js";
import { badge, empty, heading } from "../kit/widgets.js";
import { linkTo, noteParameters } from "../links.js";
import { firstMemory } from "../parts/first-memory.js";
import { addMemory, userField } from "../parts/memory-actions.js";
import { memoryItem, WHY_SLOW } from "../parts/memory.js";
import { can, place } from "../session.js";

const PAGE_SIZE = 25;
const TAGS = ["agent_id", "app_id", "run_id"];

const noMatch = () =>
  empty("search", "No memory matches", "A user's id must match exactly. To find memories by meaning, use Search.");

/** Returns the filters' form, the list, and the entity ids that it is narrowed to. */
function memoryList(parameters, condition, whenEmpty) {
  const tags = Object.fromEntries(Object.entries(parameters).filter(([name]) => TAGS.includes(name)));
  const apply = debounced(() => {
    if (!filters.isConnected) return;
    noteParameters(ids());
    list.restart();
  }, 300);
  const filters = h(
    "form.toolbar",
    { oninput: apply, onsubmit: (event) => event.preventDefault() },
    userField(parameters.user_id, { placeholder: "Everyone" }),
    field("Containing", "keywords", { type: "search", placeholder: "Any text" }),
    checkbox("Show expired and merged", "hidden"),
  );
  const ids = () => ({ ...tags, user_id: valuesOf(filters).user_id.trim() || null });

  async function load(query) {
    const { keywords, hidden } = valuesOf(filters);
    const body = { ...place(), ...ids(), ...condition, keywords, show_expired: hidden, include_merged: hidden };
    return {
      ...(await post("/v2/memories", body, query)),
      isFiltered: Boolean(keywords || Object.values(ids()).some(Boolean)),
    };
  }

  const narrowedTo = Object.entries(tags).map(([name, id]) => badge(`${name.slice(0, -3)} ${id}`, "accent"));
  const list = pagedRegion(PAGE_SIZE, load, ({ count, results, isFiltered }, pager) => [
    count + narrowedTo.length > 0 &&
      h(
        ".about",
        memoryCount(count),
        narrowedTo,
        narrowedTo.length > 0 && h("a", { href: linkTo("memories") }, "Show all"),
      ),
    count
      ? h(
          "ul.card.list",
          results.map((memory) => memoryItem(memory, list.reload)),
        )
      : whenEmpty(isFiltered),
    pager,
  ]);
  list.dataset.whySlow = WHY_SLOW;
  return { filters, list, ids };
}

export function memoriesPage(parameters) {
  const { filters, list, ids } = memoryList(parameters, {}, (isFiltered) =>
    isFiltered ? noMatch() : firstMemory(list.restart),
  );
  const add = can.write() && addButton("Add memory", () => addMemory(ids(), list.restart));
  return [heading("Memories", "All that this project remembers, newest first.", add), filters, list];
}

export function flaggedPage(parameters) {
  const { filters, list } = memoryList(parameters, { flagged: true }, (isFiltered) =>
    isFiltered
      ? noMatch()
      : empty(
          "flagged",
          "Nothing to review",
          "Flag a memory in any list, or send negative feedback to POST /v1/feedback/, and it waits here.",
        ),
  );
  return [heading("Flagged", "Memories with negative feedback. Keep, correct or forget each one."), filters, list];
}

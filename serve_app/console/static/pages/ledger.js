import { get } from "../api.js";
import { checkbox } from "../kit/controls.js";
import { h } from "../kit/dom.js";
import { clipped, duration, memoryCount, moment, words } from "../kit/format.js";
import { every, pagedRegion } from "../kit/region.js";
import { badge, empty, heading, table } from "../kit/widgets.js";
import { linkTo } from "../links.js";
import { memoryLink, userLink } from "../parts/memory.js";
import { place } from "../session.js";

const PAGE_SIZE = 25;
const FOLLOW_MS = 2000;
const TONES = { SUCCEEDED: "good", PENDING: "warn", FAILED: "bad" };

function subjectOf({ results, memory_count, error }, changed) {
  const first = results.find((result) => result.data.memory);
  if (error) return h("span.reason", error);
  if (!first) return h("span.muted", memory_count ? `${memoryCount(memory_count)}, now forgotten` : "–");
  return [
    memoryLink(first.id, clipped(first.data.memory, 120), changed),
    memory_count > 1 && h("small", `and ${memory_count - 1} more`),
  ];
}

export function ledgerPage(_, signal) {
  const columns = {
    Time: (event) => moment(event.created_at),
    Event: (event) => badge(words(event.event_type), event.event_type.endsWith("ADD") ? "accent" : ""),
    User: (event) => userLink(event.payload.user_id) ?? "–",
    Memory: (event) => subjectOf(event, list.reload),
    Status: (event) => badge(words(event.status), TONES[event.status]),
    "#Latency": (event) => duration(event.latency),
  };
  const list = pagedRegion(
    PAGE_SIZE,
    (page) => get("/v1/events", { ...place(), count_all: false, ...page }),
    ({ results }, pager) =>
      results.length
        ? [table(results, columns), pager]
        : empty(
            "ledger",
            "No events yet",
            "Each add, edit and delete appears here as it happens.",
            h("a.button", { href: linkTo("memories") }, "Go to Memories"),
          ),
  );
  const follow = checkbox("Follow live", "follow", true);
  every(FOLLOW_MS, signal, () => follow.control.checked && list.isOnFirstPage() && list.refresh());
  return [heading("Ledger", "Every write of the last 90 days, with its memories as they are now.", follow), list];
}

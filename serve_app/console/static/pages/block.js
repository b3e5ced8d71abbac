// One block: its chat, live over the WebSocket, beside its state.

import { get, post } from "../api.js";
import { button } from "../kit/controls.js";
import { openDialog } from "../kit/dialogs.js";
import { fill, h } from "../kit/dom.js";
import { ago, number } from "../kit/format.js";
import { region } from "../kit/region.js";
import { badge, card, empty, facts, heading } from "../kit/widgets.js";
import { linkTo } from "../links.js";
import {
  archiveBlock,
  blockRoute,
  configureBlock,
  modelOf,
  resetBlock,
  statusOf,
  watchBlock,
} from "../parts/block-actions.js";
import { blockChat } from "../parts/block-chat.js";
import { composer } from "../parts/conversation.js";
import { can } from "../session.js";

const ENTRIES_AT_ONCE = 100;
const MOST_ENTRIES = 10000;

function showLogs(name) {
  const transcriptOf = ({ file, content }, place) =>
    h("details", { open: place === 0 }, h("summary", file), h("pre", content));
  const logs = region(
    () => get(`${blockRoute(name)}/logs`),
    ({ logs }) =>
      logs.length
        ? logs.map(transcriptOf)
        : empty("ledger", "No logs yet", "Each run, from start to stop, leaves a transcript here."),
  );
  openDialog(`Logs of ${name}`, logs, "drawer");
}

function stateOf({ config, memory, costs, pulse }, refresh) {
  const switchTo = (label, action) => button(label, () => post(`${blockRoute(config.name)}/${action}`).then(refresh));
  const changes = can.write() && [
    pulse.status === "SLEEPING" ? switchTo("Start", "start") : switchTo("Stop", "stop"),
    button("Configure", () => configureBlock(config, refresh)),
    button("Reset", () => resetBlock(config.name, refresh)),
    button("Archive", () => archiveBlock(config.name, () => (location.hash = linkTo("blocks")))),
  ];
  return [
    card(
      "State",
      statusOf(pulse),
      pulse.error && h("p.reason", pulse.error),
      facts({
        Model: modelOf(config.adapter) || "None yet",
        Purpose: config.description,
        Goals: config.goals.join("; "),
        "Last run": pulse.lastRun && ago(pulse.lastRun),
        Tokens: `${number(costs.totalInput ?? 0)} in, ${number(costs.totalOutput ?? 0)} out`,
      }),
      h(
        ".actions",
        changes,
        button("Logs", () => showLogs(config.name)),
      ),
    ),
    card(
      "Summary",
      null,
      memory.trim()
        ? h("p.prose", { dir: "auto" }, memory)
        : h("p.muted", "When its context fills up, the block sums the conversation up here."),
    ),
  ];
}

export function blockPage(name, signal) {
  const route = blockRoute(name);
  const link = h("span", { role: "status" });
  let [loads, limit] = [0, ENTRIES_AT_ONCE];
  const log = blockChat(() => {
    limit = Math.min(limit + ENTRIES_AT_ONCE, MOST_ENTRIES);
    return state.refresh();
  });

  async function load() {
    const mine = ++loads;
    const [block, history] = await Promise.all([get(route), get(`${route}/chat`, { limit })]);
    if (mine === loads) log.show(history, block);
    return block;
  }

  const state = region(load, (block) => stateOf(block, state.refresh));
  const connected = (isLive) => {
    fill(link, isLive ? badge("Live", "good") : badge("Reconnecting", "warn"));
    if (!isLive) state.refresh();
  };
  watchBlock(name, signal, { refresh: state.refresh, stream: log.stream, connected });
  const write = can.write() && composer((message) => post(`${route}/chat`, { message }).then(state.refresh));
  return [
    heading(name, "A block, with a memory of its own.", link, h("a.button", { href: linkTo("blocks") }, "All blocks")),
    h(".with-aside", h(".card.conversation", log, write), state),
  ];
}

// A block's history, and after it the reply that is being written.

import { button } from "../kit/controls.js";
import { fill, h } from "../kit/dom.js";
import { ago } from "../kit/format.js";
import { empty } from "../kit/widgets.js";
import { transcript, turn, usedMemories } from "./conversation.js";

const isWaiting = ({ role, processed }) => role === "user" && !processed;

function turnOf(entry, scope) {
  const { role, content, timestamp, memoriesUsed } = entry;
  const note = h("small", isWaiting(entry) ? "Waiting for a reply" : ago(timestamp));
  return turn(role, content, note, role === "assistant" && usedMemories(memoriesUsed, scope));
}

export function blockChat(showEarlier) {
  const log = transcript();
  const earlier = button("Show earlier messages", showEarlier, "quiet");
  const draft = turn("assistant");
  let turns = new Map();
  let streamed = "";

  function showDraft() {
    fill(draft.bubble, streamed);
    if (streamed) log.append(draft);
    else draft.remove();
  }

  log.show = ({ messages, more }, { memoryScope, pulse }) => {
    // A turn keeps its element, so that what the reader has opened stays open.
    const known = turns;
    turns = new Map();
    for (const entry of messages) {
      const key = `${entry.id} ${entry.timestamp} ${isWaiting(entry)}`;
      turns.set(key, known.get(key) ?? turnOf(entry, memoryScope));
      // The next reply may have begun before the history showed this one.
      if (entry.role !== "user" && !known.has(key)) {
        streamed = streamed.startsWith(entry.content) ? streamed.slice(entry.content.length) : "";
      }
    }
    if (pulse.status === "SLEEPING" || !messages.some(isWaiting)) streamed = "";
    const hint = "A message starts the block, and its reply appears here as it is written.";
    log.following(() => {
      fill(log, more && earlier, turns.size ? [...turns.values()] : empty("chat", "Nothing has been said yet", hint));
      showDraft();
    });
  };
  log.stream = (chunk) => {
    streamed += chunk;
    log.following(showDraft);
  };
  return log;
}

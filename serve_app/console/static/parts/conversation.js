// What the chats with a model and with a block share: turns, the memories behind a reply, and the box to write in.

import { post } from "../api.js";
import { guarded } from "../kit/controls.js";
import { fill, h } from "../kit/dom.js";
import { memoryCount } from "../kit/format.js";
import { region } from "../kit/region.js";
import { memoryLink } from "./memory.js";

const NEAR_END_PX = 80;

/** They are read when it is opened, so one that has been forgotten since does not show. */
export function usedMemories(ids, scope) {
  if (!ids?.length) return h("small", "Used no memories");
  const load = () =>
    post("/v2/memories", { ...scope, filters: { memory_ids: ids }, show_expired: true, include_merged: true });
  const summary = h("summary", `Used ${memoryCount(ids.length)}`);

  function ontoggle() {
    if (!details.open) return;
    const list = region(load, ({ results }) => {
      const texts = new Map(results.map((memory) => [memory.id, memory.memory]));
      return h(
        "ol.used",
        ids.map((id) =>
          h("li", texts.has(id) ? memoryLink(id, texts.get(id), list.reload) : h("span.muted", "Since forgotten")),
        ),
      );
    });
    summary.nextSibling.replaceWith(list);
  }

  const details = h("details", { ontoggle }, summary, h("div"));
  return details;
}

/** `role` is "user", "assistant" or "system". */
export function turn(role, text, ...notes) {
  const bubble = h("p.prose.bubble", { dir: "auto" }, text);
  return Object.assign(h(`.turn.${role}`, bubble, notes), { bubble });
}

/** Its `following(change)` keeps the end in sight, unless the reader has scrolled back. */
export function transcript(...content) {
  const element = h(".transcript", { role: "log", "aria-label": "Conversation", tabindex: 0 }, content);
  element.following = (change) => {
    const wasAtEnd = element.scrollHeight - element.scrollTop - element.clientHeight < NEAR_END_PX;
    change();
    if (wasAtEnd) element.scrollTop = element.scrollHeight;
  };
  return element;
}

/** If `send` throws, the message returns to the box. */
export function composer(send, ...buttons) {
  const fault = h("p.fault", { role: "alert" });
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  };
  const box = h("textarea", {
    rows: 2,
    dir: "auto",
    "aria-label": "Message",
    placeholder: "Write a message",
    autofocus: true,
    onkeydown,
  });

  async function submit() {
    const message = box.value;
    if (!message.trim()) return;
    box.value = "";
    fill(fault);
    try {
      await send(message);
    } catch (error) {
      box.value = [message, box.value].filter(Boolean).join("\n");
      throw error;
    }
  }

  const form = h(
    "form.composer",
    { onsubmit: guarded(submit, (message) => fill(fault, message)) },
    fault,
    box,
    buttons,
    h("button.button.primary", "Send"),
  );
  return form;
}

import { eventsOf, send } from "../api.js";
import { button, checkbox, valuesOf } from "../kit/controls.js";
import { fill, h } from "../kit/dom.js";
import { duration, plural } from "../kit/format.js";
import { empty, heading } from "../kit/widgets.js";
import { composer, transcript, turn, usedMemories } from "../parts/conversation.js";
import { userField } from "../parts/memory-actions.js";
import { modelField, modelIn } from "../parts/model-field.js";
import { place } from "../session.js";

// Kept while the reader looks at other pages.
let chosen = { user_id: "me", store: true };
let talk = { scope: null, messages: [], turns: [] };

const opening = () =>
  empty(
    "chat",
    "Talk to a model that remembers",
    "Tell it something about yourself, start a new chat, and ask about it. Each reply shows the memories that it was given. It needs Ollama, or a provider's key under Models.",
  );

async function streamReply(body, signal, onText) {
  for await (const [name, data] of eventsOf(await send("POST", "/v1/chat", { body, signal }))) {
    if (name === "content") onText(data.text);
    if (name === "error") throw new Error(data.message);
    if (name === "done") return data;
  }
  throw new Error("The reply broke off.");
}

export function chatPage(_, leaving) {
  const options = h(
    ".toolbar",
    { oninput: () => (chosen = valuesOf(options)) },
    modelField(chosen.model),
    userField(chosen.user_id),
    checkbox("Remember what I say", "store", chosen.store),
  );
  const scopeNow = () => ({ ...place(), user_id: valuesOf(options).user_id.trim() });
  const log = transcript();
  const showTalk = () => log.following(() => fill(log, talk.turns.length ? talk.turns : opening()));
  let stopping = new AbortController();

  function startOver() {
    stopping.abort();
    talk = { scope: JSON.stringify(scopeNow()), messages: [], turns: [] };
    showTalk();
  }

  /** One user's turns must not be sent along with another's memories. */
  const resume = () => (talk.scope === JSON.stringify(scopeNow()) ? showTalk() : startOver());

  async function say(content) {
    chosen = valuesOf(options);
    const { provider, model } = modelIn(chosen.model);
    resume();
    stopping = new AbortController();
    const [scope, startedAt, signal] = [scopeNow(), performance.now(), AbortSignal.any([stopping.signal, leaving])];
    const [asked, reply] = [turn("user", content), turn("assistant")];
    const messages = [...talk.messages, { role: "user", content }];
    log.following(() => fill(log, talk.turns, asked, reply));
    try {
      const body = { adapter: provider, model, messages, stream: true, memory: { ...scope, store: chosen.store } };
      const { usage, memory } = await streamReply(body, signal, (text) =>
        log.following(() => reply.bubble.append(text)),
      );
      reply.append(
        h("small", `${plural(usage.totalTokens, "token")} · ${duration(performance.now() - startedAt)}`),
        usedMemories(memory?.used, scope),
      );
      reply.bubble.textContent ||= "(The model said nothing.)";
      talk.messages = [...messages, { role: "assistant", content: reply.bubble.textContent }];
      talk.turns.push(asked, reply);
    } catch (error) {
      throw signal.aborted ? new Error("Stopped.") : error;
    } finally {
      showTalk();
    }
  }

  resume();
  const stop = button("Stop", () => stopping.abort(), "stop");
  return [
    heading(
      "Chat",
      "Ask any model, with one user's memories recalled for it.",
      button("New chat", startOver, "", "add"),
    ),
    options,
    h(".card.conversation", log, composer(say, stop)),
  ];
}

// The dialogs that change a memory. Each calls `done` afterwards.

import { parseJson, path, post, put, remove } from "../api.js";
import { checkbox, field } from "../kit/controls.js";
import { askFirst, formDialog } from "../kit/dialogs.js";
import { h } from "../kit/dom.js";
import { clipped } from "../kit/format.js";
import { toast } from "../kit/toast.js";
import { place, session } from "../session.js";

export const listIn = (text) =>
  text
    .split(",")
    .map((item) => item.trim())
    .filter(Boolean);

export function objectIn(label, text) {
  try {
    const value = parseJson(text.trim() || "{}");
    if (value?.constructor === Object) return value;
  } catch {
    // Named below.
  }
  throw new Error(`${label} must be a JSON object, such as {"source": "chat"}.`);
}

export const metadataText = ({ metadata }) =>
  Object.keys(metadata ?? {}).length ? JSON.stringify(metadata, null, 2) : "";

/** For a key that is tied to a user, it holds that user and cannot be changed. */
export function userField(value, options) {
  const tie = session.account.user_id;
  return field("User", "user_id", { value: tie ?? value, readonly: Boolean(tie), ...options });
}

const announcing = (message, done) => () => {
  toast(message);
  return done();
};

const textField = (value) => field("Text", "text", { value, rows: 4, required: true });

const detailFields = (memory) => [
  h(
    ".columns",
    field("Categories", "categories", { value: memory.categories?.join(", "), placeholder: "food, health" }),
    field("Shown until", "expiration_date", { type: "date", value: memory.expiration_date }),
  ),
  field("Metadata", "metadata", {
    value: metadataText(memory),
    rows: 3,
    placeholder: '{"source": "chat"}',
    class: "code",
  }),
];

/** A field that is not among `values` is left out, and so is kept as it is. */
const bodyOf = ({ text, categories, expiration_date, metadata }) => ({
  text,
  categories: categories === undefined ? undefined : listIn(categories),
  expiration_date: expiration_date === "" ? null : expiration_date,
  metadata: metadata === undefined ? undefined : objectIn("Metadata", metadata),
});

export function addMemory({ user_id, ...tags }, done) {
  formDialog({
    title: "Add a memory",
    content: [
      textField(),
      userField(user_id, { required: !Object.keys(tags).length, placeholder: "ana" }),
      detailFields({}),
    ],
    action: "Add",
    run: (values, changed) =>
      post("/v1/memories", { ...place(), ...tags, ...bodyOf(changed), user_id: values.user_id || null, infer: false }),
    done: announcing("Remembered.", done),
  });
}

export function editMemory(memory, done) {
  formDialog({
    title: "Edit the memory",
    content: [textField(memory.memory), detailFields(memory)],
    action: "Save",
    run: (_, changed) => Object.keys(changed).length && put(path`/v1/memories/${memory.id}`, bodyOf(changed)),
    done: announcing("Saved.", done),
  });
}

export function forgetMemory(memory, done) {
  askFirst({
    title: "Forget this memory?",
    text: "It is erased for good, with its earlier texts and whatever was merged into it or drawn from it.",
    extra: h("blockquote.prose", { dir: "auto" }, clipped(memory.memory, 300)),
    action: "Forget",
    run: () => remove("/v1/blink/forget", { memory_id: memory.id }),
    done: announcing("Forgotten.", done),
  });
}

export function flagMemory(memory, done) {
  formDialog({
    title: "Flag for review",
    content: [
      field("What is wrong with it?", "reason", {
        rows: 2,
        hint: "A flagged memory ranks lower until someone reviews it.",
      }),
      checkbox("It is very wrong", "very"),
    ],
    action: "Flag",
    run: ({ reason, very }) =>
      post("/v1/feedback", {
        memory_id: memory.id,
        feedback: very ? "VERY_NEGATIVE" : "NEGATIVE",
        feedback_reason: reason || null,
      }),
    done: announcing("Flagged.", done),
  });
}

export const clearFlag = (memory, done) =>
  post("/v1/feedback", { memory_id: memory.id, feedback: null }).then(announcing("Kept, without its flag.", done));

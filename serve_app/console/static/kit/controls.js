// Buttons and form fields.

import { h, newId } from "./dom.js";
import { icon } from "./icons.js";
import { toast } from "./toast.js";

/** Runs `action` once at a time, and shows what it throws. The control is not disabled, which would lose the focus. */
export function guarded(action, report = (message) => toast(message, "bad")) {
  return async (event) => {
    const control = event.currentTarget;
    event.preventDefault();
    if (control.ariaBusy) return;
    control.ariaBusy = "true";
    try {
      await action(event);
    } catch (error) {
      report(error.message);
    }
    control.ariaBusy = null;
  };
}

/** `look` is "primary", "danger" or "quiet". */
export const button = (label, action, look = "", symbol = null) =>
  h(`button.button.${look}`, { type: "button", onclick: guarded(action) }, symbol && icon(symbol), label);

export const addButton = (label, action) => button(label, action, "primary", "add");

export const iconButton = (label, symbol, action) =>
  h(
    "button.button.quiet.square",
    { type: "button", title: label, "aria-label": label, onclick: guarded(action) },
    icon(symbol),
  );

/** A text area if it has `rows`, and a menu if it has `options`, which are pairs of a value and its label. */
export function field(label, name, { value, hint, options, ...attributes } = {}) {
  const [id, hintId] = [newId(), hint && newId()];
  const control = h(
    options ? "select" : attributes.rows ? "textarea" : "input",
    { id, name, autocomplete: "off", dir: "auto", "aria-describedby": hintId, ...attributes },
    options?.map(([value, text = value]) => h("option", { value }, text)),
  );
  if (value != null) control.value = value;
  return Object.assign(h(".field", h("label", { for: id }, label), control, hint && h("small", { id: hintId }, hint)), {
    control,
  });
}

export const checkbox = (label, name, checked = false) =>
  h("label.check", h("input", { type: "checkbox", name, checked }), label);

export const valuesOf = (form) =>
  Object.fromEntries(
    [...form.querySelectorAll("[name]")].map((control) => [
      control.name,
      control.type === "checkbox" ? control.checked : control.value,
    ]),
  );

/** One of a few choices, given as `{value: label}`. */
export function tabs(label, choices, chosen, onChoose) {
  const name = newId();
  const choice = ([value, text]) =>
    h("label", h("input", { type: "radio", name, checked: value === chosen, onchange: () => onChoose(value) }), text);
  return h(".tabs", { role: "radiogroup", "aria-label": label }, Object.entries(choices).map(choice));
}

export function debounced(action, waitMs = 200) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, waitMs);
  };
}

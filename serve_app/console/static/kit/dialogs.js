import { button, guarded, iconButton, valuesOf } from "./controls.js";
import { fill, h, newId } from "./dom.js";
import { snippet } from "./widgets.js";

export function openDialog(title, content, look = "") {
  const id = newId();
  const dialog = h(
    `dialog.${look}`,
    { "aria-labelledby": id, onclose: () => dialog.remove() },
    h(
      "header",
      h("h2", { id, dir: "auto" }, title),
      iconButton("Close", "close", () => dialog.close()),
    ),
    content,
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * `run` gets the fields' values, and those of them that were changed. If it throws, the dialog stays with all that was
 * typed. Otherwise it closes, and `done` gets the result.
 */
export function formDialog({ title, content, action, look = "primary", run, done }) {
  const fault = h("p.fault", { role: "alert" });
  const cancel = button("Cancel", () => dialog.close());
  const submit = async () => {
    const values = valuesOf(form);
    const changed = Object.fromEntries(Object.entries(values).filter(([name, value]) => value !== first[name]));
    const result = await run(values, changed);
    dialog.close();
    await done?.(result);
  };
  const form = h(
    "form.stack",
    { onsubmit: guarded(submit, (message) => fill(fault, message)) },
    content,
    fault,
    h("footer", cancel, h(`button.button.${look}`, action)),
  );
  const first = valuesOf(form);
  const dialog = openDialog(title, form);
  (look === "danger" ? cancel : form.querySelector("[name]")).focus();
}

/** For what cannot be undone. */
export const askFirst = ({ text, extra, ...form }) =>
  formDialog({ content: [h("p", text), extra], look: "danger", ...form });

export function showSecret(title, advice, secret) {
  const done = h(
    "footer",
    button("Done", () => dialog.close(), "primary"),
  );
  const dialog = openDialog(
    title,
    h(".stack", h("p", `${advice} Copy it now: it is not shown again.`), snippet(secret), done),
  );
}

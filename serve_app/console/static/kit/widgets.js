// The pieces that pages are laid out with.

import { iconButton } from "./controls.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { toast } from "./toast.js";

export const heading = (title, about, ...actions) =>
  h(
    "header.heading",
    h("div", h("h1", { tabindex: -1 }, title), h("p.muted", { dir: "auto" }, about)),
    h(".actions", actions),
  );

export const card = (title, tools, ...content) =>
  h(
    "section.card",
    { "aria-label": title },
    h("header", h("h2", { dir: "auto" }, title), h(".actions", tools)),
    content,
  );

export const stat = (label, value, note) => h(".stat", h("span.muted", label), h("strong", value), h("small", note));

/** `tone` is "good", "warn", "bad" or "accent". */
export const badge = (text, tone = "") => h(`bdi.badge.${tone}`, text);

export const empty = (symbol, title, text, ...steps) =>
  h(".empty", icon(symbol), h("h2", title), h("p.muted", text), steps);

export const meter = (share, look = "") =>
  h(`span.meter.${look}`, h("span", { style: { width: `${Math.min(share, 1) * 100}%` } }));

export const facts = (pairs) =>
  h(
    "dl",
    Object.entries(pairs).map(([name, value]) => value && [h("dt", name), h("dd", h("bdi", value))]),
  );

export function snippet(text) {
  const code = h("code", text);
  async function copy() {
    getSelection().selectAllChildren(code);
    // There is no clipboard API on a plain HTTP origin, unless it is loopback.
    if (navigator.clipboard) await navigator.clipboard.writeText(text);
    else document.execCommand("copy");
    toast("Copied.");
  }
  return h(".snippet", h("pre", code), iconButton("Copy", "copy", copy));
}

/** `columns` maps each heading to a function of the row. One that starts with # is numeric, and "Actions" is not shown. */
export function table(rows, columns) {
  const parts = Object.entries(columns).map(([title, cell]) => {
    const look = title.startsWith("#") ? "numeric" : title === "Actions" ? "row-actions" : "";
    return { label: title.replace("#", ""), look, cell };
  });
  const line = (row) =>
    h(
      "tr",
      parts.map(({ label, look, cell }) => h(`td.${look}`, { "data-label": label }, h("div", cell(row)))),
    );
  return h(
    ".table",
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          parts.map(({ label, look }) => h(`th.${look}`, h("span", label))),
        ),
      ),
      h("tbody", rows.map(line)),
    ),
  );
}

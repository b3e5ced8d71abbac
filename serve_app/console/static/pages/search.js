import { parseJson, send } from "../api.js";
import { field, valuesOf } from "../kit/controls.js";
import { h } from "../kit/dom.js";
import { duration, plural } from "../kit/format.js";
import { icon } from "../kit/icons.js";
import { region } from "../kit/region.js";
import { empty, heading, meter } from "../kit/widgets.js";
import { noteParameters } from "../links.js";
import { objectIn, userField } from "../parts/memory-actions.js";
import { memoryItem, WHY_SLOW } from "../parts/memory.js";
import { place } from "../session.js";

const WEAK_SCORE = 0.3;

async function search({ query, user_id, top_k, filters }) {
  if (!query.trim()) return null;
  const body = {
    ...place(),
    query,
    user_id: user_id.trim() || null,
    top_k,
    filters: objectIn("The filter", filters),
    explain: true,
  };
  noteParameters({ user_id: body.user_id });
  const startedAt = performance.now();
  const response = await send("POST", "/v2/memories/search", { body });
  const { results } = parseJson(await response.text());
  const [, serverMs] = /app;dur=([\d.]+)/.exec(response.headers.get("Server-Timing")) ?? [];
  return { results, serverMs, totalMs: performance.now() - startedAt };
}

function signalsOf({ signals }, isOpen) {
  const parts = Object.entries(signals).sort(([, first], [, second]) => second - first);
  const largest = Math.max(...parts.map(([, part]) => Math.abs(part)));
  const row = ([name, part]) => [
    h("span", name),
    meter(Math.abs(part) / largest, part < 0 ? "bad" : ""),
    h("span.numeric", `${part < 0 ? "−" : "+"}${Math.abs(part).toFixed(2)}`),
  ];
  return h("details", { open: isOpen }, h("summary", plural(parts.length, "signal")), h(".signals", parts.map(row)));
}

const scoreOf = ({ score }) =>
  h(`.score.${score < WEAK_SCORE ? "weak" : ""}`, { title: "Score, from 0 to 1" }, score.toFixed(2), meter(score));

export function searchPage(parameters) {
  const onsubmit = (event) => {
    event.preventDefault();
    found.reload();
  };
  const form = h(
    "form.stack",
    { role: "search", onsubmit },
    h(
      ".searchbox",
      icon("search"),
      h("input", {
        name: "query",
        "aria-label": "Query",
        placeholder: "Ask in plain words",
        autofocus: true,
        autocomplete: "off",
        dir: "auto",
      }),
      h("button.button.primary", "Search"),
    ),
    h(
      ".toolbar",
      userField(parameters.user_id, { placeholder: "Everyone" }),
      field("Filter", "filters", { placeholder: '{"source": "chat"}', class: "code" }),
      field("Results", "top_k", { options: [["10"], ["25"], ["100"]] }),
    ),
  );

  function draw(answer) {
    if (!answer) {
      return empty(
        "search",
        "Search the way your agent does",
        "Try a question such as “Which foods must I avoid?”. Each result shows its score, and the signals behind it. Press / on any page to come here.",
      );
    }
    const { results, serverMs, totalMs } = answer;
    const item = (memory, place) =>
      memoryItem(memory, found.reload, { before: scoreOf(memory), below: signalsOf(memory, place === 0) });
    return [
      h(
        "p.about",
        { role: "status" },
        `${plural(results.length, "result")} · ${duration(serverMs)} in the server · ${duration(totalMs)} in all`,
      ),
      results.length
        ? h("ol.card.list", results.map(item))
        : empty("memories", "Nothing was found", "No memory of this project has that user and passes that filter."),
    ];
  }

  const found = region(() => search(valuesOf(form)), draw);
  found.dataset.whySlow = WHY_SLOW;
  return [heading("Search", "By meaning and keyword, best first."), form, found];
}

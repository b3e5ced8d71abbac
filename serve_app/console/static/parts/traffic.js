// The tenant's requests and their latency, at all replicas.

import { get } from "../api.js";
import { tabs } from "../kit/controls.js";
import { h } from "../kit/dom.js";
import { duration, number } from "../kit/format.js";
import { plot } from "../kit/plot.js";
import { region } from "../kit/region.js";
import { card } from "../kit/widgets.js";

const SPANS = { hour: "Hour", day: "Day", week: "Week" };
const KINDS = { search: "Search", write: "Write", forget: "Forget", chat: "Chat", other: "Other" };
const PERCENTILES = ["p50", "p95", "p99"];

export function trafficPlots() {
  const chosen = { span: "hour", kind: "search" };
  const chooser = (label, choices, name) =>
    tabs(label, choices, chosen[name], (value) => {
      chosen[name] = value;
      plots.reload();
    });

  function draw({ span, kind, steps, totals }) {
    const clock = new Intl.DateTimeFormat(undefined, {
      weekday: span === "hour" ? undefined : "short",
      hour: "numeric",
      minute: "2-digit",
    });
    const times = steps.map((step) => clock.format(new Date(step.start)));
    const sumOf = (figure) => number(Object.values(totals).reduce((sum, figures) => sum + figures[figure], 0));
    const requests = plot({
      title: "Requests",
      times,
      series: Object.entries(KINDS).map(([each, label]) => ({
        label,
        values: steps.map((step) => step.kinds[each]?.requests ?? 0),
      })),
      totals: Object.keys(KINDS).map((each) => totals[each].requests),
      format: number,
      stacked: true,
    });
    const latency = plot({
      title: "Latency",
      times,
      series: PERCENTILES.map((label) => ({
        label,
        values: steps.map((step) => step.kinds[kind]?.[`${label}_ms`] ?? null),
      })),
      totals: PERCENTILES.map((label) => totals[kind][`${label}_ms`]),
      format: duration,
    });
    return h(
      ".pair",
      card(
        "Requests",
        chooser("Span", SPANS, "span"),
        requests,
        h(
          "small",
          `${sumOf("requests")} from this tenant in the last ${span}: ${sumOf("refused")} refused, ${sumOf("failed")} failed.`,
        ),
      ),
      card(
        "Latency",
        chooser("Kind of request", KINDS, "kind"),
        latency,
        h("small", "In the server, from a request's arrival to the end of its answer."),
      ),
    );
  }

  const plots = region(async () => ({ ...chosen, ...(await get("/api/v1/traffic", { span: chosen.span })) }), draw);
  return plots;
}

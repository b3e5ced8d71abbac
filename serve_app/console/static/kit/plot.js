// Plots over time. A series is `{label, values}`, with one value, or null, for each step.

import { fill, h, svg } from "./dom.js";

const HEIGHT = 100;

function ceilingOf(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 3, 4, 6, 8, 10].find((factor) => factor * unit >= value);
}

function bars(series, y) {
  const floors = series[0].values.map(() => 0);
  return series.map(({ values }, place) => {
    const boxes = values.map((value, step) =>
      value ? `M${step + 0.14} ${y(floors[step])}h.72V${y((floors[step] += value))}h-.72z` : "",
    );
    return svg(`path.bars.series-${place}`, { d: boxes.join("") });
  });
}

function lines(series, y) {
  return series.map(({ values }, place) => {
    // `h0` draws a dot where a value has no neighbour.
    const points = values.map((value, step) =>
      value == null ? "" : `${values[step - 1] == null ? "M" : "L"}${step + 0.5} ${y(value)}h0`,
    );
    return svg(`path.line.series-${place}`, { d: points.join("") });
  });
}

/** Pointing at a step, or reaching it with the arrow keys, puts its values in the legend in place of the `totals`. */
export function plot({ title, times, series, totals, format, stacked }) {
  const heights = stacked
    ? times.map((_, step) => series.reduce((sum, { values }) => sum + values[step], 0))
    : series.flatMap((each) => each.values);
  const top = ceilingOf(Math.max(...heights, stacked ? 4 : 1));
  const cursor = svg("rect.cursor", { width: 1, height: HEIGHT, x: -9 });
  const legend = h(".legend", { "aria-live": "polite" });
  let pointed = null;

  function point(step) {
    pointed = step === null ? null : Math.max(0, Math.min(step, times.length - 1));
    cursor.setAttribute("x", pointed ?? -9);
    const entry = ({ label, values }, place) =>
      h(`span.series-${place}`, h("i"), label, h("b", format(pointed === null ? totals[place] : values[pointed])));
    fill(legend, series.map(entry), pointed !== null && h("span.when", times[pointed]));
  }

  const canvas = svg(
    "svg",
    {
      viewBox: `0 0 ${times.length} ${HEIGHT}`,
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": `${title}. The arrow keys read out each step.`,
      tabindex: 0,
      onpointermove: (event) => point(Math.floor((event.offsetX / canvas.clientWidth) * times.length)),
      onpointerleave: () => point(null),
      onblur: () => point(null),
      onkeydown: ({ key }) =>
        key.startsWith("Arrow") && point((pointed ?? times.length) + (key === "ArrowLeft" ? -1 : 1)),
    },
    svg("path.grid", { d: [0, HEIGHT / 2, HEIGHT].map((y) => `M0 ${y}H${times.length}`).join("") }),
    cursor,
    (stacked ? bars : lines)(series, (value) => HEIGHT * (1 - value / top)),
  );
  point(null);
  const labels = (texts) => texts.map((text) => h("span", text));
  const ticks = [times[0], times[times.length >> 1], times.at(-1)];
  return h(
    "figure.plot",
    h(".y-axis", labels([top, top / 2, 0].map(format))),
    canvas,
    !heights.some(Boolean) && h("span.hint", "No such requests in this time"),
    h(".x-axis", labels(ticks)),
    legend,
  );
}

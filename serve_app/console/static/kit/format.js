import { h } from "./dom.js";

const UNITS = { day: 86400, hour: 3600, minute: 60 };
const numbers = new Intl.NumberFormat();
const roughNumbers = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3 });
const distances = new Intl.RelativeTimeFormat("en", { style: "short" });
const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const moments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const number = numbers.format;

export const plural = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

export const memoryCount = (count) => plural(count, "memory", "memories");

export function duration(ms) {
  if (ms == null) return "–";
  return ms < 1000 ? `${roughNumbers.format(ms)} ms` : `${roughNumbers.format(ms / 1000)} s`;
}

/** `BATCH_UPDATE` becomes "Batch update". */
export const words = (name) => name[0].toUpperCase() + name.slice(1).toLowerCase().replaceAll("_", " ");

export const clipped = (text, most) => (text.length > most ? `${text.slice(0, most).toWellFormed()}…` : text);

export const moment = (iso) => h("time", { datetime: iso }, moments.format(new Date(iso)));

export function ago(iso) {
  const date = new Date(iso);
  const seconds = (Date.now() - date) / 1000;
  const [unit, size] = Object.entries(UNITS).find(([, size]) => seconds >= size) ?? [];
  const recent = unit ? distances.format(-Math.floor(seconds / size), unit) : "just now";
  const isRecent = seconds > -UNITS.minute && seconds < 7 * UNITS.day;
  return h("time", { datetime: iso, title: moments.format(date) }, isRecent ? recent : dates.format(date));
}

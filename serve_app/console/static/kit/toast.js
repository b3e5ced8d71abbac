import { fill, h } from "./dom.js";

const SHOWN_MS = { good: 3500, bad: 10000 };
// A popover, so that it also shows over an open dialog.
export const toaster = h(".toast", { popover: "manual", role: "status" });
let timer;

export function toast(message, tone = "good") {
  toaster.togglePopover(false);
  toaster.dataset.tone = tone;
  toaster.showPopover();
  fill(toaster, message);
  clearTimeout(timer);
  timer = setTimeout(() => toaster.togglePopover(false), SHOWN_MS[tone]);
}

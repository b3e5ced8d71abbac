// A part of a page that is drawn from the server's answer.

import { button } from "./controls.js";
import { fill, h } from "./dom.js";

const FOCUSABLE = "a, button, input, select, summary, [tabindex]";

/** `draw` gets what `load` gives. `reload()` asks again, and `refresh()` does so without a sign of waiting. */
export function region(load, draw) {
  const element = h(".region", h(".skeleton"));
  let latest = 0;
  let shown;

  function show(content) {
    const place = [...element.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement);
    const label = document.activeElement?.textContent;
    fill(element, content);
    if (place < 0) return;
    const controls = [...element.querySelectorAll(FOCUSABLE)];
    const same = [controls[place], ...controls].find((control) => control?.textContent === label);
    (same ?? controls[place] ?? controls.at(-1))?.focus({ preventScroll: true });
  }

  element.refresh = async () => {
    const turn = ++latest;
    try {
      const data = await load();
      if (turn !== latest) return;
      // An unchanged answer leaves alone whatever the reader has selected or opened.
      const text = JSON.stringify(data);
      if (text !== shown) show(draw(data));
      shown = text;
    } catch (error) {
      if (turn !== latest) return;
      shown = undefined;
      show(h(".notice.bad", { role: "alert" }, h("span", error.message), button("Try again", element.reload)));
    }
    element.ariaBusy = null;
  };
  element.reload = () => {
    element.ariaBusy = "true";
    return element.refresh();
  };
  element.reload();
  return element;
}

/** Until the reader leaves the page, and only while the tab is in sight. */
export function every(intervalMs, signal, action) {
  setTimeout(async () => {
    if (signal.aborted) return;
    if (!document.hidden) await action();
    every(intervalMs, signal, action);
  }, intervalMs);
}

/**
 * A region over one of the API's paged lists. `load` gets the query for a page. `restart()` returns to the first page.
 * `draw` gets the page, and the buttons that turn it.
 */
export function pagedRegion(size, load, draw) {
  let trail = [{ page: 1, page_size: size }];

  async function loadPage() {
    const page = await load(trail.at(-1));
    if (page.results.length || trail.length === 1) return page;
    trail.pop();
    return loadPage();
  }

  async function turn(newTrail) {
    trail = newTrail;
    await element.reload();
    element.scrollIntoView({ block: "start" });
  }

  function pager({ next }) {
    const following = next && Object.fromEntries(new URL(next).searchParams);
    const back = trail.length > 1 && button("Previous", () => turn(trail.slice(0, -1)));
    const forward = next && button("Next", () => turn([...trail, following]));
    return (
      (back || forward) &&
      h("nav.pager", { "aria-label": "Pages" }, h("span.muted", `Page ${trail.length}`), back, forward)
    );
  }

  const element = region(loadPage, (page) => draw(page, pager(page)));
  element.isOnFirstPage = () => trail.length === 1;
  element.restart = () => {
    trail = trail.slice(0, 1);
    return element.reload();
  };
  return element;
}

/** One page of a list that the API gives whole, in the shape of those that it pages. */
export function pageOf(items, { page, page_size }) {
  const next = page * page_size < items.length && `${location.origin}/?page=${Number(page) + 1}&page_size=${page_size}`;
  return { results: items.slice((page - 1) * page_size, page * page_size), next };
}

import { h, svg } from "./dom.js";

const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const OUTLINES = {
  overview: "M3 13h4l3-8 4 14 3-6h4",
  users: `${ring(12, 8, 4)}M4.5 20.5c1-4 4-5.5 7.5-5.5s6.5 1.5 7.5 5.5`,
  memories: "M12 4l9 4.5-9 4.5-9-4.5zM3 12.5l9 4.5 9-4.5M3 16.5l9 4.5 9-4.5",
  search: `${ring(11, 11, 6.5)}M16 16l4.5 4.5`,
  flagged: "M6 21V4h13l-3 4.5 3 4.5H6",
  chat: "M4 5h16v11h-9l-4 4v-4H4z",
  blocks: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  ledger: "M9 6h11M9 12h11M9 18h11M4.5 6h.1M4.5 12h.1M4.5 18h.1",
  keys: `${ring(8, 15, 4.5)}M11.5 12L20 4M16.5 7.5l3 3`,
  projects: "M3 6h6l2 2.5h10V19H3z",
  webhooks: "M13 3L5 13.5h6.5L11 21l8-10.5h-6.5z",
  models: "M7 7h10v10H7zM10 3v4M14 3v4M10 17v4M14 17v4M3 10h4M3 14h4M17 10h4M17 14h4",
  add: "M12 5v14M5 12h14",
  edit: "M4 20l1-4.5L16.5 4 20 7.5 8.5 19zM14 6.5l3.5 3.5",
  erase: "M4 7h16M9 7V4h6v3M6.5 7l1 13h9l1-13",
  close: "M6 6l12 12M18 6L6 18",
  check: "M5 12.5l4.5 4.5L19 7.5",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  theme: `${ring(12, 12, 8.5)}M12 3.5v17M12 9l5-4M12 14l8-6M12 19l8.5-6.5`,
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9.5",
  menu: "M4 7h16M4 12h16M4 17h16",
};

export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: OUTLINES[name] }));

export const brand = () =>
  h(".brand", h("img", { src: document.querySelector("link[rel=icon]").href, alt: "" }), "Retentive");

// A page's address is in the fragment, which the server never sees. It may hold ids, but never content.

import { queryOf } from "./api.js";

export const linkTo = (page, parameters = {}) => `#/${page}?${queryOf(parameters)}`.replace(/\?$/, "");

export function currentLink() {
  const [, page, query] = /^#?\/?([^?]*)(.*)$/s.exec(location.hash);
  return { page, parameters: Object.fromEntries(new URLSearchParams(query)) };
}

/** Changes the address without drawing the page again. */
export const noteParameters = (parameters) => history.replaceState(null, "", linkTo(currentLink().page, parameters));

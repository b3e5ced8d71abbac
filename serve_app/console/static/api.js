// Calls the server, with the key in a header.

import { session, setAccount, signOut } from "./session.js";

/** A template tag that encodes each id as one part of a path. */
export function path(parts, ...ids) {
  // A browser would resolve these, even encoded, and so send a delete to whatever lies above.
  if (ids.some((id) => id === "." || id === "..")) throw new Error("A browser cannot address an id that is only dots.");
  return String.raw(parts, ...ids.map(encodeURIComponent));
}

export const queryOf = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value != null));

/** Keeps the digits of an integer too large for JavaScript, so that editing metadata does not round it. */
export const parseJson = (text) =>
  JSON.parse(text, (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && context ? JSON.rawJSON(context.source) : value,
  );

export async function send(method, route, { query, body, signal, key = session.key } = {}) {
  const headers = { Authorization: `Bearer ${key}`, "Content-Type": "application/json" };
  const options = { method, headers, body: body && JSON.stringify(body), signal, cache: "no-store" };
  const response = await fetch(query ? `${route}?${queryOf(query)}` : route, options).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.ok) return response;
  if (response.status === 401) signOut("The key is no longer accepted.");
  const fault = await response.json().catch(() => ({}));
  throw new Error(fault.detail ?? fault.error?.message ?? fault.error ?? `The server answered ${response.status}.`);
}

export const call = async (...request) => parseJson(await (await send(...request)).text());
export const get = (route, query) => call("GET", route, { query });
export const post = (route, body, query) => call("POST", route, { body, query });
export const put = (route, body, query) => call("PUT", route, { body, query });
export const remove = (route, query) => call("DELETE", route, { query });

export const loadAccount = async () => setAccount(await get("/api/v1/account"));

/** Yields the name and data of each server-sent event. */
export async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const frames = (rest + read.value).split("\n\n");
    rest = frames.pop();
    for (const [name, data] of frames.map((frame) => frame.split("\n"))) {
      yield [name.slice("event: ".length), JSON.parse(data.slice("data: ".length))];
    }
  }
}

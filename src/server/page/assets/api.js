// Calls the server. The token comes in the printed link, and is kept for this origin alone.

const TOKEN = "convo-token";

/** Moves a token out of the address bar, so that a link to a turn can be shared without it. */
export function takeToken() {
  const fields = new URLSearchParams(location.hash.slice(1));
  if (!fields.has("token")) return;
  localStorage.setItem(TOKEN, fields.get("token"));
  fields.delete("token");
  history.replaceState(null, "", `#${fields}`);
}

/** A tag for paths, which escapes what is put into them. */
export const path = (pieces, ...values) => String.raw(pieces, ...values.map(encodeURIComponent));

export async function request(method, url, query = {}, body = undefined) {
  const fields = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  const headers = { Authorization: `Bearer ${localStorage.getItem(TOKEN)}` };
  const response = await fetch(`${url}?${fields}`, { method, headers, body: JSON.stringify(body) });
  if (response.ok) return response;
  const { error } = await response.json();
  throw Object.assign(new Error(error[0].toUpperCase() + error.slice(1)), { status: response.status });
}

export const get = async (url, query) => (await request("GET", url, query)).json();

export const send = async (method, url, query, body) => (await request(method, url, query, body)).json();

/** For the user's own JSON, whose numbers must be shown with every digit that they have. */
export const getExact = async (url, query) => parseExact(await (await request("GET", url, query)).text());

export function parseExact(text) {
  const keepDigits = (_, value, context) =>
    typeof value === "number" && JSON.rawJSON ? JSON.rawJSON(context.source) : value;
  return JSON.parse(text, keepDigits);
}

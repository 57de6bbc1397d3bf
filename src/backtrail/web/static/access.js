// Holding the token, and sending it. It is never in a cookie, which every port of 127.0.0.1 would receive.

const isFramed = window.top !== window;

// A frame keeps to its own tab's storage, so that another local site cannot frame a page that is let in.
// Storage may be refused altogether there.
export function stored(name, value) {
  try {
    const shelf = isFramed ? sessionStorage : localStorage;
    if (value !== undefined) shelf.setItem(name, value);
    return shelf.getItem(name);
  } catch {
    return null;
  }
}

let token = history.state?.token ?? null;

const current = () => stored("token") ?? token;

// A history entry survives a reload, and needs no leave to store anything.
export const withToken = (state) => (stored("token") ? state : { ...state, token });

export function keepToken(accepted) {
  token = accepted;
  stored("token", accepted);
}

export const hasToken = () => Boolean(current());

export function request(url, options = {}) {
  return fetch(url, { ...options, headers: { "X-Api-Token": current() ?? "", ...options.headers } });
}

export const UNREACHABLE = "The server does not answer. Start it again with `backtrail serve`.";

// Throws an error whose message is fit to show.
export async function demand(url, body, signal) {
  const options = body && { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const response = await request(url, { ...options, signal }).catch(() => Promise.reject(new Error(UNREACHABLE)));
  if (response.ok) return response;
  const reply = await response.json().catch(() => ({}));
  throw new Error(reply.error ?? `The server answered ${response.status}. Reload the page.`);
}

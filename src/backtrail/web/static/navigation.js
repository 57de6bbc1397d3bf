// A browser cannot add a header to its own navigations, so pages are fetched here and put in place.
// After each, the document gets a "shown" event whose detail is "arrive", "change", "refresh", "return",
// or "restore" for a page that was fetched anew and shown at the reader's place.

import { UNREACHABLE, request, withToken } from "./access.js";
import { toast } from "./messages.js";
import { morph } from "./morph.js";
import { covering, currentPlace, goTo } from "./place.js";

const PAGES_KEPT = 12;
const SCROLLING_PAUSE = 350; // Safari allows about three changes of the history a second
const OWN_PAUSE = 70;
const TEAM_PAUSE = 400; // each try goes to a hub

export const typingPause = () => (new URLSearchParams(location.search).has("team") ? TEAM_PAUSE : OWN_PAUSE);

const query = document.getElementById("query");
const left = new Map(); // pages by history entry, as the user left them
let entry, shownEntry, loading, typing, scrolling;

export const main = () => document.querySelector("main");
export const isDoor = () => "door" in main().dataset;
export const parse = (html) => new DOMParser().parseFromString(html, "text/html");

export function announce(how) {
  shownEntry = entry;
  document.dispatchEvent(new CustomEvent("shown", { detail: how }));
}

export function setAddress(url, isNewEntry = false) {
  const before = isNewEntry ? null : history.state;
  entry = before?.entry ?? Math.random();
  history[isNewEntry ? "pushState" : "replaceState"](withToken({ entry, place: before?.place }), "", url);
}

// In the history entry, which outlives a reload.
function savePlace() {
  clearTimeout(scrolling);
  if (entry === shownEntry && !isDoor()) history.replaceState({ ...history.state, place: currentPlace() }, "");
}

function leave() {
  left.delete(shownEntry);
  left.set(shownEntry, { page: main(), place: currentPlace(), typed: query.value });
  if (left.size > PAGES_KEPT) left.delete(left.keys().next().value);
}

function cancel() {
  clearTimeout(typing);
  loading?.abort();
  loading = null;
  document.body.classList.remove("is-loading");
}

// Null if a later request took over, or the server is away.
async function load(url, isQuiet) {
  loading?.abort();
  const own = (loading = new AbortController());
  document.body.classList.toggle("is-loading", !isQuiet);
  try {
    const response = await request(url, { signal: own.signal });
    const text = await response.text();
    if (!response.headers.get("Content-Type").startsWith("text/html")) return toast(JSON.parse(text).error);
    return parse(text);
  } catch {
    if (!own.signal.aborted && !isQuiet) toast(UNREACHABLE);
    return null;
  } finally {
    if (loading === own) {
      loading = null;
      document.body.classList.remove("is-loading");
    }
  }
}

function show(fresh, how, keepsQuery, place) {
  const script = (page) => page.querySelector("script[type=module]").getAttribute("src");
  if (script(fresh) !== script(document)) return location.reload(); // backtrail was upgraded
  if (!keepsQuery) query.value = fresh.getElementById("query").value;
  if (how === "arrive") {
    main().replaceWith(fresh.querySelector("main"));
    scrollTo(0, 0);
  } else {
    morph(main(), fresh.querySelector("main"), how === "refresh");
  }
  if (place) goTo(place);
  announce(place ? "restore" : how);
}

// `inPlace` changes this page rather than leaving it, and adds no history entry. `source` is what is fetched.
// Returns whether the page was shown.
export async function visit(url, { inPlace = false, keepsQuery = false, place, source = covering(url, place) } = {}) {
  if (!keepsQuery) clearTimeout(typing);
  const fresh = await load(source);
  if (!fresh) return false;
  const isNewEntry = !inPlace && new URL(url, location).href !== location.href;
  if (isNewEntry) {
    savePlace();
    leave();
  }
  setAddress(url, isNewEntry);
  show(fresh, inPlace ? "change" : "arrive", keepsQuery, place);
  return true;
}

// After a reload, or a step back to a page that is no longer kept.
export const revisit = () => visit(location.href, { place: history.state?.place });

// `data-steady` on a link or form keeps the view still, while Back undoes the step.
const steadily = (element) => element.hasAttribute("data-steady") && { inPlace: false, place: { ...currentPlace(), row: null } };

export async function refresh() {
  if (document.body.matches(".is-loading")) return; // the user is on the way to another page
  const fresh = await load(location.href, true);
  if (fresh) show(fresh, "refresh", true);
}

export function submit(form) {
  clearTimeout(typing);
  if (!form.isConnected) return;
  const url = new URL(form.getAttribute("action"), location);
  for (const [name, value] of new FormData(form)) {
    if (value && !url.searchParams.getAll(name).includes(value)) url.searchParams.append(name, value);
  }
  const inPlace = form.id !== "search" || url.pathname === location.pathname;
  return visit(url, { inPlace, keepsQuery: true, ...steadily(form) });
}

history.scrollRestoration = "manual";

addEventListener("popstate", async () => {
  cancel();
  leave();
  setAddress(location.href);
  const before = left.get(entry);
  if (!before) return revisit();
  main().replaceWith(before.page);
  query.value = before.typed;
  goTo(before.place);
  announce("return");
});

for (const type of ["scroll", "focusin", "toggle"]) {
  const saveSoon = () => {
    clearTimeout(scrolling);
    scrolling = setTimeout(savePlace, SCROLLING_PAUSE);
  };
  document.addEventListener(type, saveSoon, true);
}
addEventListener("beforeunload", savePlace);

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/']:not([download])");
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  const url = link.getAttribute("href");
  if (!link.hasAttribute("data-anchor")) return visit(url, { ...steadily(link) });
  setAddress(url);
  document.querySelector("[data-focus]")?.removeAttribute("data-focus");
  link.closest("[data-row]").toggleAttribute("data-focus");
});

document.addEventListener("input", ({ target }) => {
  const form = target.form;
  if (!form?.matches("[data-live]")) return;
  clearTimeout(typing);
  if (!target.checkValidity()) return; // a year that is half typed
  // A date and a menu's span are two ways to set one filter.
  for (const other of form.elements) if (other !== target && other.name === target.name) other.value = "";
  typing = setTimeout(() => submit(form), typingPause());
});

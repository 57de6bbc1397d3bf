// Find in a session. The server says which turns match, and the matches inside a turn are visited here.

import { matchesIn, reveal } from "./marks.js";
import { main, typingPause, visit } from "./navigation.js";
import { covering, currentPlace, goTo } from "./place.js";

let origin; // where the reader was when they began to type
let typing;
let current = 0;

const focus = () => main().querySelector("#turns [data-focus]");
const isFinding = () => new URLSearchParams(location.search).has("find");

function showMatch(number, { scrolls = true } = {}) {
  const matches = focus() && isFinding() ? matchesIn(focus()) : [];
  current = number < 0 ? matches.length - 1 : Math.min(number, matches.length - 1);
  const match = matches[current];
  CSS.highlights?.set("current", new Highlight(...(match ? [match.range] : [])));
  const label = document.getElementById("occurrence");
  if (label) label.textContent = matches.length > 1 ? ` · match ${current + 1} of ${matches.length}` : "";
  if (match && scrolls) reveal(match);
}

async function find(form) {
  clearTimeout(typing);
  if (!form.isConnected) return;
  const text = form.elements.find.value;
  const url = new URL(form.getAttribute("action"), location);
  if (!text.trim()) {
    origin = null;
    return visit(url, { inPlace: true, place: currentPlace() });
  }
  const began = (origin ??= currentPlace());
  url.searchParams.set("find", text);
  if (began.near) url.searchParams.set("from", began.near);
  if ((await visit(url, { inPlace: true, source: covering(url, { open: began.open }) })) && !focus()) goTo(began);
}

async function step(link) {
  const by = link.id === "next-match" ? 1 : -1;
  origin = null;
  if (focus() && matchesIn(focus())[current + by]) return showMatch(current + by);
  if ((await visit(link.getAttribute("href"), { inPlace: true })) && by < 0) showMatch(-1);
}

export function submitFind(form) {
  const isShown = new URLSearchParams(location.search).get("find") === form.elements.find.value;
  if (isShown) document.getElementById("next-match")?.click();
  else find(form);
}

document.addEventListener("input", ({ target }) => {
  if (target.id !== "find-text") return;
  clearTimeout(typing);
  typing = setTimeout(() => find(target.form), typingPause());
});

document.addEventListener("focusout", ({ target }) => target.id === "find-text" && (origin = null));

// Before the handler that follows links.
document.addEventListener(
  "click",
  (event) => {
    if (!event.target.matches("#next-match, #previous-match")) return;
    event.preventDefault();
    step(event.target);
  },
  true,
);

document.addEventListener("shown", ({ detail }) => {
  const isNew = detail === "arrive" || detail === "change";
  showMatch(isNew ? 0 : Math.max(current, 0), { scrolls: isNew });
});

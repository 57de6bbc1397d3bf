// The keyboard. The current row is simply the one that has the focus.

import { main, visit } from "./navigation.js";
import { upperEdge } from "./place.js";

const ACTION_KEYS = { o: "open", c: "copy", p: "pin", r: "rename", d: "aside" };
const LINK_KEYS = { n: "next-match", N: "previous-match", g: "first-turn", G: "last-turn", v: "other-view" };

const byId = (id) => document.getElementById(id);
const currentRow = () => document.activeElement.closest("[data-row]");

export function step(by) {
  const rows = [...main().querySelectorAll("[data-row]")];
  const edge = upperEdge();
  const inView = () => rows.find((row) => row.getBoundingClientRect().bottom > edge + 8);
  const row = currentRow() ? rows[rows.indexOf(currentRow()) + by] : inView();
  row?.focus({ preventScroll: true, focusVisible: true });
  row?.scrollIntoView({ block: row.offsetHeight > innerHeight * 0.8 ? "start" : "nearest" });
}

function enter(field) {
  field?.focus();
  field?.select();
}

function activate(row) {
  const fold = row.querySelector(":scope > details");
  if (fold) fold.open = !fold.open;
  else row.querySelector("[data-main], [data-anchor]")?.click();
}

function commandFor({ key, target }) {
  if (key in ACTION_KEYS) {
    const owner = document.querySelector(".session-bar") ?? currentRow();
    return () => owner?.querySelector(`[data-action=${ACTION_KEYS[key]}]`)?.click();
  }
  if (key in LINK_KEYS) return () => byId(LINK_KEYS[key])?.click();
  if (/^[1-6]$/.test(key)) return () => document.querySelectorAll(".masthead nav a")[key - 1].click();
  if (key === "Enter") return target.matches("[data-row]") && (() => activate(target));
  return {
    "/": () => enter(byId("query")),
    "?": () => byId("keys").showModal(),
    b: async () => {
      if (!byId("target")) await visit("/blame");
      enter(byId("target"));
    },
    s: () => visit("/set-aside"),
    u: () => (currentRow()?.querySelector("[data-action=restore]") ?? document.querySelector("#toast button"))?.click(),
    j: () => step(1),
    k: () => step(-1),
    f: () => enter(byId("find-text")),
    a: async () => {
      if (!byId("question")) await visit("/search");
      enter(byId("question"));
    },
  }[key];
}

function commandInField({ key, target, shiftKey }) {
  if (key === "Escape") return () => target.blur();
  if (key === "ArrowDown" && target.id === "query") return () => step(1);
  if (key === "Enter" && shiftKey && target.id === "find-text") return () => byId("previous-match")?.click();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || document.querySelector("dialog[open]")) return;
  const isTyping = event.target.matches("input:not([type=checkbox]), select, textarea");
  const command = isTyping ? commandInField(event) : commandFor(event);
  if (!command) return;
  event.preventDefault();
  command();
});

// Starts the app: takes the token out of the address, or gets past the door with the one it holds.

import { hasToken, keepToken, request } from "./access.js";
import "./actions.js";
import { ask } from "./ask.js";
import { step } from "./keys.js";
import "./live.js";
import { toast } from "./messages.js";
import { announce, isDoor, main, revisit, setAddress, submit, visit } from "./navigation.js";
import "./transcript.js";
// After the transcript's, whose "shown" handler scrolls to the turn before this one scrolls to the match.
import { submitFind } from "./find.js";

async function tryLink(form) {
  const typed = form.elements.link.value.trim();
  const token = typed.match(/^(?:.*[?&]token=)?([\w-]+)(?:[&#].*)?$/)?.[1] ?? "";
  const response = await request("/api/changes", { headers: { "X-Api-Token": token } }).catch(() => null);
  if (!response?.ok) return toast("That is not the link. Copy all that `backtrail serve --url` prints.");
  keepToken(token);
  visit(location.href);
}

const SUBMITS = {
  ask,
  door: tryLink,
  async search(form) {
    await submit(form);
    step(1);
  },
  find: submitFind,
};

document.addEventListener("submit", (event) => {
  if (event.target.closest("dialog")) return;
  event.preventDefault();
  (SUBMITS[event.target.id] ?? submit)(event.target);
});

// A field has one line, but an error is known by its lines. The server reads the sign as a line break.
// Of a long error both ends are kept, since either may hold the cause.
document.getElementById("query").addEventListener("paste", (event) => {
  const lines = event.clipboardData.getData("text").trim().split(/\s*\n\s*/);
  if (lines.length < 2) return;
  event.preventDefault();
  const join = () => lines.join(" ⏎ ");
  lines.splice(200, lines.length - 400);
  while (lines.length > 2 && join().length > event.target.maxLength) lines.splice(lines.length >> 1, 1);
  document.execCommand("insertText", false, join()); // unlike setting the value, this can be undone
});

document.addEventListener("shown", ({ detail }) => {
  document.body.classList.toggle("is-locked", isDoor());
  for (const link of document.querySelectorAll(".masthead nav a")) {
    link.ariaCurrent = link.firstChild.data === main().dataset.section ? "page" : null;
  }
  const query = document.getElementById("query");
  if (detail === "arrive" && location.pathname === "/search" && !query.value && !isDoor()) query.focus();
});

const address = new URL(location);
const offered = address.searchParams.get("token");
// Only a token that the server took replaces the stored one: any site can link here with another.
if (offered && !isDoor()) keepToken(offered);
address.searchParams.delete("token");
setAddress(offered === null ? location.href : address);
if (isDoor() && hasToken()) revisit();
else announce("arrive");

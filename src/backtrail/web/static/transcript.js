// A session's pages: more turns as the reader scrolls or the agent writes, and a fold's content on demand.

import { demand } from "./access.js";
import { densest, markWords, matchesIn, reveal } from "./marks.js";
import { toast } from "./messages.js";
import { morph } from "./morph.js";
import { main, parse } from "./navigation.js";
import { covering, unfoldedNumbers } from "./place.js";

// The last few turns may still change: a reply grows, or is taken back.
const UNSETTLED_TURNS = 8;
const MOST_PENDING = 30;

const fetchPage = async (url) => parse(await (await demand(url)).text());
const fetchTurns = async (url) => [...(await fetchPage(url)).getElementById("turns").children];
const isAtEnd = () => innerHeight + scrollY >= document.documentElement.scrollHeight - 80;
const toEnd = () => scrollTo(0, document.documentElement.scrollHeight);

const edges = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => extend(entry.target)),
  { rootMargin: "600px 0px" },
);

function watchEdges() {
  edges.disconnect();
  for (const edge of main().querySelectorAll("[data-more]")) edges.observe(edge);
}

async function extend(edge) {
  edges.unobserve(edge);
  const url = edge.dataset.more;
  const turns = await fetchTurns(asShown(url)).catch((error) => toast(error.message));
  if (!turns || !edge.isConnected || edge.dataset.more !== url) return;
  const steady = edge.nextElementSibling ?? edge.previousElementSibling;
  const top = steady.getBoundingClientRect().top;
  const isNew = (turn) => (turn.id ? !document.getElementById(turn.id) : turn.dataset.key === edge.dataset.key);
  edge.replaceWith(...turns.filter(isNew));
  scrollBy(0, steady.getBoundingClientRect().top - top);
  watchEdges();
  markWords();
}

// The address of turns as the page has them: unfolded, in focus, and with what was found in their subagents.
function asShown(source, parameters = []) {
  const url = covering(source, { open: unfoldedNumbers() });
  const turn = main().querySelector("#turns [data-focus]")?.dataset.number;
  const find = new URLSearchParams(location.search).get("find");
  for (const [name, value] of [["turn", turn], ["find", find], ...parameters]) if (value) url.searchParams.append(name, value);
  return url;
}

// Takes in the end of the conversation, and the results of earlier calls that were still running.
async function follow(list) {
  const [address, last] = [location.href, list.lastElementChild];
  const tail = last?.dataset.more ? null : [...list.querySelectorAll(".turn")].slice(-UNSETTLED_TURNS);
  const pending = [...list.querySelectorAll("[data-pending]")].filter((turn) => !tail?.includes(turn)).slice(-MOST_PENDING);
  const fetched = (parameters) => fetchTurns(asShown(list.dataset.source, parameters));
  const [ending, results] = await Promise.all([
    tail ? fetched([["start", tail[0]?.dataset.place]]) : [],
    pending.length ? fetched(pending.map((turn) => ["only", turn.dataset.number])) : [],
  ]).catch(() => []);
  if (!ending || !list.isConnected || location.href !== address || list.lastElementChild !== last) return;
  const wasAtEnd = isAtEnd();
  for (const old of tail ?? []) if (!ending.some((turn) => turn.id === old.id)) old.remove();
  for (const turn of [...results, ...ending]) {
    const old = turn.id && document.getElementById(turn.id);
    if (old) morph(old, turn, true);
    else if (turn.dataset.key !== "earlier") list.append(turn);
  }
  if (wasAtEnd && list.lastElementChild !== last) toEnd();
  list.querySelectorAll("details[open][data-lazy]").forEach(fill);
  watchEdges();
  markWords();
}

async function fill(fold) {
  const row = fold.parentElement;
  const page = await fetchPage(asShown(fold.dataset.lazy)).catch((error) => toast(error.message));
  const fresh = page?.getElementById(row.id);
  if (!fresh || !row.isConnected) return;
  morph(row, fresh, true);
  markWords();
}

// The turn or file that the address names, or else the match in the part that it names.
function showTarget() {
  const given = new URLSearchParams(location.search);
  const focus = main().querySelector("[data-focus]");
  const target = focus ?? document.getElementById(given.get("part"));
  if (focus) {
    focus.scrollIntoView({ block: focus.offsetHeight < innerHeight * 0.6 ? "center" : "start" });
    if (!document.activeElement.matches("input")) focus.focus({ preventScroll: true, focusVisible: false });
  } else if (!target && main().querySelector("[data-at-end]")) {
    toEnd();
  }
  const match = target && !given.has("find") && densest(matchesIn(target));
  if (match) reveal(match);
}

document.addEventListener("toggle", ({ target }) => target.matches("[open][data-lazy]") && fill(target), true);

document.addEventListener("shown", ({ detail }) => {
  markWords();
  const list = document.getElementById("turns");
  if (detail === "arrive" || detail === "change") showTarget();
  else if (list && detail === "refresh") follow(list);
  watchEdges();
});

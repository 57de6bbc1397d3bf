// Follows the server's state: reloads a page that is behind, counts who waits, and raises notifications.

import { UNREACHABLE, request, stored } from "./access.js";
import { banner, toast } from "./messages.js";
import { main, refresh, visit } from "./navigation.js";

const RETRY = 2000;
// Git's state and the passing of time change a page without any word from the server.
const LONGEST_UNCHANGED = 60_000;

const bell = document.getElementById("bell");
const tabs = new BroadcastChannel("server-state");
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
let server, timer, poll;
let isListening = false;
let shownAt = Date.now();
let cost = 0;

const notifies = () => window.Notification?.permission === "granted" && stored("notify") === "true";

function showCounts() {
  const badge = document.getElementById("running-count");
  const page = main().dataset;
  const isKnown = server?.states && !("door" in page);
  const waiting = isKnown ? server.needs : server?.isAway ? 0 : Number(page.waiting);
  document.title = (waiting ? `(${waiting}) ` : "") + page.name;
  badge.hidden = !isKnown || !(server.running || waiting);
  badge.textContent = waiting || server?.running;
  badge.title = waiting ? "Need you" : "Running";
  badge.classList.toggle("waiting", waiting > 0);
}

function keepUp() {
  clearTimeout(timer);
  const page = main().dataset;
  if (!server || server.isAway || document.hidden || !("pace" in page)) return;
  const isBehind = page.content !== server.content || page.indexing !== String(server.indexing);
  // A slow page is reloaded less often, so that a busy agent cannot keep the server busy too.
  const gap = page.states !== server.states ? 0 : isBehind ? Math.max(page.pace * 1000, 4 * cost) : LONGEST_UNCHANGED;
  const isError = !("content" in page);
  timer = setTimeout(catchUp, Math.max(isError ? RETRY : 100, gap) - (Date.now() - shownAt));
}

async function catchUp() {
  const started = Date.now();
  await refresh();
  shownAt = Date.now();
  cost = shownAt - started;
  keepUp();
}

function receive(next) {
  server = next;
  banner(server.problem ?? (server.indexing ? "Reading your history. Pages fill in as it goes." : null), !server.problem);
  showCounts();
  keepUp();
}

function raise(notice) {
  const shown = new Notification(notice.headline, { body: notice.body, tag: notice.id });
  shown.onclick = () => {
    focus();
    visit(notice.url);
  };
}

async function nextState(after) {
  poll = new AbortController();
  const query = new URLSearchParams({ after, notifies: notifies() });
  try {
    const response = await request(`/api/changes?${query}`, { signal: poll.signal });
    if (response.ok) return await response.json();
    return { isAway: true, problem: "The token has changed. Open the link from `backtrail serve --url`." };
  } catch {
    return poll.signal.aborted ? server : { isAway: true, problem: UNREACHABLE };
  }
}

async function listen() {
  for (;;) {
    const next = await nextState(server?.id ?? "");
    if (!next) continue;
    const known = server?.notices?.map((notice) => notice.id);
    if (known && notifies()) next.notices?.filter((notice) => !known.includes(notice.id)).forEach(raise);
    tabs.postMessage(next);
    receive(next);
    await pause(next.isAway ? RETRY : 50);
  }
}

// One tab listens for all: a browser allows only six connections to a server. A frame may be refused the lock.
async function start() {
  isListening = true;
  receive(await nextState(""));
  try {
    await navigator.locks.request("listener", listen);
  } catch {
    listen();
  }
}

tabs.onmessage = ({ data }) => {
  if (data !== "bell") return receive(data);
  bell.setAttribute("aria-pressed", notifies());
  poll?.abort(); // so that the server learns who notifies
};

bell.setAttribute("aria-pressed", notifies());
bell.addEventListener("click", async () => {
  const isWanted = !notifies();
  if (isWanted) await window.Notification?.requestPermission();
  stored("notify", isWanted);
  tabs.postMessage("bell");
  tabs.onmessage({ data: "bell" });
  if (notifies()) toast("You will be told when a session needs you.");
  else toast(isWanted ? "Notifications are blocked here. `backtrail serve --notify` raises them on the desktop." : "Notifications are off.");
});

document.addEventListener("visibilitychange", keepUp);
document.addEventListener("shown", ({ detail }) => {
  if (detail !== "return") shownAt = Date.now();
  if (!isListening && !("door" in main().dataset)) start();
  showCounts();
  keepUp();
});

// The Ask box. The passages show at once, and a model's answer takes their place unless it is stopped.

import { demand } from "./access.js";
import { setText } from "./messages.js";
import { parse } from "./navigation.js";

let asking; // the request under way
let kept; // the box that was last asked in, and the search that it stands beside

const searched = () => new URLSearchParams(location.search).get("q");

export async function ask(form) {
  const box = form.parentElement;
  const [answer, stop] = [box.querySelector("#answer"), box.querySelector("#stop")];
  const search = new FormData(document.getElementById("search"));
  const question = form.elements.question.value.trim() || search.get("q").trim();
  if (!question) return form.elements.question.focus();
  const chosen = (name) => search.getAll(name).filter(Boolean);
  const filters = Object.fromEntries(["project", "branch", "since", "until"].map((name) => [name, chosen(name).at(-1)]));

  asking?.abort();
  const own = (asking = new AbortController());
  const show = async (route) => {
    const response = await demand(route, { question, sources: chosen("source"), ...filters }, own.signal);
    answer.replaceChildren(...parse(await response.text()).body.childNodes);
  };
  const say = (text, kind) => {
    const line = Object.assign(document.createElement("p"), { className: kind });
    setText(line, text);
    const writing = answer.querySelector("[data-writing]");
    if (writing) writing.replaceWith(line);
    else answer.replaceChildren(line);
  };

  kept = { box, searched: searched() };
  answer.replaceChildren();
  say("Reading your history…", "muted");
  stop.hidden = false;
  try {
    await show("/passages");
    if (answer.querySelector("[data-writing]")) await show("/ask");
  } catch (error) {
    if (asking === own) say(own.signal.aborted ? "Stopped before an answer was written." : error.message, "warning small");
  } finally {
    if (asking === own) {
      asking = null;
      if (stop === document.activeElement) form.elements.question.focus();
      stop.hidden = true;
    }
  }
}

document.addEventListener("click", ({ target }) => target.id === "stop" && asking?.abort());
document.addEventListener("keydown", ({ key }) => key === "Escape" && kept?.box.isConnected && asking?.abort());

// The box goes along to the other pages of the same search. The page that it leaves keeps a copy.
document.addEventListener("shown", () => {
  const box = document.getElementById("asking");
  if (!box || !kept) return;
  if (box === kept.box) kept.searched = searched();
  else if (kept.searched === searched()) {
    kept.box.replaceWith(kept.box.cloneNode(true));
    box.replaceWith(kept.box);
  }
});

"use strict";

// The same steps as clock.duration, so that a time does not jump when the script takes over.
function duration(seconds) {
  if (seconds < 60) return `${Math.max(0, Math.floor(seconds))} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 2 * 86400) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86400)} days`;
}

function updateTimes() {
  for (const time of document.querySelectorAll("time[data-age], time[data-elapsed]")) {
    const seconds = (Date.now() - Date.parse(time.dateTime)) / 1000;
    const age = seconds < 60 ? "just now" : `${duration(seconds)} ago`;
    time.textContent = "age" in time.dataset ? age : duration(seconds);
  }
}

async function copyText(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // Some browsers and embedded frames allow only the older way.
    const field = document.body.appendChild(document.createElement("textarea"));
    field.value = text;
    field.select();
    const copied = document.execCommand("copy");
    field.remove();
    return copied;
  }
}

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  button.dataset.label ??= button.textContent;
  if (await copyText(button.dataset.copy)) {
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = button.dataset.label), 1500);
  } else {
    prompt("Copy this command:", button.dataset.copy);
  }
  button.focus();
});

document.addEventListener("input", ({ target }) => {
  if (!target.dataset.filter) return;
  const words = target.value.toLowerCase().split(/\s+/);
  for (const item of document.querySelectorAll(target.dataset.filter)) {
    const text = item.textContent.toLowerCase();
    item.hidden = !words.every((word) => text.includes(word));
  }
});

// A link to a folded call unfolds it.
addEventListener("hashchange", () => document.querySelector("details:target")?.toggleAttribute("open", true));

updateTimes();
setInterval(updateTimes, 10000);

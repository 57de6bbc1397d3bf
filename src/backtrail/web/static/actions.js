// A session's buttons and their dialogs, and exports.

import { demand } from "./access.js";
import { setText, toast } from "./messages.js";
import { refresh } from "./navigation.js";

const DOUBLE_CLICK = 1000;
let openedAt = -Infinity;

const change = async (route, session, body) =>
  (await demand(`/api/${route}/${encodeURIComponent(session.session)}`, body)).json();

// `act` gets the value of the button that was pressed, and returns the arguments for a toast.
function showDialog(name, session, act) {
  const dialog = document.getElementById(name);
  const form = dialog.querySelector("form");
  form.reset();
  dialog.querySelector(".subject").textContent = session.title;
  dialog.querySelector(".failure").replaceChildren();
  form.onsubmit = async (event) => {
    event.preventDefault();
    try {
      const said = await act(event.submitter.value, form.elements);
      dialog.close();
      toast(...said);
      refresh();
    } catch (error) {
      setText(dialog.querySelector(".failure"), error.message);
    }
  };
  present(dialog);
  return form;
}

function present(dialog) {
  openedAt = performance.now();
  dialog.showModal();
}

const ACTIONS = {
  async open(session) {
    const opened = await change("open", session, {});
    toast(opened.attach ? `${opened.message} Attach with \`${opened.attach.command}\`` : opened.message);
  },

  async copy(session) {
    const focused = document.activeElement;
    toast((await copyText(session.command)) ? "Copied the command." : `Copy this: \`${session.command}\``);
    focused.focus();
  },

  pin(session) {
    const form = showDialog("pin", session, async (choice, fields) => {
      await change(choice, session, choice === "pin" ? { note: fields.note.value } : {});
      return [choice === "pin" ? "Pinned." : "Unpinned."];
    });
    form.elements.note.value = session.note;
    form.querySelector("[value=unpin]").hidden = !("pinned" in session);
  },

  rename(session) {
    const { title } = showDialog("rename", session, async (choice, fields) => {
      const renamed = await change("rename", session, choice === "clear" ? { clear: true } : { title: fields.title.value });
      return [`It is now “${renamed.title}”.`];
    }).elements;
    title.value = session.title;
    title.select();
  },

  aside(session) {
    const form = showDialog("aside", session, async (until, fields) => {
      const project = fields.project.checked;
      const route = until ? "snooze" : "done";
      const result = await change(route, session, { until: until || null, project });
      const undo = () => report(async () => tell(await change(route, session, { undo: true, project })));
      return [result.message, undo];
    });
    form.querySelector(".primary").focus();
  },

  // A session that went with its project has no mark of its own to lift.
  async restore({ scope, target, route }) {
    const lift = async () => (await demand("/api/restore", { scope, target })).json();
    await tell(await (route === "mark" ? lift() : change("done", { session: target }, { undo: true })));
  },
};

function tell(result) {
  toast(result.message);
  return refresh();
}

async function report(work) {
  try {
    await work();
  } catch (error) {
    toast(error.message);
  }
}

async function download(link) {
  const response = await demand(link.href);
  const [, name] = response.headers.get("Content-Disposition").match(/filename="(.+)"/);
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

document.addEventListener("click", (event) => {
  const { target } = event;
  const button = target.closest("[data-action]");
  if (button) report(() => ACTIONS[button.dataset.action]({ ...button.parentElement.dataset }));
  if (target.closest("[data-show]")) present(document.getElementById(target.closest("[data-show]").dataset.show));
  if (target.closest("[data-close]")) target.closest("dialog").close();
  if (target.matches("a[download]")) {
    event.preventDefault();
    report(() => download(target));
  }
});

// The second half of a double click lands on the dialog that the first half opened.
function ignoreSecondClick(event) {
  if (event.detail < 2 || event.timeStamp - openedAt > DOUBLE_CLICK || !event.target.closest("dialog")) return;
  event.preventDefault();
  event.stopPropagation();
}
for (const type of ["mousedown", "click"]) addEventListener(type, ignoreSecondClick, true);

// Pressed, not clicked: dragging a selection out of a field must not close its dialog.
document.addEventListener("mousedown", ({ target }) => target.matches("dialog") && target.close());

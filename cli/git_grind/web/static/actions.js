// Sends a form as an action, and shows what came of it.

import { load } from "./live.js";
import { fetchWithToken } from "./token.js";
import { comments, parse } from "./work.js";

const outcome = document.getElementById("outcome");
const NO_ANSWER = "The board did not answer. Once it is back, see whether that was done.";
const OUTDATED = "This task has changed since you saw it, so nothing was done. Read it again, and say that you have.";
// The page changes under its reader. For each verdict on the open task, this has what was there when it was first offered.
const read = new Map();
const failures = new Set();
let beingRead = null;

export function markOutdated() {
  const task = document.querySelector(".detail");
  if (task && task !== beingRead) read.clear();
  beingRead = task ?? beingRead;
  for (const form of document.querySelectorAll(".act[id]")) {
    const id = form.getAttribute("id"); // Its field named "id" hides the property.
    if (!read.has(id)) read.set(id, form.dataset.seen);
    form.classList.toggle("outdated", read.get(id) !== form.dataset.seen);
  }
}

export function reread() {
  read.clear();
  markOutdated();
}

export function dismiss() {
  outcome.hidden = true;
}

// Jobs are listed at the top of the page, where a reader who was told that one has begun may never look.
export function tellOfFailures({ isFirstLook = false } = {}) {
  for (const job of document.querySelectorAll("[data-failed]")) {
    const { failed, title } = job.dataset;
    if (!failures.has(failed) && !isFirstLook) tell(`${title}: it failed.\n${job.querySelector("pre")?.textContent ?? ""}`);
    failures.add(failed);
  }
}

export async function act(form, submitter) {
  if (form.ariaBusy) return;
  if (form.matches(".outdated")) return tell(OUTDATED);
  const { action, seen } = form.dataset;
  const request = Object.fromEntries([...new FormData(form, submitter)].filter(([, value]) => value.trim()));
  if (action === "reject" && !addComments(request)) return tell("Say what has to change, or comment on a line.");
  form.ariaBusy = "true";
  let left; // Names the task as the action left it.
  try {
    const response = await fetchWithToken(`/actions/${action}`, { method: "POST", body: JSON.stringify({ seen, request }) });
    const text = await response.text();
    tell(response.ok ? parse(text) : text, response.ok);
    if (response.ok) left = outcome.querySelector("p").dataset.seen;
  } catch {
    tell(NO_ANSWER);
  }
  form.ariaBusy = null;
  if (left !== undefined) putAway(form);
  // What the reader has done themselves is no news to them, and nor is a verdict that comes back after it.
  const own = [...read.keys()].filter((id) => left && read.get(id) === seen);
  for (const id of own) read.set(id, left);
  await load();
  for (const id of own) if (!document.getElementById(id)) read.delete(id);
  if (document.activeElement === document.body || outcome.querySelector("form")) {
    outcome.querySelector("[data-dismiss]").focus({ preventScroll: true });
  }
}

function addComments(request) {
  request.findings = comments();
  if (request.findings.length) request.reason ??= "See the comments on the lines.";
  return Boolean(request.reason);
}

function putAway(form) {
  const fold = form.closest(".folded");
  form.reset();
  if (form.dataset.action === "reject") for (const comment of document.querySelectorAll(".comment")) comment.remove();
  if (fold) fold.open = false;
  fold?.firstElementChild.focus({ preventScroll: true });
}

export function tell(content, isDone = false) {
  outcome.hidden = false;
  outcome.classList.toggle("refused", !isDone);
  outcome.firstElementChild.replaceChildren(content);
}

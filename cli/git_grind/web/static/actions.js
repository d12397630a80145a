// Sends a form as an action, and shows what came of it.

import { load } from "./live.js";
import { fetchWithToken } from "./token.js";
import { comments, parse } from "./work.js";

const outcome = document.getElementById("outcome");
const NO_ANSWER = "The board did not answer. Once it is back, see whether that was done.";
// The page changes under its reader. A verdict names what was there when they began to read.
const read = new WeakMap();

export function markOutdated() {
  for (const form of document.querySelectorAll(".act[id]")) {
    if (!read.has(form)) read.set(form, form.dataset.seen);
    form.classList.toggle("outdated", read.get(form) !== form.dataset.seen);
  }
}

export function reread(forms = document.querySelectorAll(".act[id]")) {
  for (const form of forms) read.delete(form);
  markOutdated();
}

export function dismiss() {
  outcome.hidden = true;
}

export async function act(form, submitter) {
  if (form.ariaBusy) return;
  const request = Object.fromEntries([...new FormData(form, submitter)].filter(([, value]) => value.trim()));
  if (form.dataset.action === "reject" && !addComments(request)) return tell("Say what has to change, or comment on a line.");
  const upToDate = document.querySelectorAll(".act[id]:not(.outdated)");
  const body = JSON.stringify({ seen: read.get(form) ?? form.dataset.seen, request });
  form.ariaBusy = "true";
  let isDone = false;
  try {
    const response = await fetchWithToken(`/actions/${form.dataset.action}`, { method: "POST", body });
    const text = await response.text();
    isDone = response.ok;
    tell(isDone ? parse(text) : text, isDone);
  } catch {
    tell(NO_ANSWER);
  }
  form.ariaBusy = null;
  if (isDone) putAway(form);
  await load();
  if (isDone) reread(upToDate); // What the reader has done themselves is no news to them.
  if (document.activeElement === document.body) outcome.querySelector("button").focus({ preventScroll: true });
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

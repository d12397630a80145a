// Links, filters and keys. The lists can be read without any of this, but then they are not live.

import { act, dismiss, markOutdated, reread, tell, tellOfFailures } from "./actions.js";
import { load, start } from "./live.js";
import { scrollToY } from "./place.js";
import { takeToken } from "./token.js";
import { addLines, commentOn, fillOpenParts, moveInLines } from "./work.js";

const one = (selector) => document.querySelector(selector);
let typing;
let scrolling;
let onceShown = null;

function rememberPlace() {
  clearTimeout(scrolling);
  if (!onceShown) history.replaceState({ ...history.state, y: scrollY }, "");
}

// `then` is called when the page is there, even if a later load is the one to bring it.
function arrive(then, anchor) {
  clearTimeout(typing);
  onceShown = then;
  load(anchor);
}

function wouldLoseADraft(address) {
  const [here, there] = [location, new URL(address, location)];
  const [from, to] = [here, there].map(({ search }) => new URLSearchParams(search).get("task"));
  const hasDraft = [...document.querySelectorAll(".detail textarea")].some((field) => field.value.trim());
  return hasDraft && there.pathname === here.pathname && from !== to;
}

function visit(address, link) {
  if (wouldLoseADraft(address) && !confirm("Close this task, and lose what you have written?")) return;
  rememberPlace();
  history.pushState(null, "", address);
  if (link.hasAttribute("data-stay")) return arrive(() => {}, link);
  arrive(() => {
    scrollToY(0);
    reveal();
  });
}

function afterShowing() {
  const then = onceShown;
  onceShown = null;
  // Only a move sets the filters. At any other time, what the reader has chosen is newer than the page.
  for (const field of then ? document.querySelectorAll("#filters :is([type=search], select)") : []) {
    field.value = new URLSearchParams(location.search).get(field.name) ?? "";
  }
  then?.();
  markOutdated();
  tellOfFailures();
  fillOpenParts();
}

function reveal() {
  const row = one(".opened .row");
  if (row?.getBoundingClientRect().top > innerHeight / 2) row.scrollIntoView();
  one(".centre a")?.scrollIntoView({ block: "center", inline: "center" });
  (row ?? one(".centre a"))?.focus({ preventScroll: true });
}

// A search is one step of the history, however many keys it takes.
function applyFilters() {
  clearTimeout(typing);
  const task = ["task", new URLSearchParams(location.search).get("task")];
  const query = new URLSearchParams([...new FormData(one("#filters")), task].filter(([, value]) => value));
  rememberPlace();
  onceShown = null;
  history[history.state?.isSearch ? "replaceState" : "pushState"]({ isSearch: true }, "", query.size ? `/?${query}` : "/");
  load();
}

async function copy(button) {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected"; // Browsers keep the clipboard from plain HTTP on another machine.
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

function switchTheme() {
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = preferred === "dark" ? "light" : "dark";
  localStorage.theme = document.documentElement.dataset.theme === other ? "" : other;
  document.documentElement.dataset.theme = localStorage.theme;
}

function move(step) {
  const stops = [...document.querySelectorAll(".row, a[data-task]")];
  const here = stops.indexOf(document.activeElement.closest(".task")?.firstElementChild ?? document.activeElement);
  stops[Math.max(here + step, 0)]?.focus();
}

// Lights up a task's other sessions, or its edges.
function highlight({ target }) {
  const key = target.closest?.("a[data-task]")?.dataset.task;
  for (const element of document.querySelectorAll(".lit")) element.classList.remove("lit");
  for (const element of key ? document.querySelectorAll(`[data-task~="${key}"]`) : []) element.classList.add("lit");
}

const KEYS = {
  "/": () => one("[name=q]")?.select(),
  j: () => move(1),
  k: () => move(-1),
  Escape: () => {
    if (!one("#outcome").hidden) return dismiss();
    one(".opened .row")?.focus();
    one(".opened .row")?.click();
  },
  ...Object.fromEntries([1, 2, 3].map((n) => [n, () => one(`#views a:nth-child(${n})`).click()])),
};

const isModified = (event) => event.ctrlKey || event.metaKey || event.altKey;

function leaveField(field) {
  if (field.name === "q" && field.value) {
    field.value = "";
    applyFilters();
  }
  const before = field.closest(".comment")?.previousElementSibling ?? field.closest(".task");
  if (before) before.querySelector("button, .row").focus({ preventScroll: true });
  else field.blur();
}

// Where a form has several outcomes, the reader has to choose one.
function send(form) {
  const buttons = form?.querySelectorAll("button:not([type=button])") ?? [];
  if (buttons.length > 1) buttons[0].focus();
  else form?.requestSubmit();
}

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (target.matches("input, select, textarea")) {
    if (key === "Escape") leaveField(target);
    else if (key === "Enter" && isModified(event)) send(target.form ?? one("#reject"));
    else return;
  } else if (isModified(event)) return;
  else if (target.matches("[data-line]") && /^Arrow(Up|Down)$/.test(key)) moveInLines(target, key === "ArrowUp" ? -1 : 1);
  else if (Object.hasOwn(KEYS, key)) KEYS[key]();
  else return;
  event.preventDefault();
});
addEventListener("click", (event) => {
  const { target } = event;
  const link = target.closest("a[href^='/']");
  // The second click of a double one may fall on the button that has just replaced the first.
  if (event.detail > 1 && target.matches(".act button")) event.preventDefault();
  else if (target.matches("[data-copy]")) copy(target);
  else if (target.matches("[data-line]")) commentOn(target);
  else if (target.matches("[data-more]")) addLines(target.parentElement, target.dataset.more);
  else if (target.matches("[data-reread]")) reread();
  else if (target.matches("[data-dismiss]")) dismiss();
  else if (target.id === "theme") switchTheme();
  else if (link && !isModified(event) && !event.shiftKey) {
    event.preventDefault();
    visit(link.getAttribute("href"), link);
  }
});
addEventListener("input", ({ target }) => {
  if (!target.closest("#filters")) return;
  clearTimeout(typing);
  onceShown = null;
  typing = setTimeout(applyFilters, 120);
});
addEventListener("submit", (event) => {
  const form = event.target;
  event.preventDefault();
  if (form.matches(".act")) act(form, event.submitter);
  else if (form.matches("#filters")) applyFilters();
  else location.search = new URLSearchParams([...new URLSearchParams(location.search), ...new FormData(form)]);
});
addEventListener("popstate", ({ state }) => {
  clearTimeout(scrolling);
  arrive(() => scrollToY(state?.y ?? 0));
});
addEventListener("scroll", () => {
  clearTimeout(scrolling);
  scrolling = setTimeout(rememberPlace, 400);
});
addEventListener("shown", afterShowing);
addEventListener("toggle", fillOpenParts, true);
addEventListener("pointerover", highlight);
addEventListener("focusin", highlight);

history.scrollRestoration = "manual";
document.documentElement.dataset.theme = localStorage.theme ?? "";
if (!takeToken()) tell("That is not this board's token.");
start();
tellOfFailures({ isFirstLook: true });
afterShowing();
if (history.state?.y) scrollToY(history.state.y);
else reveal();

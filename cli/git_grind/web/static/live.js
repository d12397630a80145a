// Shows the page at the current address, again whenever the server says that something changed.

import { morph } from "./morph.js";
import { keepingPlace } from "./place.js";

const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];
const SILENCE = 10_000; // The server speaks every four seconds.
const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const board = document.getElementById("board");
const leftViews = new Map();
let shownPath = location.pathname;
let loading = null;
let announced = board.dataset.version;
let events = null;
let patience;

export function start() {
  listen();
  showAges(document);
  setInterval(() => showAges(document), 20_000);
  document.addEventListener("visibilitychange", listen);
}

// `anchor` is an element that should stay where it is on the screen. Resolves to whether the page was shown.
export async function load(anchor = null) {
  loading?.abort();
  const request = (loading = new AbortController());
  const asOf = announced;
  let page = null;
  try {
    const response = await fetch(location.href, { signal: request.signal });
    page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    if (request.signal.aborted) return false;
  }
  loading = null;
  if (!page?.getElementById("board")) {
    report("offline");
    return false;
  }
  show(page, anchor);
  if (announced !== asOf) catchUp();
  return true;
}

function show(page, anchor) {
  showAges(page);
  document.title = page.title;
  if (location.pathname !== shownPath) switchView();
  keepingPlace(() => {
    for (const id of ["views", "board"]) morph(document.getElementById(id), page.getElementById(id));
  }, anchor);
  dispatchEvent(new Event("shown"));
}

// A view that is left is kept whole, so that it has its folds and drafts when the reader comes back.
function switchView() {
  const content = document.getElementById("content");
  leftViews.set(shownPath, content);
  shownPath = location.pathname;
  content.replaceWith(leftViews.get(shownPath) ?? content.cloneNode());
}

function catchUp() {
  if (!loading && announced !== board.dataset.version) load();
}

// A browser allows a host only six connections, so a hidden tab gives up its own.
function listen() {
  events?.close();
  clearTimeout(patience);
  if (document.hidden) return;
  events = new EventSource("/events");
  giveUpAfter(SILENCE);
  events.onerror = () => {
    report("offline");
    giveUpAfter(1000);
  };
  events.onmessage = (event) => {
    announced = event.data;
    report("live");
    giveUpAfter(SILENCE);
    catchUp();
  };
}

// A server that is suspended closes nothing, and a browser never tries again once it has been refused.
function giveUpAfter(milliseconds) {
  clearTimeout(patience);
  patience = setTimeout(() => {
    report("offline");
    loading?.abort();
    loading = null;
    listen();
  }, milliseconds);
}

function report(state) {
  const badge = document.getElementById("connection");
  if (badge.className === state) return;
  badge.className = state;
  badge.textContent = state === "live" ? "Live" : "Offline";
}

function showAges(root) {
  for (const time of root.querySelectorAll("time")) {
    const seconds = (Date.now() - Date.parse(time.dateTime)) / 1000;
    const [unit, size] = UNITS.find(([, size]) => seconds >= size) ?? [];
    time.textContent = unit ? relative.format(-Math.floor(seconds / size), unit) : "just now";
  }
}

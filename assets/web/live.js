// Asks the shell for the current view a few times a second, and swaps it in when it has changed.
"use strict";

const PAUSE_MS = 250;
const view = document.getElementById("view");
const offline = document.getElementById("offline");
let shown = "";

function swap(html) {
  const lists = () => [...view.querySelectorAll(".rows")];
  const scrolled = lists().map((list) => list.scrollTop);
  view.innerHTML = html;
  lists().forEach((list, at) => (list.scrollTop = scrolled[at] ?? 0));
  shown = html;
}

async function poll() {
  const job = location.hash.match(/^#job-(\d+)$/)?.[1] ?? "newest";
  try {
    const response = await fetch(`/view/${job}`);
    const html = await response.text();
    if (response.ok && html !== shown) swap(html);
    offline.hidden = response.ok;
  } catch {
    offline.hidden = false;
  }
  setTimeout(poll, PAUSE_MS);
}

poll();

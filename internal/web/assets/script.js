// Every view is complete without this script. It adds values on hover, copying, and fresh data.
"use strict";

const one = (selector, within = document) => within.querySelector(selector);

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children); // strings become text, never markup
  return made;
}

// Values on hover, on touch and with the arrow keys.

const cursor = element("div", "cursor");
const tooltip = element("div", "tooltip");
let shownTip = -1;
let pointer = [0, 0];

const tipsOf = (plot) => (plot.tips ??= JSON.parse(plot.dataset.tips));

function showTip(plot, index) {
  const tip = tipsOf(plot)[(shownTip = index)];
  tooltip.replaceChildren(
    element("p", "faint", tip.title),
    ...tip.rows.map(([colour, name, value]) =>
      element("p", "", element("i", `dot ${colour}`), element("span", "", name), element("b", "", value))),
  );
  plot.append(cursor, tooltip);
  const x = (plot.clientWidth * tip.x) / 100;
  const beside = tip.x < 50 ? x + 12 : x - 12 - tooltip.offsetWidth;
  cursor.style.left = `${x}px`;
  tooltip.style.left = `${Math.max(-48, Math.min(beside, plot.clientWidth - tooltip.offsetWidth))}px`;
}

function hideTip() {
  cursor.remove();
  tooltip.remove();
}

function followPointer(event) {
  if (event) pointer = [event.clientX, event.clientY];
  const plot = document.elementFromPoint(...pointer)?.closest(".plot");
  if (!plot) return hideTip();
  const x = (100 * (pointer[0] - plot.getBoundingClientRect().left)) / plot.clientWidth;
  const distances = tipsOf(plot).map((tip) => Math.abs(tip.x - x));
  showTip(plot, distances.indexOf(Math.min(...distances)));
}

document.addEventListener("pointermove", followPointer);
document.addEventListener("pointerdown", followPointer);
document.addEventListener("keyup", ({ key }) => (key === "Tab" || key === "Escape") && hideTip());
document.documentElement.addEventListener("mouseleave", hideTip);
window.addEventListener("resize", hideTip);
document.addEventListener("keydown", (event) => {
  const plot = event.target.closest?.(".plot");
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!plot || !step) return;
  const last = tipsOf(plot).length - 1;
  showTip(plot, plot.contains(tooltip) ? Math.max(0, Math.min(shownTip + step, last)) : last);
});

// Commands to copy.

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const command = target.previousElementSibling;
  try {
    await navigator.clipboard.writeText(command.textContent);
    target.textContent = "Copied";
    setTimeout(() => (target.textContent = "Copy"), 1500);
  } catch {
    getSelection().selectAllChildren(command); // plain HTTP beyond loopback has no clipboard
  }
});

// Only the browser knows whether TLS lies between it and the proxy.
function fillOrigin(within) {
  for (const place of within.querySelectorAll("[data-origin]")) place.textContent = location.origin;
  return within;
}

// Fresh data: the live part every second, and the view itself once requests have been stored.

const POLL_MS = 1000;
const LEAST_VIEW_AGE_MS = 3000;
const MOST_VIEW_AGE_MS = 60000;
const REST_PER_WORK = 50; // a slow view is fetched less often, to leave the machine to the engines
let viewFetched = performance.now();
let leastViewAge = LEAST_VIEW_AGE_MS;

async function fetchPage(path) {
  // A relative URL would inherit a user name and password from the page's, which fetch refuses.
  const response = await fetch(location.origin + path, { signal: AbortSignal.timeout(10000) });
  // A page that explains a failure is worth showing; a bare refusal is not.
  if (!response.headers.get("Content-Type")?.startsWith("text/html")) throw new Error(response.statusText);
  return fillOrigin(new DOMParser().parseFromString(await response.text(), "text/html"));
}

function replace(shown, fresh) {
  if (!shown || shown.isEqualNode(fresh)) return;
  const sideways = (within) => [...within.querySelectorAll(".scroll, .flights")];
  const offsets = sideways(shown).map((scroller) => scroller.scrollLeft);
  shown.replaceWith(fresh);
  sideways(fresh).forEach((scroller, i) => (scroller.scrollLeft = offsets[i] ?? 0));
}

const isInUse = (main) => one(":focus-visible, :active", main) || !getSelection().isCollapsed;

async function refresh() {
  const live = await fetchPage(document.body.dataset.live);
  const { revision } = one("#engines", live).dataset;
  for (const part of ["#engines", "#now"]) replace(one(part), one(part, live));

  const main = one("main[data-revision]");
  if (!main || isInUse(main)) return;
  if (performance.now() - viewFetched < (revision === main.dataset.revision ? MOST_VIEW_AGE_MS : leastViewAge)) return;
  viewFetched = performance.now();
  const fresh = await fetchPage(location.pathname + location.search);
  leastViewAge = Math.min(Math.max(REST_PER_WORK * (performance.now() - viewFetched), LEAST_VIEW_AGE_MS), MOST_VIEW_AGE_MS);
  if (isInUse(main)) return;
  const hovered = tooltip.isConnected;
  replace(main, one("main", fresh));
  if (hovered) followPointer();
}

async function poll() {
  while (true) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    while (document.hidden) {
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    }
    const answered = await refresh().then(() => true, () => false);
    one("#offline").hidden = answered;
    document.body.classList.toggle("offline", !answered);
  }
}

if (document.body.dataset.live) {
  fillOrigin(document);
  poll();
}

// Keeps each element with `data-live` filled with the HTML at that address, and sends it `filled` each time.
//
//   data-idle     on a region: it is fetched only when asked for
//   data-still    within a region: it is not fetched again
//   data-slow     on a region: the service may take minutes over it
//   data-watched  on a region: it is fetched even while the tab is hidden
//   data-for      on a field: its value is an option of the region with that id

import { call, describe, Problem } from "./api.js";
import { element, findAll, morph, on, parse } from "./dom.js";
import { trouble } from "./notices.js";
import { visit } from "./visit.js";

const PAUSE_MS = 1500;
/** A slow region waits this many times as long as it took, which leaves the service to the robots. */
const PAUSE_FACTOR = 5;
/** When the user is told of a silent service, and when the fetch is given up and made again. */
const [LATE_MS, LOST_MS, SLOW_LOST_MS] = [4000, 20_000, 600_000];
const TYPING_PAUSE_MS = 150;

/** @type {WeakMap<HTMLElement, { options: Record<string, string>, timer?: number, fetch?: AbortController, html?: string }>} */
const regions = new WeakMap();

/** @param {HTMLElement} region */
function stateOf(region) {
  const state = regions.get(region) ?? { options: visit.options.get(region.id) ?? {} };
  regions.set(region, state);
  if (region.id) visit.options.set(region.id, state.options);
  return state;
}

/**
 * Empties a region, and drops its next fetch and the one under way.
 * @param {HTMLElement} region
 */
export function clear(region) {
  const state = regions.get(region);
  clearTimeout(state?.timer);
  state?.fetch?.abort();
  if (state) Object.assign(state, { fetch: undefined, html: undefined });
  region.replaceChildren();
  trouble(region);
}

/**
 * Fetches a region now, and then the new ones within it. Its `options` join its address, and stay for later fetches.
 * @param {HTMLElement} region
 * @param {Record<string, string>} options
 * @returns {Promise<boolean>} Whether it shows what the service sent.
 */
export async function refresh(region, options = {}) {
  const [state, own, began] = [stateOf(region), new AbortController(), performance.now()];
  clearTimeout(state.timer);
  state.fetch?.abort();
  state.fetch = own;
  const reply = await fragment(region, Object.assign(state.options, options), own).catch((error) => ({ error }));
  if (state.fetch !== own || !region.isConnected) return false;
  if (typeof reply !== "string") {
    fail(region, reply.error);
    repeat(region, PAUSE_MS);
    return false;
  }
  trouble(region);
  if (reply !== state.html) morph(region, parse(reply));
  state.html = reply;
  region.dispatchEvent(new CustomEvent("filled", { bubbles: true, detail: { began } }));
  if (!("idle" in region.dataset || region.querySelector("[data-still]"))) {
    const pause = Math.max(PAUSE_MS, PAUSE_FACTOR * (performance.now() - began));
    repeat(region, "slow" in region.dataset ? pause : Math.min(pause, LATE_MS));
  }
  await start(region);
  return true;
}

/**
 * Fetches the regions in `parent` that are new.
 * @param {HTMLElement} parent
 */
function start(parent) {
  const fresh = findAll("[data-live]:not([data-idle])", parent).filter((region) => !regions.has(region));
  for (const region of fresh) {
    for (const field of /** @type {HTMLInputElement[]} */ (findAll(`[data-for="${region.id}"]`))) {
      field.value = stateOf(region).options[field.name] ?? field.value;
    }
  }
  return Promise.all(fresh.map((region) => refresh(region)));
}

/**
 * Only the dashboard's own routes give HTML that is safe to show, whatever a link put in the address bar.
 * @param {HTMLElement} region
 * @param {Record<string, string>} options
 * @param {AbortController} controller
 */
async function fragment(region, options, controller) {
  const url = new URL(region.dataset.live ?? "", document.baseURI);
  if (!url.href.startsWith(new URL("ui/", document.baseURI).href)) throw new Problem({ detail: "no such page" });
  for (const [name, value] of Object.entries(options)) url.searchParams.set(name, value);
  const isSlow = "slow" in region.dataset;
  const timers = [
    setTimeout(() => controller.abort(new DOMException("", "TimeoutError")), isSlow ? SLOW_LOST_MS : LOST_MS),
    isSlow ? 0 : setTimeout(trouble, LATE_MS, region, "The service is not answering. Trying again…"),
  ];
  try {
    return await (await call(url.href, { signal: controller.signal })).text();
  } finally {
    timers.forEach(clearTimeout);
  }
}

/**
 * A refusal takes the region's place. After any other failure, it keeps what it showed.
 * @param {HTMLElement} region
 * @param {unknown} error
 */
function fail(region, error) {
  if (!(error instanceof Problem)) return trouble(region, `${describe(error)} Trying again…`);
  trouble(region);
  morph(region, [element("p", { class: "card blank", id: `${region.id}-refusal` }, describe(error))]);
  stateOf(region).html = undefined;
}

/**
 * @param {HTMLElement} region
 * @param {number} pause
 */
function repeat(region, pause) {
  const state = stateOf(region);
  const last = state.fetch;
  const again = () => {
    if (state.fetch !== last || !region.isConnected) return;
    if (!document.hidden || "watched" in region.dataset) refresh(region);
    else document.addEventListener("visibilitychange", again, { once: true });
  };
  state.timer = setTimeout(again, pause);
}

on("input", "[data-for]", (/** @type {HTMLInputElement} */ { dataset, name, value }) => {
  const region = document.getElementById(dataset.for ?? "");
  if (!region) return;
  const state = stateOf(region);
  Object.assign(state.options, { [name]: value, page: "0" });
  clearTimeout(state.timer);
  state.timer = setTimeout(refresh, TYPING_PAUSE_MS, region);
});

on("click", "[data-page]", async (button) => {
  const region = /** @type {HTMLElement} */ (button.closest("[data-live]"));
  await refresh(region, { page: button.dataset.page ?? "0" });
  if (region.getBoundingClientRect().top < 0) region.scrollIntoView();
});

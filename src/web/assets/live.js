// Keeps each element with `data-live` filled with the HTML at that address.
// It is fetched again and again, unless the element has `data-idle` or holds a `data-still`.

import { call, describe, find, Problem } from "./api.js";

const PAUSE_MS = 1500;
/** A slow region waits this many times as long as it took, which leaves the service to the robots. */
const PATIENCE = 5;
/** After the inbox has shifted, a tap was probably aimed at what was there before. */
const SETTLE_MS = 400;

/** @type {WeakMap<HTMLElement, { options: URLSearchParams, turn: number, timer?: number, html?: string }>} */
const regions = new WeakMap();
let shiftedAt = Number.NEGATIVE_INFINITY;

export const isSettled = () => performance.now() - shiftedAt > SETTLE_MS;

/**
 * Fetches a region now. Its `options` join its address, and stay for later fetches.
 * @param {HTMLElement} region
 * @param {Record<string, string>} options
 */
export async function refresh(region, options = {}) {
  const state = regions.get(region) ?? { options: new URLSearchParams(), turn: 0 };
  regions.set(region, state);
  for (const [name, value] of Object.entries(options)) state.options.set(name, value);
  clearTimeout(state.timer);
  const [turn, began] = [++state.turn, performance.now()];
  const isLatest = () => turn === state.turn && region.isConnected;
  try {
    const html = await fragment(region.dataset.live ?? "", state.options);
    if (!isLatest()) return;
    if (html !== state.html) fill(region, html);
    state.html = html;
    find("#trouble").hidden = true;
  } catch (error) {
    if (!isLatest()) return;
    const isFinal = error instanceof Problem && error.status < 500;
    if (isFinal) return refuse(region, error);
    Object.assign(find("#trouble"), { hidden: false, textContent: `${describe(error)}. Trying again…` });
  }
  if ("idle" in region.dataset || region.querySelector("[data-still]")) return;
  const again = () => {
    if (!document.hidden) return isLatest() && refresh(region);
    document.addEventListener("visibilitychange", again, { once: true });
  };
  state.timer = setTimeout(again, Math.max(PAUSE_MS, PATIENCE * (performance.now() - began)));
}

/**
 * Only the dashboard's own routes give HTML that is safe to show, whatever a link put in the address bar.
 * @param {string} address
 * @param {URLSearchParams} options
 */
async function fragment(address, options) {
  const url = new URL(address, document.baseURI);
  if (!url.href.startsWith(new URL("ui/", document.baseURI).href)) throw new Problem(404, { detail: "no such page" });
  for (const [name, value] of options) url.searchParams.set(name, value);
  return (await call(url.href)).text();
}

/**
 * @param {HTMLElement} region
 * @param {Problem} problem
 */
function refuse(region, problem) {
  const notice = Object.assign(document.createElement("p"), {
    className: "card blank",
    textContent: describe(problem),
  });
  region.replaceChildren(...(problem.status === 401 ? [] : [notice]));
  regions.delete(region);
}

/**
 * @param {HTMLElement} region
 * @param {string} html
 */
function fill(region, html) {
  const queries = () => [...region.querySelectorAll(".query")].map((query) => query.id).join(" ");
  const [template, before] = [document.createElement("template"), queries()];
  template.innerHTML = html;
  morph(region, template.content);
  if (!queries().startsWith(before)) shiftedAt = performance.now();
  for (const inner of region.querySelectorAll("[data-live]:not([data-idle])")) {
    if (inner instanceof HTMLElement && !regions.has(inner)) refresh(inner);
  }
}

/**
 * Changes only the children that differ, so that focus, typed text and open menus stay.
 * @param {Node} parent
 * @param {Node} fresh
 */
function morph(parent, fresh) {
  /** @param {Node} node */
  const kind = (node) => (node instanceof Element ? `${node.nodeName}#${node.id}` : node.nodeName);
  const wanted = [...fresh.childNodes];
  const kinds = new Set(wanted.map(kind));
  for (const old of [...parent.childNodes]) if (!kinds.has(kind(old))) old.remove();
  for (const [at, node] of wanted.entries()) {
    const old = parent.childNodes[at];
    if (old && kind(old) === kind(node)) patch(old, node);
    else parent.insertBefore(node, old ?? null);
  }
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames())
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  if (!old.hasAttribute("data-live")) morph(old, fresh);
}

// Shows the page that the address names, and hands each event to its action.

import { answer, change, download, undo, upload } from "./actions.js";
import { find, hasKey, useKey } from "./api.js";
import { readFile, submit } from "./create.js";
import { refresh } from "./live.js";

const THEME = "medusa-theme";
const TYPING_PAUSE_MS = 150;

/**
 * The experiments ticked for comparing, which may be on several pages of the table.
 * @type {Set<string>}
 */
const ticked = new Set();
let typingTimer = 0;

async function route() {
  const path = location.hash.slice(1) || "/experiments";
  const main = Object.assign(document.createElement("main"), { tabIndex: -1 });
  main.dataset.live = `ui${path}`;
  find("main").replaceWith(main);
  ticked.clear();
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent =
      link.getAttribute("href") === (path.startsWith("/inbox") ? "#/inbox" : "#/experiments") ? "page" : null;
  }
  await refresh(main);
  document.title = [main.querySelector("h1")?.textContent, "Medusa"].filter(Boolean).join(" · ");
  if (document.activeElement === document.body || document.activeElement?.closest("nav"))
    main.focus({ preventScroll: true });
}

/**
 * @template {HTMLElement} E
 * @param {string} type
 * @param {string} selector
 * @param {(element: E, event: Event) => unknown} action
 */
function on(type, selector, action) {
  document.addEventListener(type, (event) => {
    const element = event.target instanceof Element && event.target.closest(selector);
    if (element) action(/** @type {E} */ (element), event);
  });
}

/** @param {HTMLInputElement} input */
function filter({ dataset, name, value }) {
  const region = document.getElementById(dataset.for ?? "");
  clearTimeout(typingTimer);
  if (region) typingTimer = setTimeout(refresh, TYPING_PAUSE_MS, region, { [name]: value, page: "0" });
}

/** @param {HTMLElement} button */
async function turnPage(button) {
  const region = /** @type {HTMLElement} */ (button.closest("[data-live]"));
  await refresh(region, { page: button.dataset.page ?? "0" });
  if (region.getBoundingClientRect().top < 0) region.scrollIntoView();
}

/** @param {HTMLInputElement} box */
function tick({ checked, dataset: { compare: id = "" } }) {
  if (checked) ticked.add(id);
  else ticked.delete(id);
  const button = find("#compare");
  button.textContent = ticked.size ? `Compare ${ticked.size}` : "Compare";
  button.toggleAttribute("disabled", ticked.size < 2 || ticked.size > Number(button.dataset.most));
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem(THEME, dataset.theme);
}

/**
 * Digits answer the query that has the focus, or else the first. U undoes, and / goes to the search.
 * @param {KeyboardEvent} event
 */
function shortcut(event) {
  const { key, target } = event;
  if (key === "Escape") document.querySelector(".menu[open]")?.removeAttribute("open");
  const isTyping = !(target instanceof Element) || target.matches("input, textarea, select");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const query = target.closest(".query") ?? document.querySelector(".query");
  const choice = /^\d$/.test(key) && query?.querySelector(`[data-key="${key}"]`);
  const search = key === "/" && (query ?? document).querySelector("input[type=search]");
  if (choice instanceof HTMLElement) answer(choice);
  if (key === "u" && document.querySelector(".inbox")) undo();
  if (search instanceof HTMLElement) {
    event.preventDefault();
    search.focus();
  }
}

on("input", "[data-for]", filter);
on("click", "[data-page]", turnPage);
on("change", "[data-compare]", tick);
on("click", "#compare", () => Object.assign(location, { hash: `#/compare?ids=${[...ticked]}` }));
on("click", "[data-state], [data-decline]", answer);
on("click", "#undo", undo);
on("click", "#dismiss", () => Object.assign(find("#toast"), { hidden: true }));
on("click", "[data-method]", change);
on("change", "[data-upload]", upload);
on("click", "a[download]", download);
on("change", "[data-into]", readFile);
on("click", "#create [name=check]", () => submit(find("#create"), true));
on("submit", "#create", (/** @type {HTMLFormElement} */ form, event) => {
  event.preventDefault();
  submit(form, false);
});
on("submit", "#sign-in form", (/** @type {HTMLFormElement} */ form) =>
  useKey(String(new FormData(form).get("key")).trim()),
);
on("click", "#sign-out", () => useKey(null));
on("click", "#theme", switchTheme);
on("click", "body", (_, { target }) => {
  const menu = document.querySelector(".menu[open]");
  if (target instanceof Node && !menu?.contains(target)) menu?.removeAttribute("open");
});
document.addEventListener("keydown", shortcut);
addEventListener("hashchange", route);

document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
find("#sign-out").hidden = !hasKey();
route();

// The oracle's inbox.
//
// One query is current. Only the person's own action replaces it, and it does so at once, never when a reply arrives.
// Its card stays as first shown, except for the status under its buttons. Every answer takes its query from the card,
// and every undo from the line that its button is on, so neither can land on another query.

import { answers, answerTo, inWords, repliedAt, resume, said, say, source } from "./answers.js";
import { element, find, findAll, isShortcut, morph, on, parse } from "./dom.js";
import { clear, refresh } from "./live.js";

/** A tap or key this soon after a card has appeared was meant for the one before. */
const SETTLE_MS = 500;
const MOST_CARDS_KEPT = 30;

/** The path of the current query, or nothing. */
let current = "";
let shownAt = 0;
/** When the list of open queries was asked for. It may not know of answers that were stored later. */
let listedAt = 0;
/**
 * Cards that have been shown, so that an undo brings its card back without the service.
 * @type {Map<string, string>}
 */
const cards = new Map();
/**
 * The states picked so far for an answer that names several.
 * @type {Set<string>}
 */
const picked = new Set();

const card = () => /** @type {HTMLElement | null} */ (document.querySelector("#current .query"));
const isSeveral = () => document.querySelector("#several")?.ariaPressed === "true";
const rows = () => findAll("#open [data-query]");
const waiting = () => rows().filter((row) => !row.hidden);

/** @param {Event} event */
const isSettled = (event) => event.timeStamp > shownAt + SETTLE_MS;

/**
 * Whether this person has dealt with a query that the list still has as open.
 * @param {string} query
 */
function isDealtWith(query) {
  const answer = answerTo(query);
  return !!answer && said(answer) !== null && (answer.unsent.length > 0 || (repliedAt.get(query) ?? 0) > listedAt);
}

/** @param {HTMLElement} inbox */
function begin(inbox) {
  resume(inbox.dataset.caller ?? "");
  show(address().get("query") ?? "");
}

const address = () => new URLSearchParams(location.hash.split("?")[1]);

/**
 * Makes a query the current one, and puts it in the address, so that it is still so after a reload.
 * @param {string} query
 */
function show(query) {
  const [place, options] = [find("#current"), address()];
  current = query;
  if (query) options.set("query", query);
  else options.delete("query");
  const hash = options.size ? `#/inbox?${options}` : "#/inbox";
  // Even a replacement that changes nothing is a navigation, and may race with a press of Back.
  if (hash !== location.hash) history.replaceState(history.state, "", hash);
  clear(place);
  const html = rows().find((row) => row.dataset.query === query)?.dataset.card ?? cards.get(query);
  if (html) {
    place.append(...parse(html));
  } else if (query) {
    place.append(element("p", { class: "card blank" }, "Fetching the query…"));
    place.dataset.live = `ui${query}`;
    refresh(place);
  }
  shown();
  update();
}

function shown() {
  const desk = find("#desk");
  const since = performance.now();
  shownAt = since;
  picked.clear();
  desk.ariaDisabled = "true";
  setTimeout(() => shownAt === since && desk.removeAttribute("aria-disabled"), SETTLE_MS);
  if (!card()) return;
  cards.delete(current);
  cards.set(current, find("#current").innerHTML);
  for (const old of [...cards.keys()].slice(0, -MOST_CARDS_KEPT)) cards.delete(old);
  refresh(find("#status"), { source });
}

/**
 * Shows a query because the person asked for it.
 * @param {string} query
 */
function turnTo(query) {
  show(query);
  const desk = find("#desk");
  desk.focus({ preventScroll: true });
  if (desk.getBoundingClientRect().top < 0) desk.scrollIntoView();
}

/** The open query after the current one, or else the first. */
function following() {
  const queries = waiting().map((row) => row.dataset.query ?? "");
  const at = queries.indexOf(current);
  return [...queries.slice(at + 1), ...queries].find((query) => query !== current) ?? "";
}

/** Brings all but the card up to date. A query that arrives becomes current only if none is. */
function update() {
  if (!document.querySelector(".inbox")) return;
  for (const row of rows()) {
    row.hidden = isDealtWith(row.dataset.query ?? "");
    row.ariaCurrent = row.dataset.query === current ? "true" : null;
  }
  if (!current && following()) return show(following());
  const list = document.querySelector("#open [data-total]");
  const count = Number(list?.getAttribute("data-total") ?? 0) - rows().length + waiting().length;
  document.title = `${count ? `(${count}) ` : ""}Inbox · Medusa`;
  find("#nothing").hidden = !!current || !list || count > 0;
  const all = answers();
  find("#given").hidden = !all.length;
  morph(find("#given ul"), all.map(recentRow));
  morph(find("#latest"), latest(all[0]));
}

/** @param {import("./answers.js").Answer} answer */
function summary(answer) {
  const [given, { title, unsent, refusal, isImpossible }] = [said(answer), answer];
  let [tone, fate] = ["muted", given ? "Stored" : "Taken back"];
  if (isImpossible) [tone, fate] = ["warning", "Stored, but the model gave it no chance"];
  if (refusal) [tone, fate] = ["failed", `Refused: ${refusal}`];
  if (unsent.length) [tone, fate] = ["warning", "Sending…"];
  return element(
    "div",
    { class: "summary" },
    element("p", { class: "muted small" }, title),
    element("p", {}, element("b", {}, inWords(given)), " ", element("span", { class: tone }, fate)),
  );
}

/** @param {import("./answers.js").Answer} answer */
function recentRow(answer) {
  const change = element("button", { "data-open": answer.query, "aria-label": `Change ${answer.title}` }, "Change");
  return element("li", { id: `given${answer.query}` }, summary(answer), change);
}

/** @param {import("./answers.js").Answer} [answer] */
function latest(answer) {
  if (!answer) return [element("p", { class: "muted" }, "Your latest answer shows here, and can be undone.")];
  const names = { id: `undo${answer.query}`, "data-undo": answer.query, "aria-label": `Undo ${answer.title}` };
  return [summary(answer), ...(said(answer) ? [element("button", names, element("kbd", {}, "U"), "Undo")] : [])];
}

/**
 * @param {HTMLElement} control
 * @param {import("./answers.js").Said} given
 */
function answer(control, given) {
  const { query, title } = /** @type {HTMLElement} */ (control.closest(".query")).dataset;
  if (!control.isConnected || !query || !title) return;
  say(query, title, given);
  if (given) turnTo(following());
}

function showPicked() {
  for (const button of findAll("#current [data-state]")) {
    button.ariaPressed = isSeveral() ? String(picked.has(button.dataset.state ?? "")) : null;
  }
  // Otherwise a digit that is meant to pick a state could answer with an action.
  for (const button of findAll("#current [data-action]")) button.toggleAttribute("disabled", isSeveral());
  const words = picked.size ? `Answer ${[...picked].join(" or ")}` : "Pick each state that it may be";
  Object.assign(find("#picked"), { hidden: !isSeveral(), disabled: !picked.size, textContent: words });
}

/** @param {HTMLElement} button */
function choose(button) {
  const state = button.dataset.state ?? "";
  if (!isSeveral()) return answer(button, [state]);
  if (!picked.delete(state)) picked.add(state);
  showPicked();
}

/**
 * What each of the desk's buttons does.
 * @type {Record<string, (button: HTMLElement) => void>}
 */
const acts = {
  "[data-state]": choose,
  "[data-action]": (button) => answer(button, { action: button.dataset.action ?? "" }),
  "#decline": (button) => answer(button, []),
  "#picked": (button) => answer(button, [...picked]),
  "#retract": (button) => answer(button, null),
  "#skip": () => turnTo(following()),
  "#several": (button) => {
    button.ariaPressed = String(!isSeveral());
    picked.clear();
    showPicked();
  },
  "[data-undo]": ({ dataset: { undo: query = "" } }) => {
    turnTo(query);
    say(query, answerTo(query)?.title ?? "", null);
  },
};

/**
 * @param {HTMLElement} button
 * @param {Event} event
 */
function act(button, event) {
  if (isSettled(event)) Object.entries(acts).find(([selector]) => button.matches(selector))?.[1](button);
}

/** @param {Element | null} part */
function isInView(part) {
  const box = part?.getBoundingClientRect();
  return !!box && box.top >= 0 && box.bottom <= innerHeight;
}

/**
 * A key presses its button only where the person can see what it is for. Other letters begin a search.
 * @param {KeyboardEvent} event
 */
function shortcut(event) {
  if (!document.querySelector(".inbox") || !isShortcut(event)) return;
  const key = event.key === "U" ? "u" : event.key;
  if (key === "Enter" && event.target instanceof Element && event.target.matches("a, button, summary")) return;
  const usable = findAll("#desk button:not([hidden], :disabled)");
  const button = usable.find((one) => (one.dataset.key ?? (one.dataset.undo && "u")) === key);
  if (button) {
    event.preventDefault();
    if (isInView(button) || isInView(document.querySelector("#current h2"))) act(button, event);
    else find("#desk").scrollIntoView();
  } else if (/^\p{L}$/u.test(key) && key !== "u") {
    card()?.querySelector("input")?.focus();
  }
}

/**
 * Enter takes the one state that the text names, or else goes to the first that it may mean.
 * @param {HTMLInputElement} input
 * @param {KeyboardEvent} event
 */
async function searchKey(input, event) {
  const [found, search] = [find("#found"), input.value];
  if (event.isComposing || event.repeat) return;
  if (event.key === "Escape") {
    input.value = "";
    clear(found);
    find("#desk").focus({ preventScroll: true });
  } else if (event.key === "Enter") {
    // Otherwise this same key press would activate the button that gets the focus.
    event.preventDefault();
    if (!found.childElementCount && !(await refresh(found, { search }))) return;
    const [named, first] = [findAll("[data-named]", found)[0], findAll("button", found)[0]];
    input.select();
    if (named) act(named, event);
    else first?.focus();
  }
}

on("filled", "[data-live]", (region, /** @type {CustomEvent<{ began: number }>} */ { detail }) => {
  const inbox = region.matches("main") && findAll(".inbox", region)[0];
  if (inbox) begin(inbox);
  if (region.id === "current") shown();
  if (region.id === "found") showPicked();
  if (region.id === "open") {
    listedAt = detail.began;
    update();
  }
});
on("click", "#desk button", act);
on("click", "[data-open]", (button, /** @type {MouseEvent} */ { detail: clicks }) => {
  if (clicks < 2) turnTo(button.dataset.open ?? "");
});
on("keydown", "#current input", searchKey);
// The states found for an earlier text must not be there to tap.
document.addEventListener(
  "input",
  ({ target }) => target instanceof Element && target.matches("#current input") && clear(find("#found")),
  { capture: true },
);
document.addEventListener("keydown", shortcut);
document.addEventListener("answers", update);

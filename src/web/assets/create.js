// The form for a new experiment.

import { call, describe, find, Problem } from "./api.js";

/** Characters shown of a faulty line. */
const EXCERPT = 160;

/**
 * @param {string} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/**
 * @param {HTMLFormElement} form
 * @param {string} name
 */
const field = (form, name) => /** @type {HTMLInputElement} */ (form.elements.namedItem(name));

/** @param {HTMLInputElement} input */
export async function readFile(input) {
  const [file, { form }] = [input.files?.[0], input];
  if (!file || !form) return;
  field(form, input.dataset.into ?? "").value = await file.text();
  field(form, "name").value ||= file.name.replace(/\.[^.]*$/, "");
}

/** @param {HTMLFormElement} form */
function recipe(form) {
  /** @param {string} name */
  const text = (name) => field(form, name).value || undefined;
  /** @param {string} name */
  const number = (name) => (text(name) === undefined ? undefined : field(form, name).valueAsNumber);
  const settings = {
    name: text("name"),
    learner: { method: text("method") },
    oracle: { budget: number("budget"), cost: number("cost") },
  };
  if (text("world")) return { ...settings, world: text("world") };
  const guess = { strength: number("strength"), unseen: number("unseen"), tie: text("tie") };
  return { ...settings, pomdp: text("pomdp"), prior: { ...guess, ...parsePrior(text("prior")?.trim() || "{}") } };
}

/** @param {string} text */
function parsePrior(text) {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Problem(400, { detail: `the prior file is not valid JSON: ${/** @type {Error} */ (error).message}` });
  }
}

/**
 * A fault with its place. One in the model file shows its line, and leads there.
 * @param {HTMLFormElement} form
 * @param {import("./api.js").Fault} fault
 */
function showFault(form, { detail, pointer = "", line }) {
  if (line === undefined || !pointer.startsWith("/pomdp")) {
    const place = pointer.replace(/^\/pomdp/, "");
    return element("li", "", ...(place ? [element("code", "", place), " "] : []), detail);
  }
  const area = field(form, "pomdp");
  const lines = area.value.split("\n");
  const link = element("button", "quiet", `Line ${line}`);
  link.addEventListener("click", (click) => {
    click.preventDefault();
    const start = lines.slice(0, line - 1).reduce((length, text) => length + text.length + 1, 0);
    area.focus();
    area.setSelectionRange(start, start + (lines[line - 1] ?? "").length);
    area.scrollTop = (area.scrollHeight * (line - 3)) / lines.length;
  });
  link.setAttribute("type", "button");
  return element("li", "", link, " ", detail, element("pre", "", (lines[line - 1] ?? "").slice(0, EXCERPT)));
}

/** @param {{ dirichlets: number, counts: number, tables: Record<string, string | number>[] }} report */
function showReport({ dirichlets, counts, tables }) {
  const headline = element("strong", "", `It would learn ${counts} probabilities in ${dirichlets} Dirichlets.`);
  const rows = tables.map(({ table, learned, tied, certain }) =>
    element("li", "", `Rows of ${table}: ${learned} learned (${tied} of them tied), ${certain} certain`),
  );
  return element("div", "verdict enough", headline, element("ul", "", ...rows));
}

/**
 * @param {HTMLFormElement} form
 * @param {boolean} checkOnly
 */
export async function submit(form, checkOnly) {
  if (form.ariaBusy || !form.reportValidity()) return;
  const outcome = find("#outcome");
  form.ariaBusy = "true";
  try {
    const response = await call(checkOnly ? "v1/dry-run" : "v1/experiments", "POST", JSON.stringify(recipe(form)));
    const reply = await response.json();
    if (checkOnly) outcome.replaceChildren(showReport(reply));
    else location.hash = `#/experiments/${reply.id}`;
  } catch (error) {
    const faults = error instanceof Problem ? error.faults : [{ detail: describe(error) }];
    outcome.replaceChildren(element("ul", "fault", ...faults.map((fault) => showFault(form, fault))));
  }
  form.ariaBusy = null;
  outcome.focus();
}

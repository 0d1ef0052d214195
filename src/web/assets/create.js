// The form for a new experiment. Its draft lasts as long as the tab, or until the experiment is made.

import { call, Problem, randomId } from "./api.js";
import { counted, element, find, findAll, on } from "./dom.js";
import { faultList, plainFault } from "./faults.js";

const DRAFT = "medusa-draft";
/** Characters shown of a faulty line. */
const EXCERPT = 160;

/**
 * The fields' values, and the last body sent with its Idempotency-Key.
 * @type {{ values: Record<string, string>, sent?: { body: string, key: string } }}
 */
let draft = JSON.parse(sessionStorage.getItem(DRAFT) ?? '{"values": {}}');
/**
 * Where each faulty line begins in the model's text, as that is edited.
 * @type {{ start: number }[]}
 */
let marks = [];

const form = () => /** @type {HTMLFormElement} */ (find("#create"));

/** @param {string} name */
const field = (name) => /** @type {HTMLInputElement} */ (form().elements.namedItem(name));

function restore() {
  for (const [name, value] of Object.entries(draft.values)) field(name).value = value;
  if (draft.values.prior) find("details", form()).toggleAttribute("open", true);
  edited();
}

function edited() {
  moveMarks(draft.values.pomdp ?? "", field("pomdp").value);
  const names = findAll("[name]", form()).map((named) => named.getAttribute("name") ?? "");
  draft.values = Object.fromEntries(names.map((name) => [name, field(name).value]));
  // A disabled field is not checked, so one that is hidden cannot hold the form up.
  for (const own of findAll("fieldset.own")) own.toggleAttribute("disabled", field("world").value !== "");
  document.querySelector("#outcome .verdict")?.remove();
}

/**
 * @param {string} before
 * @param {string} after
 */
function moveMarks(before, after) {
  if (!marks.length) return;
  let [oldEnd, newEnd] = [before.length, after.length];
  while (oldEnd && newEnd && before[oldEnd - 1] === after[newEnd - 1]) [oldEnd, newEnd] = [oldEnd - 1, newEnd - 1];
  for (const mark of marks) {
    mark.start = mark.start >= oldEnd ? mark.start + newEnd - oldEnd : Math.min(mark.start, newEnd);
  }
}

/** @param {HTMLInputElement} input */
function readFile(input) {
  // Unlike `File.text`, a reader honours a byte order mark.
  const [file, reader] = [input.files?.[0], new FileReader()];
  // Otherwise choosing the same file again would fire no change event.
  input.value = "";
  if (!file) return;
  reader.addEventListener("load", () => {
    field(input.dataset.into ?? "").value = String(reader.result);
    if (input.dataset.into === "pomdp") field("name").value ||= file.name.replace(/\.[^.]*$/, "");
    find("#outcome").replaceChildren();
    edited();
  });
  reader.addEventListener("error", () => {
    find("#outcome").replaceChildren(faultList(new Problem({ detail: `${file.name} could not be read` })));
  });
  reader.readAsText(file);
}

function requestBody() {
  /** @param {string} name */
  const text = (name) => field(name).value || undefined;
  /** @param {string} name */
  const number = (name) => (text(name) === undefined ? undefined : field(name).valueAsNumber);
  const settings = {
    name: text("name"),
    learner: { method: text("method") },
    oracle: { budget: number("budget"), cost: number("cost"), hindsight: text("hindsight") && true },
  };
  if (text("world")) return { ...settings, world: text("world") };
  const learn = text("learn")?.split(" ");
  const guess = { strength: number("strength"), unseen: number("unseen"), tie: text("tie"), learn };
  return { ...settings, pomdp: text("pomdp"), prior: withPriorFile(guess, text("prior")?.trim() || "{}") };
}

/**
 * @param {Record<string, unknown>} guess
 * @param {string} text
 */
function withPriorFile(guess, text) {
  let file;
  try {
    file = JSON.parse(text);
  } catch (error) {
    throw new Problem({ detail: `the prior file is not valid JSON: ${/** @type {Error} */ (error).message}` });
  }
  if (file?.constructor !== Object) throw new Problem({ detail: "the prior file must hold one JSON object" });
  const clashes = Object.entries(guess).filter(
    ([name, own]) => own !== undefined && name in file && JSON.stringify(file[name]) !== JSON.stringify(own),
  );
  const errors = clashes.map(([name, own]) => ({
    pointer: `/prior/${name}`,
    detail: `the form gives ${JSON.stringify(own)} and the prior file ${JSON.stringify(file[name])}; take one out`,
  }));
  if (errors.length) throw new Problem({ detail: "the form and the prior file differ", errors });
  return { ...guess, ...file };
}

/**
 * A fault in the model file shows its line, and leads there.
 * @param {import("./api.js").Fault} fault
 * @param {string[]} lines Of the text that was sent.
 */
function showFault({ detail, pointer = "", line }, lines) {
  if (line === undefined || !pointer.startsWith("/pomdp")) {
    return plainFault({ detail, pointer: pointer.replace(/^\/pomdp/, "") });
  }
  const mark = { start: lines.slice(0, line - 1).reduce((length, text) => length + text.length + 1, 0) };
  marks.push(mark);
  const link = element("button", { class: "quiet", type: "button" }, `Line ${line}`);
  link.addEventListener("click", () => selectLine(mark.start));
  return element("li", {}, link, " ", detail, element("pre", {}, (lines[line - 1] ?? "").slice(0, EXCERPT)));
}

/** @param {number} within */
function selectLine(within) {
  const area = field("pomdp");
  const [before, text] = [area.value.slice(0, within), `${area.value}\n`];
  area.focus();
  area.setSelectionRange(before.lastIndexOf("\n") + 1, text.indexOf("\n", within));
  area.scrollTop = (area.scrollHeight * (before.split("\n").length - 3)) / text.split("\n").length;
}

/**
 * @param {{ dirichlets: number, counts: number, tables: Record<string, string | number>[], rewards: number[] }} report
 */
function showReport({ dirichlets, counts, tables, rewards }) {
  const what = `${counted(counts, "probability", "probabilities")} in ${counted(dirichlets, "Dirichlet", "Dirichlets")}`;
  const rows = tables.map(({ table, learned, tied, certain }) => {
    const [some, shared, rest] = [learned, tied, certain].map((count) => count.toLocaleString("en"));
    return element("li", {}, `Rows of ${table}: ${some} learned (${shared} of them tied), ${rest} certain`);
  });
  const headline = element("strong", {}, `It would learn ${rewards.length ? "the rewards, and " : ""}${what}.`);
  return element("div", { class: "verdict enough" }, headline, element("ul", {}, ...rows));
}

/** The same body goes with the same key, so pressing again after a lost reply makes no second experiment. */
async function create() {
  const body = JSON.stringify(requestBody());
  if (draft.sent?.body !== body) draft.sent = { body, key: randomId() };
  const reply = await call("v1/experiments", { method: "POST", body, headers: { "idempotency-key": draft.sent.key } });
  const { id } = await reply.json();
  draft = { values: {} };
  location.hash = `#/experiments/${id}`;
}

async function check() {
  const [{ values }, sent] = [draft, requestBody()];
  const report = await (await call("v1/dry-run", { method: "POST", body: JSON.stringify(sent) })).json();
  const isUnedited = draft.values === values;
  if (isUnedited) document.querySelector("#outcome")?.append(showReport(report));
}

/** @param {() => Promise<void>} send */
async function submit(send) {
  const [own, outcome, model] = [form(), find("#outcome"), field("pomdp")];
  if (own.ariaBusy || !own.reportValidity()) return;
  const sent = model.value;
  own.ariaBusy = "true";
  outcome.replaceChildren();
  marks = [];
  await send().catch((error) => {
    const lines = sent.split("\n");
    outcome.append(faultList(error, (fault) => showFault(fault, lines)));
    moveMarks(sent, model.value);
  });
  own.ariaBusy = null;
  outcome.focus();
}

on("filled", "main:has(#create)", restore);
on("input", "#create [name]", edited);
on("change", "[data-into]", readFile);
on("click", "#check", () => submit(check));
on("submit", "#create", (_, event) => {
  event.preventDefault();
  submit(create);
});
addEventListener("beforeunload", (event) => {
  try {
    sessionStorage.setItem(DRAFT, JSON.stringify(draft));
  } catch {
    // It is too large to keep, so the browser asks before it is lost.
    event.preventDefault();
  }
});

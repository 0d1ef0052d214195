// Why a form was refused.

import { describe, Problem } from "./api.js";
import { counted, element } from "./dom.js";

/** @param {import("./api.js").Fault} fault */
export function plainFault({ detail, pointer }) {
  return element("li", {}, ...(pointer ? [element("code", {}, pointer), " "] : []), detail);
}

/**
 * @param {unknown} error
 * @param {(fault: import("./api.js").Fault) => HTMLElement} show
 */
export function faultList(error, show = plainFault) {
  if (!(error instanceof Problem)) {
    return element("ul", { class: "fault" }, plainFault({ detail: `${describe(error)} It is safe to try again.` }));
  }
  const items = error.faults.map((fault) => show(fault));
  // The service cuts a long list of faults short, and ends its summary with the number of the rest.
  const unlisted = Number(/\nand (\d+) more$/.exec(error.message)?.[1] ?? 0);
  if (unlisted)
    items.push(element("li", {}, element("b", {}, `And ${counted(unlisted, "more fault", "more faults")}.`)));
  return element("ul", { class: "fault" }, ...items);
}

// Finding, making and listening to elements.

/**
 * @template {Element} [E=HTMLElement]
 * @param {string} selector
 * @param {ParentNode} within
 * @returns {E}
 */
export function find(selector, within = document) {
  const found = within.querySelector(selector);
  if (!found) throw new Error(`the page has no ${selector}`);
  return /** @type {E} */ (found);
}

/**
 * @template {Element} [E=HTMLElement]
 * @param {string} selector
 * @param {ParentNode} within
 * @returns {E[]}
 */
export function findAll(selector, within = document) {
  return /** @type {E[]} */ ([...within.querySelectorAll(selector)]);
}

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
export function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/**
 * Listens on all elements that match, now or later.
 * @template {HTMLElement} E
 * @template {Event} V
 * @param {string} type
 * @param {string} selector
 * @param {(element: E, event: V) => unknown} action
 */
export function on(type, selector, action) {
  document.addEventListener(type, (event) => {
    const matching = event.target instanceof Element && event.target.closest(selector);
    if (matching) action(/** @type {E} */ (matching), /** @type {V} */ (event));
  });
}

/**
 * Whether a key was pressed as a shortcut: once, alone, and not in a field.
 * @param {KeyboardEvent} event
 */
export function isShortcut({ target, ctrlKey, metaKey, altKey, repeat }) {
  const isTyping = target instanceof Element && target.matches("input:not([type=checkbox]), textarea, select");
  return !(isTyping || ctrlKey || metaKey || altKey || repeat);
}

/**
 * A count and its noun, as in "1 step" and "2,000 steps".
 * @param {number} count
 * @param {string} one
 * @param {string} many
 */
export const counted = (count, one, many) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

/**
 * Gives `parent` these children. It changes only what differs, so that focus, typed text and open menus stay.
 * @param {Node} parent
 * @param {Node[]} wanted
 */
export function morph(parent, wanted) {
  /** @param {Node} node */
  const kind = (node) => (node instanceof Element ? `${node.nodeName}#${node.id}` : node.nodeName);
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
  // A live region within fills itself.
  if (!old.hasAttribute("data-live")) morph(old, [...fresh.childNodes]);
}

/**
 * Only for HTML that the dashboard's own routes made.
 * @param {string} html
 */
export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return [...template.content.childNodes];
}

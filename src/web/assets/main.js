// Shows the page that the address names. Each module listens for the events of its own part.

import "./actions.js";
import "./create.js";
import "./inbox.js";
import "./settings.js";
import { element, find, findAll, isShortcut, on } from "./dom.js";
import { clear, refresh } from "./live.js";
import { dismiss } from "./notices.js";
import { arrive, visit } from "./visit.js";

const THEME = "medusa-theme";

on("filled", "main", (main, { target }) => {
  // The inbox puts its own count in the title.
  if (target !== main || main.querySelector(".inbox")) return;
  document.title = [main.querySelector("h1")?.textContent, "Medusa"].filter(Boolean).join(" · ");
});

async function route() {
  arrive();
  dismiss();
  const [path, { scroll }, old] = [location.hash.slice(1) || "/experiments", visit, find("main")];
  const main = element("main", { tabindex: "-1", "data-live": `ui${path}` });
  old.replaceWith(main);
  for (const region of [old, ...findAll("[data-live]", old)]) clear(region);
  scrollTo(0, 0);
  const section = path.startsWith("/inbox") ? "#/inbox" : "#/experiments";
  for (const link of findAll(".bar nav a")) link.ariaCurrent = link.getAttribute("href") === section ? "page" : null;
  if (document.activeElement === document.body || document.activeElement?.closest("nav")) {
    main.focus({ preventScroll: true });
  }
  await refresh(main);
  if (main.isConnected && scrollY === 0) scrollTo(0, scroll);
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem(THEME, dataset.theme);
}

on("click", "#theme", switchTheme);
on("click", "body", (_, { target }) => {
  const menu = document.querySelector(".menu[open]");
  if (target instanceof Node && !menu?.contains(target)) menu?.removeAttribute("open");
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") document.querySelector(".menu[open]")?.removeAttribute("open");
  const search = findAll("input[type=search]")[0];
  if (event.key === "/" && isShortcut(event) && search) {
    event.preventDefault();
    search.focus();
  }
});
addEventListener("hashchange", route);

document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
route();

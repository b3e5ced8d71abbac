// The frame around every page: the menu, the choice of project, and moving between pages.

import { field, iconButton } from "./kit/controls.js";
import { fill, h } from "./kit/dom.js";
import { words } from "./kit/format.js";
import { brand, icon } from "./kit/icons.js";
import { empty, heading } from "./kit/widgets.js";
import { currentLink, linkTo } from "./links.js";
import { blocksPage } from "./pages/blocks.js";
import { chatPage } from "./pages/chat.js";
import { keysPage } from "./pages/keys.js";
import { ledgerPage } from "./pages/ledger.js";
import { flaggedPage, memoriesPage } from "./pages/memories.js";
import { modelsPage } from "./pages/models.js";
import { overviewPage } from "./pages/overview.js";
import { projectsPage } from "./pages/projects.js";
import { searchPage } from "./pages/search.js";
import { usersPage } from "./pages/users.js";
import { webhooksPage } from "./pages/webhooks.js";
import { can, chooseProject, idOf, session, signOut } from "./session.js";
import { switchTheme } from "./theme.js";

// Each page, with the test of whether this key has any use for it.
const MENU = {
  Memory: {
    overview: [overviewPage],
    users: [usersPage],
    memories: [memoriesPage],
    search: [searchPage],
    flagged: [flaggedPage],
    ledger: [ledgerPage],
  },
  Talk: { chat: [chatPage, can.write], blocks: [blocksPage, can.seeProjects] },
  Manage: {
    projects: [projectsPage, can.seeProjects],
    keys: [keysPage, can.administer],
    webhooks: [webhooksPage, can.administer],
    models: [modelsPage, can.seeTenant],
  },
};
const isOpen = ([, [, isAllowed]]) => !isAllowed || isAllowed();
const main = h("main");
const sidebar = h("aside.sidebar");
let visit = new AbortController();

const missingPage = () => [
  heading("Not here"),
  empty("search", "There is no such page for this key", "The menu has all that it can open."),
];

function showPage() {
  const { page, parameters } = currentLink();
  const name = page || "overview";
  const [, [draw]] = Object.values(MENU)
    .flatMap(Object.entries)
    .filter(isOpen)
    .find(([each]) => each === name) ?? [name, [missingPage]];
  visit.abort();
  visit = new AbortController();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  for (const link of sidebar.querySelectorAll("nav a")) link.ariaCurrent = link.hash === linkTo(name) ? "page" : null;
  showMenu(false);
  fill(main, draw(parameters, visit.signal));
  document.title = `${main.querySelector("h1").textContent} · Retentive`;
  scrollTo(0, 0);
}

const focusPage = () => (main.querySelector("[autofocus]") ?? main.querySelector("h1")).focus({ preventScroll: true });

/** On a narrow screen, where it folds away. */
function showMenu(isShown) {
  sidebar.querySelector(".top button").ariaExpanded = sidebar.classList.toggle("open", isShown);
}

function projectChooser() {
  const onchange = () => {
    chooseProject(chooser.control.value);
    showPage();
  };
  const chooser = field("Project", "project", { options: [], onchange });
  function listProjects() {
    const byOrg = Map.groupBy(session.account.projects, (project) => project.org_id).values();
    const option = (project) => h("option", { value: idOf(project) }, project.name);
    fill(
      chooser.control,
      [...byOrg].map((projects) => h("optgroup", { label: projects[0].org_name }, projects.map(option))),
    );
    chooser.control.value = idOf(session.project);
  }
  addEventListener("projectschange", listProjects);
  listProjects();
  return chooser;
}

function menu() {
  const link = ([name]) => h("a", { href: linkTo(name), onclick: () => showMenu(false) }, icon(name), words(name));
  const group = ([title, pages]) => {
    const open = Object.entries(pages).filter(isOpen);
    return open.length > 0 && [h("span.group", title), open.map(link)];
  };
  return h("nav", { "aria-label": "Main" }, Object.entries(MENU).map(group));
}

function searchOnSlash(event) {
  // A dialog that has just closed can still hold the focus.
  const isTaken = event.target.closest("dialog")?.open ?? event.target.matches("input, textarea, select");
  if (event.key !== "/" || event.ctrlKey || event.metaKey || isTaken) return;
  event.preventDefault();
  if (currentLink().page === "search") focusPage();
  else location.hash = linkTo("search");
}

export function showShell(root) {
  const { tenant, role, user_id } = session.account;
  fill(
    sidebar,
    h(
      ".top",
      brand(),
      iconButton("Menu", "menu", () => showMenu(!sidebar.matches(".open"))),
    ),
    projectChooser(),
    menu(),
    h(
      "footer",
      h(".who", h("strong", tenant), h("small", `${words(role)} key`, user_id && ` of ${user_id}`)),
      iconButton("Switch between light and dark", "theme", switchTheme),
      iconButton("Sign out", "leave", () => signOut()),
    ),
  );
  fill(root, h("button.button.primary.skip", { onclick: focusPage }, "Skip to the page"), h(".shell", sidebar, main));
  addEventListener("keydown", searchOnSlash);
  addEventListener("hashchange", () => {
    showPage();
    focusPage();
  });
  showPage();
}

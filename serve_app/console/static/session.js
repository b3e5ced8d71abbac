// Who is signed in, and to which project. The key lasts as long as the tab.

const stored = (name) => sessionStorage.getItem(`retentive.${name}`);
const store = (name, value) => sessionStorage.setItem(`retentive.${name}`, value);

export const session = { key: stored("key"), account: null, project: null };

export const can = {
  write: () => session.account.role !== "VIEWER",
  seeProjects: () => !session.account.user_id,
  administer: () => session.account.role === "ADMIN" && can.seeProjects(),
  seeTenant: () => can.seeProjects() && !session.account.org_id && !session.account.project_id,
  administerTenant: () => can.administer() && can.seeTenant(),
};

export const idOf = (project) => JSON.stringify([project.org_id, project.project_id]);

/** The ids that keep a request within the chosen project. */
export const place = () => ({ org_id: session.project.org_id, project_id: session.project.project_id });

export function keepKey(key) {
  session.key = key;
  store("key", key);
}

export function setAccount(account) {
  session.account = account;
  chooseProject(stored("project"));
}

export function chooseProject(id) {
  const { projects } = session.account;
  session.project = projects.find((project) => idOf(project) === id) ?? projects[0];
  store("project", idOf(session.project));
  dispatchEvent(new Event("projectschange"));
}

/** Loading the page again leaves nothing of the tenant's in memory. */
export function signOut(reason = "") {
  sessionStorage.clear();
  store("farewell", reason);
  location.replace(location.pathname);
}

export const farewell = () => stored("farewell");

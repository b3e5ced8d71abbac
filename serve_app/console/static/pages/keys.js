import { get, path, post, remove } from "../api.js";
import { addButton, button, field } from "../kit/controls.js";
import { askFirst, formDialog, showSecret } from "../kit/dialogs.js";
import { h } from "../kit/dom.js";
import { ago, words } from "../kit/format.js";
import { pagedRegion, pageOf } from "../kit/region.js";
import { badge, heading, table } from "../kit/widgets.js";
import { ROLES } from "../parts/members.js";
import { idOf, session } from "../session.js";

const PAGE_SIZE = 50;
const isInUse = (key) => key.id === session.account.key_id;

function createKey(done) {
  const projects = session.account.projects.map((project) => [idOf(project), project.name]);
  formDialog({
    title: "New key",
    content: [
      field("Name", "name", { required: true, maxlength: 256, placeholder: "Support bot" }),
      field("Role", "role", { options: ROLES }),
      field("Reaches", "reach", { options: [["[]", "All that this key reaches"], ...projects] }),
      field("Only this user", "user_id", { hint: "Optional. The key then touches no other user's memories." }),
    ],
    action: "Create",
    run: ({ name, role, reach, user_id }) => {
      const [org_id, project_id] = JSON.parse(reach);
      return post("/api/v1/keys", { name, role, org_id, project_id, user_id: user_id || null });
    },
    done: ({ key }) => {
      showSecret("Your new key", "Send it in the header Authorization: Bearer.", key);
      return done();
    },
  });
}

function revoke(key, done) {
  askFirst({
    title: "Revoke this key?",
    text: [
      `Whatever uses ${key.name ?? key.hint} stops working at once.`,
      isInUse(key) && " You are signed in with it, and will be signed out.",
    ],
    action: "Revoke",
    run: () => remove(path`/api/v1/keys/${key.id}`),
    done,
  });
}

function reachOf({ org_id, project_id, user_id, member }) {
  const project = session.account.projects.find((each) => idOf(each) === idOf({ org_id, project_id }));
  const ties = Object.entries({
    org: !project_id && org_id,
    project: project?.name ?? project_id,
    user: user_id,
    member,
  }).filter(([, id]) => id);
  return ties.length
    ? h(
        ".about",
        ties.map((tie) => badge(tie.join(" "))),
      )
    : "Everything";
}

export function keysPage() {
  const columns = {
    Name: (key) => [h("bdi", key.name ?? "Unnamed"), " ", isInUse(key) && badge("signed in", "accent")],
    Key: (key) => h("code", `${key.hint}…`),
    Role: (key) => words(key.role),
    Reaches: reachOf,
    Created: (key) => ago(key.created_at),
    Actions: (key) =>
      key.status === "active" ? button("Revoke", () => revoke(key, list.reload), "quiet") : badge("revoked", "bad"),
  };
  const load = async (page) => pageOf((await get("/api/v1/keys")).reverse(), page);
  const list = pagedRegion(PAGE_SIZE, load, ({ results }, pager) => [table(results, columns), pager]);
  return [
    heading(
      "Keys",
      "Give each app a key of its own, with no more reach than it needs.",
      addButton("New key", () => createKey(list.restart)),
    ),
    list,
  ];
}

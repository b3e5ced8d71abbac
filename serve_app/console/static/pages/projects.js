import { get, loadAccount, path, post, put, remove } from "../api.js";
import { addButton, button, checkbox, field, iconButton } from "../kit/controls.js";
import { askFirst, formDialog } from "../kit/dialogs.js";
import { h } from "../kit/dom.js";
import { memoryCount, number } from "../kit/format.js";
import { region } from "../kit/region.js";
import { toast } from "../kit/toast.js";
import { badge, card, heading, table } from "../kit/widgets.js";
import { showMembers } from "../parts/members.js";
import { can, idOf, session } from "../session.js";

const ORGS = "/api/v1/orgs/organizations";
const orgRoute = (org_id) => ORGS + path`/${org_id}`;
const projectRoute = ({ org_id, project_id }) => orgRoute(org_id) + path`/projects/${project_id}`;
const ownsOrgs = () => can.administer() && !session.account.project_id;

const categoriesText = (categories) =>
  (categories ?? [])
    .flatMap((each) =>
      typeof each === "string" ? each : Object.entries(each).map((pair) => pair.filter(Boolean).join(": ")),
    )
    .join("\n");

function categoryIn(line) {
  const [name, description] = line.split(/: (.*)/).map((part) => part.trim());
  return description ? { [name]: description } : name;
}

const nameFields = ({ name, description }) => [
  field("Name", "name", { value: name, required: true, maxlength: 256 }),
  field("Description", "description", { value: description }),
];

function projectDialog(title, project, save, done) {
  formDialog({
    title,
    content: [
      nameFields(project),
      field("Categories", "custom_categories", {
        value: categoriesText(project.custom_categories),
        rows: 3,
        placeholder: "food: Meals, diets and allergies",
        hint: "One on each line, best with a description. New memories are sorted into them.",
      }),
      field("Extraction model", "extraction_model", {
        value: project.extraction_model,
        placeholder: "provider/model",
        hint: "Draws facts from conversations. Blank uses the server's; “none” keeps turns as they were said.",
      }),
      field("Instructions for extraction", "custom_instructions", { value: project.custom_instructions, rows: 2 }),
    ],
    action: "Save",
    run: (_, { custom_categories: lines, ...changed }) =>
      save({
        ...changed,
        custom_categories: lines
          ?.split("\n")
          .filter((line) => line.trim())
          .map(categoryIn),
      }),
    done,
  });
}

function deletePlace(name, what, route, done) {
  askFirst({
    title: `Delete ${name}?`,
    text: `Its ${what} are deleted with it. Its memories stay, unless you erase them too.`,
    extra: checkbox("Also erase its memories for good", "purge"),
    action: "Delete",
    run: ({ purge }) => remove(route, { purge }),
    done: ({ memories_deleted, memories_remaining }) => {
      toast(`Deleted. ${memoryCount(memories_deleted)} erased, ${number(memories_remaining)} left.`);
      return done();
    },
  });
}

function projectActions(project, done) {
  if (!project.registered) return h("small", "Named by its memories alone");
  const edit = async () =>
    projectDialog(
      "Edit the project",
      await get(projectRoute(project)),
      (body) => put(projectRoute(project), body),
      done,
    );
  const isDefault = project.org_id === "default_org" && project.project_id === "default_project";
  return [
    iconButton(`Members of ${project.name}`, "users", () => showMembers(project.name, projectRoute(project))),
    can.administer() && iconButton(`Edit ${project.name}`, "edit", edit),
    can.administer() &&
      !isDefault &&
      iconButton(`Delete ${project.name}`, "erase", () =>
        deletePlace(project.name, "members and webhooks", projectRoute(project), done),
      ),
  ];
}

function orgCard({ id, name, created_at }, projects, done) {
  const tools = created_at &&
    !session.account.project_id && [
      button("Members", () => showMembers(name, orgRoute(id)), "quiet"),
      ownsOrgs() &&
        id !== "default_org" &&
        button("Delete", () => deletePlace(name, "projects, members and webhooks", orgRoute(id), done), "quiet"),
      ownsOrgs() &&
        button(
          "New project",
          () => projectDialog("New project", {}, (body) => post(`${orgRoute(id)}/projects`, body), done),
          "",
          "add",
        ),
    ];
  const columns = {
    Project: (project) => [
      h("bdi", project.name),
      " ",
      idOf(project) === idOf(session.project) && badge("open", "accent"),
    ],
    Id: (project) => h("code", project.project_id),
    "#Memories": (project) => number(project.memories),
    Actions: (project) => projectActions(project, done),
  };
  return card(
    name,
    tools,
    projects.length ? table(projects, columns) : h("p.muted", "No projects yet. Make one, then choose it in the menu."),
  );
}

export function projectsPage() {
  async function load() {
    const [registered] = await Promise.all([get(ORGS), loadAccount()]);
    const { projects } = session.account;
    const orgs = new Map([
      ...projects.map(({ org_id }) => [org_id, { id: org_id, name: org_id }]),
      ...registered.map((org) => [org.id, org]),
    ]);
    return [...orgs.values()].map((org) => [org, projects.filter((project) => project.org_id === org.id)]);
  }
  const list = region(load, (orgs) => orgs.map(([org, projects]) => orgCard(org, projects, list.reload)));
  const createOrg = () =>
    formDialog({
      title: "New organisation",
      content: nameFields({}),
      action: "Create",
      run: (values) => post(ORGS, values),
      done: list.reload,
    });
  return [
    heading(
      "Projects",
      "Each project has its own memories, categories and webhooks.",
      can.administerTenant() && addButton("New organisation", createOrg),
    ),
    list,
  ];
}

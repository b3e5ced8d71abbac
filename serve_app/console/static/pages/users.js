import { get, path, remove } from "../api.js";
import { debounced, field, iconButton, tabs } from "../kit/controls.js";
import { askFirst } from "../kit/dialogs.js";
import { h } from "../kit/dom.js";
import { ago, memoryCount, number, plural } from "../kit/format.js";
import { pagedRegion } from "../kit/region.js";
import { toast } from "../kit/toast.js";
import { empty, heading, table } from "../kit/widgets.js";
import { linkTo, noteParameters } from "../links.js";
import { firstMemory } from "../parts/first-memory.js";
import { can, place, session } from "../session.js";

const PAGE_SIZE = 25;
const TYPES = { user: "Users", agent: "Agents", app: "Apps", run: "Runs" };
const ORDERS = { updated: "Last changed", memories: "Most memories", name: "Name" };

function erase({ type, name, total_memories }, done) {
  askFirst({
    title: `Forget this ${type}?`,
    text: [
      "This erases ",
      memoryCount(total_memories),
      " of ",
      h("strong", name),
      ` in ${session.project.name} for good, with the history.`,
    ],
    action: "Forget",
    run: () =>
      type === "user"
        ? remove("/v1/blink/forget", { ...place(), user_id: name })
        : remove(path`/v2/entities/${type}/${name}/`, place()),
    done: ({ deleted_count }) => {
      toast(`Forgot ${memoryCount(deleted_count)}.`);
      return done();
    },
  });
}

function avatar(name) {
  const letters = [...name];
  const hue = letters.reduce((sum, letter) => (sum * 37 + letter.codePointAt(0)) % 360, 0);
  return h(
    "span.avatar",
    { "aria-hidden": "true", style: { color: `oklch(0.62 0.15 ${hue})` } },
    letters[0].toUpperCase(),
  );
}

export function usersPage(parameters) {
  let type = parameters.type in TYPES ? parameters.type : "user";
  const search = field("Name contains", "search", {
    type: "search",
    maxlength: 256,
    oninput: debounced(() => list.restart()),
  });
  const order = field("Order", "order", { options: Object.entries(ORDERS), onchange: () => list.restart() });

  async function load(page) {
    const asked = { type, search: search.control.value, order: order.control.value };
    return { asked, ...(await get("/v1/entities", { ...place(), ...asked, ...page })) };
  }

  function whenEmpty() {
    if (search.control.value) return empty("search", `No ${type} matches`, "Try a shorter part of the name.");
    if (type === "user") return firstMemory(list.restart);
    return empty(
      "users",
      `No ${type}s yet`,
      `Give a memory the field ${type}_id when you store it, and that ${type} appears here.`,
    );
  }

  const columns = {
    Name: ({ type, name }) =>
      h("a.entity", { href: linkTo("memories", { [`${type}_id`]: name }) }, avatar(name), h("bdi", name)),
    "#Memories": (entity) => number(entity.total_memories),
    "First seen": (entity) => ago(entity.created_at),
    "Last changed": (entity) => ago(entity.updated_at),
    Actions: (entity) => can.write() && iconButton(`Forget ${entity.name}`, "erase", () => erase(entity, list.reload)),
  };
  const list = pagedRegion(PAGE_SIZE, load, ({ count, results }, pager) =>
    count ? [h(".about", plural(count, type)), table(results, columns), pager] : whenEmpty(),
  );
  const types = tabs("Type", TYPES, type, (chosen) => {
    type = chosen;
    noteParameters({ type });
    list.restart();
  });
  return [
    heading("Users", "Whom this project's memories are about, and which agents, apps and runs stored them.", types),
    h(".toolbar", search, order),
    list,
  ];
}

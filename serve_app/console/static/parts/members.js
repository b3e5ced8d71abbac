// The members of an organisation or a project, in a dialog.

import { call, get, post, put } from "../api.js";
import { addButton, field, iconButton } from "../kit/controls.js";
import { askFirst, formDialog, openDialog } from "../kit/dialogs.js";
import { h } from "../kit/dom.js";
import { words } from "../kit/format.js";
import { region } from "../kit/region.js";
import { empty, table } from "../kit/widgets.js";
import { can } from "../session.js";

export const ROLES = [
  ["MEMBER", "Member: reads and writes memories"],
  ["VIEWER", "Viewer: only reads"],
  ["ADMIN", "Admin: also manages keys, projects and webhooks"],
];

export function showMembers(name, placeRoute) {
  const route = `${placeRoute}/members`;
  const edit = (member) =>
    formDialog({
      title: member ? "Change the role" : "Add a member",
      content: [
        field("E-mail address", "email", {
          type: "email",
          required: true,
          value: member?.email,
          readonly: Boolean(member),
        }),
        field("Role", "role", { options: ROLES, value: member?.role }),
      ],
      action: "Save",
      run: (values) => (member ? put : post)(route, values),
      done: list.reload,
    });
  const dismiss = ({ email }) =>
    askFirst({
      title: "Remove this member?",
      text: `The keys that are tied to ${email} are revoked.`,
      action: "Remove",
      run: () => call("DELETE", route, { body: { email } }),
      done: list.reload,
    });
  const columns = {
    Member: (member) => member.email,
    Role: (member) => words(member.role),
    Actions: (member) =>
      can.administer() && [
        iconButton("Change the role", "edit", () => edit(member)),
        iconButton("Remove", "erase", () => dismiss(member)),
      ],
  };
  const list = region(
    () => get(route).then((answer) => answer.members ?? answer),
    (members) =>
      members.length
        ? table(members, columns)
        : empty("users", "No members yet", "A key that is tied to a member is revoked when that member leaves."),
  );
  openDialog(
    `Members of ${name}`,
    h(
      ".stack",
      list,
      can.administer() &&
        h(
          "footer",
          addButton("Add member", () => edit()),
        ),
    ),
  );
}

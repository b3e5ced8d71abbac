import { get, path, post, remove } from "../api.js";
import { addButton, button, iconButton } from "../kit/controls.js";
import { askFirst } from "../kit/dialogs.js";
import { h } from "../kit/dom.js";
import { ago, plural } from "../kit/format.js";
import { pagedRegion, pageOf, region } from "../kit/region.js";
import { card, empty, heading, table } from "../kit/widgets.js";
import { linkTo } from "../links.js";
import { createBlock, modelOf, statusOf } from "../parts/block-actions.js";
import { can } from "../session.js";
import { blockPage } from "./block.js";

const PAGE_SIZE = 48;

const tile = ({ name, description, adapter, pulse, costs }) =>
  h(
    "li",
    h(
      "a.card.tile",
      { href: linkTo("blocks", { name }) },
      h(".spread", h("strong", name), statusOf(pulse)),
      h("p.muted", { dir: "auto" }, description || "No description"),
      h(
        "small",
        `${modelOf(adapter) || "No model"} · ${plural((costs.totalInput ?? 0) + (costs.totalOutput ?? 0), "token")}`,
      ),
    ),
  );

function archiveCard(archives, reload) {
  const erase = ({ archiveName, originalName }) =>
    askFirst({
      title: `Delete ${originalName}?`,
      text: "Its chat, logs and memories are erased for good.",
      action: "Delete",
      run: () => remove(path`/api/archive/${archiveName}`),
      done: reload,
    });
  const columns = {
    Block: (archive) => archive.originalName,
    Archived: (archive) => ago(archive.archivedAt),
    Actions: (archive) =>
      can.write() && [
        button("Restore", () => post(path`/api/archive/${archive.archiveName}/restore`).then(reload)),
        iconButton("Delete for good", "erase", () => erase(archive)),
      ],
  };
  return archives.length > 0 && card("Archive", null, table(archives, columns));
}

export function blocksPage({ name }, signal) {
  if (name) return blockPage(name, signal);
  const create = (label) =>
    can.write() && addButton(label, () => createBlock(({ name }) => (location.hash = linkTo("blocks", { name }))));
  const list = pagedRegion(
    PAGE_SIZE,
    async (page) => pageOf((await get("/api/blocks")).blocks, page),
    ({ results }, pager) =>
      results.length
        ? [h("ul.tiles", results.map(tile)), pager]
        : empty(
            "blocks",
            "No blocks yet",
            "A block is a named assistant with a memory of its own. Give it a model and a purpose, then write to it.",
            create("Make the first block"),
          ),
  );
  const archive = region(
    () => get("/api/archive"),
    ({ archives }) => archiveCard(archives, () => Promise.all([list.reload(), archive.reload()])),
  );
  return [
    heading("Blocks", "Assistants that keep their own conversation and memories.", create("New block")),
    list,
    archive,
  ];
}

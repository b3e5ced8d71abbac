// Takes one of Mem0's npm packages through every method: drive_javascript.cjs URL KEY PROJECT_KEY 2|3|vercel
const assert = require("node:assert/strict");

const [host, apiKey, projectKey, release] = process.argv.slice(2);
const isNewest = release === "3";
const said = (content) => [{ role: "user", content }, { role: "assistant", content: "Noted!" }];

// Release 3 spells its options in camel case, and wraps its lists.
const ids = (entity, id) => ({ [isNewest ? `${entity}Id` : `${entity}_id`]: id });
const scoped = (entity, id) => (isNewest ? { filters: ids(entity, id) } : ids(entity, id));
const results = (answer) => {
  assert.equal(Array.isArray(answer), !isNewest);
  return isNewest ? answer.results : answer;
};
const texts = async (client, user) => results(await client.getAll(scoped("user", user))).map((each) => each.memory);
const add = async (client, text, options) => results(await client.add(said(text), options))[0].id;

async function driveMemories(client) {
  const tennis = await add(client, "I play tennis", { ...ids("user", "ana"), metadata: { myKey: 1 } });
  const tea = await add(client, "I drink green tea", ids("user", "bob"));
  const cake = await add(client, "I bake cakes", ids("user", "bob"));
  assert.deepEqual((await client.get(tennis)).metadata, { myKey: 1 });
  assert.equal(results(await client.search("What do I drink?", scoped("user", "bob")))[0].id, tea);
  const filters = { OR: [{ user_id: "ana" }, { user_id: "bob" }] };
  const v2 = isNewest ? { filters } : { filters, api_version: "v2" };
  assert.equal(results(await client.search("anything", { ...v2, threshold: 0 })).length, 3);
  const page = await client.getAll({ ...v2, page: 2, [isNewest ? "pageSize" : "page_size"]: 2 });
  assert.deepEqual([page.count, page.results.map((each) => each.id)], [3, [tennis]]);

  assert.deepEqual((await client.update(tennis, { text: "I play squash" })).metadata, { myKey: 1 });
  assert.deepEqual((await client.history(tennis)).map((each) => each.event), ["ADD", "UPDATE"]);
  assert.equal((await client.feedback({ ...ids("memory", tennis), feedback: "POSITIVE" })).feedback, "POSITIVE");
  await client.batchUpdate([tennis, tea].map((memoryId) => ({ memoryId, text: "new" })));

  const made = await client.createMemoryExport({ schema: { type: "object" }, filters: { user_id: "bob" } });
  for (const asked of [{ [isNewest ? "memoryExportId" : "memory_export_id"]: made.id }, { filters: { user_id: "bob" } }]) {
    assert.equal((await client.getMemoryExport(asked)).data.memories.length, 2);
  }

  await assert.rejects(client.deleteAll({ ...ids("user", "ana"), metadata: { myKey: 2 } }), /JSON/);
  await assert.rejects(client.deleteAll());
  await assert.rejects(client.delete(""));
  await client.delete(cake);
  await assert.rejects(client.get(cake), /no memory/);
  assert.deepEqual([await texts(client, "ana"), await texts(client, "bob")], [["new"], ["new"]]);
  await client.batchDelete([tea]);
  await client.deleteAll(ids("user", "ana"));
  assert.deepEqual((await client.users()).results, []);
  if (isNewest) {
    await assert.rejects(client.getProfile({ entityId: "ana" }), /not supported/);
    await assert.rejects(client.getProfileSettings(), /not supported/);
  }
}

async function driveEntities(client, otherProject) {
  for (const user of ["ana", "bob", "42"]) await add(client, "x", ids("user", user));
  await add(otherProject, "kept", ids("user", "bob"));
  await client.deleteUser({ entity_id: 42, entity_type: "user" });
  await client.deleteUsers(ids("user", "ana"));
  assert.deepEqual((await client.users()).results.map((each) => each.name), ["bob"]);
  await client.deleteUsers();
  assert.deepEqual([await texts(client, "bob"), await texts(otherProject, "bob")], [[], ["kept"]]);
}

async function driveProjects(client) {
  const categories = isNewest ? "customCategories" : "custom_categories";
  await client.updateProject({ [categories]: [{ house_pets: "Animals at home" }] });
  const project = await client.getProject({ fields: ["custom_categories"] });
  assert.deepEqual(project[categories], [{ house_pets: "Animals at home" }]);

  const hook = await client.createWebhook({ name: "hook", url: "https://127.0.0.1:1/", eventTypes: ["memory_add"] });
  await client.updateWebhook({ webhookId: hook.id, name: "renamed" });
  assert.deepEqual((await client.getWebhooks()).map((each) => each.name), ["renamed"]);
  await client.deleteWebhook({ webhookId: hook.id });
  assert.deepEqual(await client.getWebhooks(), []);
}

async function driveVercelProvider() {
  const { addMemories, getMemories, retrieveMemories } = require("@mem0/vercel-ai-provider");
  const config = { host, mem0ApiKey: apiKey, user_id: "ana" };
  await addMemories([{ role: "user", content: [{ type: "text", text: "I am allergic to peanuts" }] }], config);
  assert.equal((await getMemories("What am I allergic to?", config))[0].memory, "I am allergic to peanuts");
  assert.match(await retrieveMemories("Which foods must I avoid?", config), /peanuts/);
  assert.deepEqual(await getMemories("What am I allergic to?", { ...config, user_id: "bob" }), []);
}

async function main() {
  if (release === "vercel") return driveVercelProvider();
  const { MemoryClient } = require(`mem0ai-${release}`);
  const [client, otherProject] = [apiKey, projectKey].map((key) => new MemoryClient({ apiKey: key, host: `${host}/` }));
  await driveMemories(client);
  await driveEntities(client, otherProject);
  await driveProjects(otherProject);
}

main().then(() => console.log("drove", release));

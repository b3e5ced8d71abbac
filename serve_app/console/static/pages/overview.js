import { get, loadAccount } from "../api.js";
import { h } from "../kit/dom.js";
import { memoryCount, number, plural } from "../kit/format.js";
import { every, region } from "../kit/region.js";
import { badge, card, heading, meter, stat } from "../kit/widgets.js";
import { firstMemory } from "../parts/first-memory.js";
import { trafficPlots } from "../parts/traffic.js";
import { can, place, session } from "../session.js";

const REFRESH_MS = 10000;

async function loadCounts() {
  const [{ total_users, total_agents, total_runs }] = await Promise.all([
    get("/v1/entities", { ...place(), page_size: 1 }),
    loadAccount(),
  ]);
  return { memories: session.project.memories, total_users, total_agents, total_runs };
}

function drawShards({ partitions, unserved_partitions, shards }) {
  const health = unserved_partitions
    ? badge(`${unserved_partitions} of ${partitions} partitions have no shard`, "bad")
    : badge("All partitions are served", "good");
  const tile = (shard) =>
    h(
      "li.shard",
      h(".spread", h("code", shard.name), badge(shard.status, shard.status === "up" ? "good" : "bad")),
      meter(shard.partitions / partitions),
      h("small", `${plural(shard.partitions, "partition")} · ${memoryCount(shard.memories)} of yours`),
    );
  return card("Shards", health, h("ul.tiles", shards.map(tile)));
}

export function overviewPage(_, signal) {
  const refresh = () => Promise.all(regions.map((each) => each.refresh()));
  const counts = region(loadCounts, ({ memories, total_users, total_agents, total_runs }) =>
    memories
      ? h(
          ".stats",
          Object.entries({ Memories: memories, Users: total_users, Agents: total_agents, Runs: total_runs }).map(
            ([label, count]) => stat(label, number(count)),
          ),
        )
      : firstMemory(refresh),
  );
  const regions = [counts, can.seeTenant() && trafficPlots(), region(() => get("/api/v1/shards"), drawShards)].filter(
    Boolean,
  );
  every(REFRESH_MS, signal, refresh);
  return [heading("Overview", `${session.project.name}, on Retentive ${session.account.version}.`), regions];
}

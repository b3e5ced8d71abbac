// The tenant's keys for model providers, and the tokens that it has used.

import { get, path, post, put, remove } from "../api.js";
import { button, field, iconButton } from "../kit/controls.js";
import { askFirst, formDialog } from "../kit/dialogs.js";
import { h } from "../kit/dom.js";
import { number } from "../kit/format.js";
import { region } from "../kit/region.js";
import { toast } from "../kit/toast.js";
import { card, heading, meter, stat, table } from "../kit/widgets.js";
import { PROVIDERS } from "../parts/model-field.js";
import { can } from "../session.js";

const nameOf = (provider) => PROVIDERS[provider] ?? provider;
const secret = (label, name, required = true) => field(label, name, { type: "password", required });

function providerKeys() {
  const setKey = ({ provider, region }) =>
    formDialog({
      title: `Key for ${nameOf(provider)}`,
      content: [
        provider === "bedrock"
          ? [
              secret("Access key id", "accessKeyId"),
              secret("Secret access key", "secretAccessKey"),
              secret("Session token", "sessionToken", false),
              field("Region", "region", { value: region, placeholder: "us-east-1" }),
            ]
          : secret("API key", "apiKey"),
        h("p.muted", "It is stored encrypted, and goes only to this provider."),
      ],
      action: "Save",
      run: (values) =>
        put(path`/api/auth/${provider}`, Object.fromEntries(Object.entries(values).filter(([, value]) => value))),
      done: list.reload,
    });
  const clearKey = ({ provider }) =>
    askFirst({
      title: `Clear the key for ${nameOf(provider)}?`,
      text: "Chats and blocks that rely on it stop working.",
      action: "Clear",
      run: () => remove(path`/api/auth/${provider}`),
      done: list.reload,
    });
  const columns = {
    Provider: (keys) => h("strong", nameOf(keys.provider)),
    "Your key": (keys) =>
      keys.configured ? h("code", keys.apiKey ?? keys.accessKeyId ?? keys.region) : h("span.muted", "None stored"),
    Actions: (keys) => [
      keys.configured && iconButton("Clear the key", "erase", () => clearKey(keys)),
      button("Test", async () => toast((await post(path`/v1/adapters/${keys.provider}/verify`, {})).detail), "quiet"),
      button("Set key", () => setKey(keys)),
    ],
  };
  const list = region(
    () => get("/api/auth"),
    ({ providers }) => card("Providers", null, table(providers, columns)),
  );
  return list;
}

function tokenUse() {
  const setCap = (limits) =>
    formDialog({
      title: "Monthly cap",
      content: field("Tokens a month", "cap", {
        type: "number",
        min: 1,
        value: limits.monthlyTokens,
        hint: "At the cap, calls are refused until next month. Blank lifts it.",
      }),
      action: "Save",
      run: ({ cap }) => put("/api/usage/limits", { ...limits, monthlyTokens: cap ? Number(cap) : null }),
      done: use.reload,
    });
  const columns = {
    Model: ([model]) => h("code", model),
    "#Calls": ([, tally]) => number(tally.requests),
    "#Tokens in": ([, tally]) => number(tally.inputTokens),
    "#Tokens out": ([, tally]) => number(tally.outputTokens),
  };
  const use = region(
    () => get("/api/usage"),
    ({ total, models, limits, operatorMonthlyTokens }) => {
      const cap = Math.min(limits.monthlyTokens ?? Infinity, operatorMonthlyTokens ?? Infinity);
      return [
        h(
          ".stats",
          stat("Calls this month", number(total.requests)),
          stat("Tokens this month", number(total.totalTokens)),
          stat("Monthly cap", cap < Infinity ? number(cap) : "None", cap < Infinity && meter(total.totalTokens / cap)),
        ),
        card(
          "Use by model",
          can.administerTenant() && button("Set a cap", () => setCap(limits)),
          total.requests
            ? table(Object.entries(models), columns)
            : h(
                "p.muted",
                "No model has been called this month. Store a provider's key, or run Ollama, then open Chat.",
              ),
        ),
      ];
    },
  );
  return use;
}

export const modelsPage = () => [
  heading("Models", "The providers that chats, blocks and extraction call."),
  tokenUse(),
  can.administerTenant() && providerKeys(),
];

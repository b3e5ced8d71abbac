import { get } from "../api.js";
import { field } from "../kit/controls.js";
import { fill, h, newId } from "../kit/dom.js";

export const PROVIDERS = {
  openai: "OpenAI",
  anthropic: "Anthropic",
  google: "Google Gemini",
  bedrock: "AWS Bedrock",
  ollama: "Ollama",
  vllm: "vLLM",
};

/** Takes `provider/model`. It suggests the models that this tenant can use, and starts on the first of them. */
export function modelField(value, hint) {
  const suggestions = h("datalist", { id: newId() });
  const element = field("Model", "model", {
    value,
    hint,
    list: suggestions.id,
    required: true,
    placeholder: "ollama/llama3.2",
  });
  element.append(suggestions);
  // Any name may be typed, so the field works without the list.
  get("/v1/models").then(
    ({ data }) => {
      fill(
        suggestions,
        data.map(({ id }) => h("option", { value: id })),
      );
      if (document.activeElement !== element.control) element.control.value ||= data[0]?.id ?? "";
    },
    () => {},
  );
  return element;
}

export function modelIn(text) {
  const [provider, model] = text.trim().split(/\/(.*)/);
  if (!model)
    throw new Error(`Write the model as provider/model. The providers are ${Object.keys(PROVIDERS).join(", ")}.`);
  return { provider, model };
}

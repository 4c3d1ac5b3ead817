// How each provider's API is addressed under a base URL.
import type { Provider } from "sidelog";

interface Api {
  path(model: string): string;
  headers(key: string): Record<string, string>;
  /** What the request must hold to be answered in a stream. */
  streaming: object;
}

const bearer = (key: string) => ({ authorization: `Bearer ${key}` });

export const APIS: Record<Provider, Api> = {
  openai: { path: () => "/chat/completions", headers: bearer, streaming: { stream: true } },
  "openai-responses": { path: () => "/responses", headers: bearer, streaming: { stream: true } },
  anthropic: {
    path: () => "/messages",
    headers: (key) => ({ "x-api-key": key, "anthropic-version": "2023-06-01" }),
    streaming: { stream: true },
  },
  gemini: {
    path: (model) => `/models/${encodeURIComponent(model.replace(/^models\//, ""))}:streamGenerateContent?alt=sse`,
    headers: (key) => ({ "x-goog-api-key": key }),
    streaming: {},
  },
};

// Compiles only if the generated types ask for no more than the API does.
import type { components } from "./api";

type Schemas = components["schemas"];

export const request: Schemas["RequestBody"] = { user_id: "ada" };
export const feedback: Schemas["FeedbackBody"] = { user_id: "ada", item_id: 7, type: "like" };
export const item: Schemas["NamedItem"] = { item_id: "dune" };
export const reason: Schemas["Reason"] = { kind: "popular" };
export const isFallback = (answer: Schemas["Recommendation"]): boolean => answer.fallback;
// @ts-expect-error: a request needs its user.
export const nobody: Schemas["RequestBody"] = { k: 3 };

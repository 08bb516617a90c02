// Compiles only if the generated types ask for no more than the API does. Then it gets a list.
import createClient from "openapi-fetch";
import type { components, paths } from "./api.d.ts";

type Schemas = components["schemas"];

export const request: Schemas["RequestBody"] = { user_id: "ada" };
export const feedback: Schemas["FeedbackBody"] = { user_id: "ada", item_id: 7, type: "like" };
export const item: Schemas["NamedItem"] = { item_id: "dune" };
export const reason: Schemas["Reason"] = { kind: "popular" };
export const isFallback = (answer: Schemas["Recommendation"]): boolean => answer.fallback;
// @ts-expect-error: a request needs its user.
export const nobody: Schemas["RequestBody"] = { k: 3 };

export async function firstTitles(baseUrl: string): Promise<string[]> {
  const { data, error } = await createClient<paths>({ baseUrl }).POST("/v1/recommendations", {
    body: { user_id: "typed", k: 2, placement: "home", filter: { categories: "jazz" } },
  });
  if (!data || Array.isArray(data)) throw new Error(JSON.stringify(error));
  return data.items.map((listed) => listed.title);
}

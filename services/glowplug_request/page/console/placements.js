import { call, element as el, randomId } from "../common.js";
import { action, address, badge, card, choice, columns, escaped, field, form, get, go, heading } from "./parts.js";
import { itemList, jsonField, link, parsed, table, text } from "./parts.js";

const BUILT_IN = ["feed", "home", "item", "cart"];

export default async function placements({ name, add, user, items }) {
  const known = await get("placements");
  if (add) return editor("", { base: "home" }, user, items);
  if (name && !Object.hasOwn(known, name)) throw new Error("There is no such placement.");
  if (name) return editor(name, known[name], user, items);
  const rows = Object.entries(known).map(([name, { base, ...rules }]) => [
    link(address("placements", { name }), name),
    BUILT_IN.includes(name) ? badge("built in") : base,
    Object.keys(rules).length ? el("code", JSON.stringify(rules).slice(0, 200)) : "",
  ]);
  return [
    heading("Placements", "Where lists go, and the rules that hold there", link(address("placements", { add: 1 }), "New placement →")),
    card("", table(["Name", "Base", "Rules"], rows)),
  ];
}

function rulesOf(typed) {
  const numberOf = (written) => (written ? Number(written) : undefined);
  return {
    base: typed.base,
    policy: typed.policy || undefined,
    repeats: { allowed: true, "left out": false }[typed.repeats],
    distinct_by: typed.distinct_by || undefined,
    diversity: numberOf(typed.diversity),
    category_share: numberOf(typed.category_share),
    filter: parsed(typed.filter, "Filter"),
    boost: parsed(typed.boost, "Boost"),
    promote: parsed(typed.promote, "Promote"),
  };
}

async function editor(name, saved, user = "", items = "") {
  const isOwn = name && !BUILT_IN.includes(name);
  const path = (named) => `placements/${escaped(named)}`;
  const lists = el("div", { ariaLive: "polite" });
  const stranger = randomId("console");

  async function compare(rules, user, items) {
    const context_items = items.split(",").map((id) => id.trim()).filter(Boolean);
    const preview = (draft) => call("POST", "recommendations", { user_id: user || stranger, preview: true, context_items, draft });
    const [before, after] = await Promise.all([preview(saved), preview(rules)]);
    const rankIn = ({ items }, { item_id }) => items.findIndex((item) => item.item_id === item_id);
    const move = (item, rank) => {
      const rise = rankIn(before, item) - rank;
      if (rankIn(before, item) < 0) return badge("new", "glow");
      return rise ? badge(rise > 0 ? `▲ ${rise}` : `▼ ${-rise}`, rise > 0 ? "good" : "bad") : "";
    };
    const title = (words, answer) => (answer.fallback ? `${words} (the fallback: the worker is not answering)` : words);
    lists.replaceChildren(
      columns(
        card(title("Before", before), itemList(before.items, "No item fits.", (item) => rankIn(after, item) < 0 && badge("gone", "bad"))),
        card(title("After", after), itemList(after.items, "No item fits.", move)),
      ),
    );
    history.replaceState(null, "", address("placements", { name, add: !name && 1, user, items }));
  }

  async function submit(typed) {
    if (typed.then !== "save") return compare(rulesOf(typed), typed.user, typed.items);
    const named = isOwn ? name : typed.name;
    if (!named) throw new Error("Give the placement a name.");
    if (!isOwn && Object.hasOwn(await get("placements"), named)) throw new Error("That name is taken.");
    await call("PUT", path(named), rulesOf(typed));
    go(address("placements", { name: named, user: typed.user, items: typed.items }), "Saved.");
  }

  async function remove() {
    await call("DELETE", path(name));
    go(address("placements"), "Deleted.");
  }

  const fraction = { type: "number", min: 0, max: 1, step: "any" };
  const fields = [
    !isOwn && field("Save as", "name"),
    choice("Base", "base", BUILT_IN, saved.base),
    field("Policy", "policy", saved.policy, { placeholder: "default" }),
    choice("Items the user has had", "repeats", ["", "allowed", "left out"], { true: "allowed", false: "left out" }[saved.repeats]),
    field("One item for each", "distinct_by", saved.distinct_by, { placeholder: "an attribute" }),
    field("Diversity, 0 to 1", "diversity", saved.diversity, fraction),
    field("Largest share of a category", "category_share", saved.category_share, fraction),
    jsonField("Filter", "filter", saved.filter, '{"price": {"lte": 20}}'),
    jsonField("Boost", "boost", saved.boost, '[{"filter": {"brand": "acme"}, "by": 2}]'),
    jsonField("Promote", "promote", saved.promote, '[{"filter": {"sale": true}, "count": 2}]'),
    field("Preview for user", "user", user, { placeholder: "a new visitor" }),
    field("Ids on the page, with commas", "items", items),
    el("div.row", el("button", "Compare"), el("button.main", { name: "then", value: "save" }, "Save")),
  ];
  await compare(saved, user, items);
  const about = isOwn || !name ? "Comparing records nothing." : "It is built in, so your rules are saved under another name.";
  return [
    heading(name || "New placement", about, isOwn && action("Delete", remove, ["Delete ", text(name), "? Requests that name it will fail."])),
    card("", form("fields", fields, submit)),
    lists,
  ];
}

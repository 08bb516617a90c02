import { call, element as el } from "../common.js";
import { action, address, badge, card, columns, escaped, field, figures, form, get, go, heading } from "./parts.js";
import { itemLink, itemList, jsonField, link, number, parsed, search, share, table, text } from "./parts.js";

const PAGE_LENGTH = 25;
const CATCH_UP_MILLISECONDS = 400;

export default ({ item, ...query }) => (item ? oneItem(item) : manyItems(query));

function status({ available, published_at, expires_at }) {
  const now = Date.now() / 1000;
  if (!available) return badge("Unavailable", "bad");
  if (published_at > now) return badge("Not yet published", "glow");
  return expires_at !== null && expires_at <= now ? badge("Expired") : badge("Served", "good");
}

async function manyItems({ q = "", after = "" }) {
  const page = await get(`items?${new URLSearchParams({ q, after, limit: PAGE_LENGTH })}`);
  const rows = page.items.map((item) => [
    itemLink(item),
    text(item.item_id),
    item.categories.length ? text(item.categories.slice(0, 4).join(", ")) : "",
    status(item),
  ]);
  return [
    heading("Catalogue"),
    search("Words in an item's id or text", q, (words) => address("catalogue", { q: words })),
    card(
      "",
      table(["Item", "Id", "Categories", "Status"], rows, q ? "No item has all of those words." : "The catalogue is empty."),
      page.next && link(address("catalogue", { q, after: page.next }), "Next page →"),
    ),
  ];
}

async function oneItem(id) {
  const path = `items/${escaped(id)}`;
  const [item, learnt, similar] = await Promise.all([get(path), get(`figures/${path}`), get(`${path}/similar`)]);
  const patch = async (changes) => {
    await call("PATCH", path, changes);
    await new Promise((resolve) => setTimeout(resolve, CATCH_UP_MILLISECONDS));
    go(location.hash, "Saved.");
  };
  const toggle = item.available ? "Mark unavailable" : "Make available";
  return [
    heading(item.title || id, [text(id), " ", status(item)], action(toggle, () => patch({ available: !item.available }))),
    figures([
      ["Users who met it", number(learnt.users), `as of model ${learnt.model_version}`],
      ["Chose or liked it", number(learnt.users_who_liked), share(learnt.users_who_liked, learnt.users)],
      ["Popularity", learnt.popularity_rank ? `#${number(learnt.popularity_rank)}` : "–", "in the catalogue"],
    ]),
    columns(card("Details", editor(item, patch)), card("Similar items", itemList(similar.items, "Nothing is like it yet."))),
  ];
}

/** Sends only what was edited, so that a price that the app patches meanwhile stays. */
function editor(item, patch) {
  const title = field("Title", "title", item.title);
  title.classList.add("wide");
  const made = form(
    "fields",
    [
      title,
      field("Categories, separated by |", "categories", item.categories.join(" | ")),
      field("Year", "year", item.year ?? "", { type: "number", min: 0, max: 9999 }),
      el("label.field.wide", "Description", el("textarea", { name: "description", value: item.description })),
      jsonField("Attributes", "attributes", item.attributes, '{"price": 9.5}'),
      el("div.row", el("button.main", "Save")),
    ],
    (typed) => {
      const attributes = parsed(typed.attributes, "Attributes") ?? {};
      const differs = (name) => JSON.stringify(attributes[name]) !== JSON.stringify(item.attributes[name]);
      const changed = Object.keys({ ...item.attributes, ...attributes }).filter(differs);
      const fields = {
        ...typed,
        categories: typed.categories.split("|").map((name) => name.trim()).filter(Boolean),
        year: typed.year ? Number(typed.year) : null,
        attributes: Object.fromEntries(changed.map((name) => [name, attributes[name] ?? null])),
      };
      return patch(Object.fromEntries(Object.entries(fields).filter(([name]) => typed[name] !== shown.get(name))));
    },
  );
  const shown = new FormData(made);
  return made;
}

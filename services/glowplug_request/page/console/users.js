import { call, element as el } from "../common.js";
import { action, address, badge, card, escaped, figures, get, go, heading, itemLink, itemList } from "./parts.js";
import { link, moment, nothing, number, search, text } from "./parts.js";

export default async function users({ id = "", after = "" }) {
  const finder = search("User id", id, (words) => address("users", { id: words }));
  if (!id) return [heading("Users", "Looking at a user records nothing."), finder];
  const [profile, timeline] = await Promise.all([
    get(`users/${escaped(id)}?limit=1`),
    get(`timelines/${escaped(id)}?${new URLSearchParams({ after })}`),
  ]);
  const erase = async () => {
    await call("DELETE", `users/${escaped(id)}`);
    go(address("users", { id }), "The user is erased.");
  };
  const account = profile.merged_into;
  const categories = Object.keys(profile.liked_categories).slice(0, 5).join(", ");
  return [
    heading(
      `User ${id}`,
      categories && text(`Likes ${categories}`),
      link(address("placements", { name: "home", user: id }), "Preview their list"),
      action("Erase", erase, `Erase all that is known of “${id}”? This cannot be undone.`),
    ),
    finder,
    account && card("Merged", el("p", "This visitor now belongs to ", link(address("users", { id: account }), account))),
    figures([
      ["Live events", number(profile.feedback_count)],
      ["Items known", number(profile.fact_count)],
      ["Items shown", number(profile.turns)],
    ]),
    card(
      "Timeline",
      timeline.entries.length ? el("ol.timeline", timeline.entries.map(entryOf(timeline.entries))) : nothing("Nothing is known of this user."),
      timeline.next && link(address("users", { id, after: timeline.next }), "Earlier →"),
    ),
  ];
}

const entryOf = (entries) => (entry) => {
  const time = el("time", entry.time ? moment(entry.time) : "No time given");
  const isLatestList = entry === entries.find(({ kind }) => kind === "list");
  return el("li", time, entry.kind === "list" ? pastList(entry, isLatestList) : pastEvent(entry));
};

function pastEvent(event) {
  return el(
    "div.row",
    badge(event.type, ["dislike", "skip"].includes(event.type) ? "bad" : "good"),
    itemLink(event),
    event.value !== null && el("span", number(event.value, 2)),
    event.undone && badge("undone", "bad"),
    event.source === "import" && badge("imported"),
  );
}

function pastList({ placement, policy, model_version, items }, open) {
  return el(
    "details",
    { open },
    el("summary", `A list of ${items.length} for `, el("b", text(placement)), el("span.quiet", ` · ${policy}, model ${model_version}`)),
    itemList(items, "", ({ reactions }) => reactions.map((type) => badge(type, "glow"))),
  );
}

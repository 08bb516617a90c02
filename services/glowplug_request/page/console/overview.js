import { call, element as el, randomId } from "../common.js";
import { bars } from "./charts.js";
import { action, address, card, columns, figures, get, go, heading, itemList, link, number, share, table } from "./parts.js";

export default async function overview() {
  const [traffic, trending] = await Promise.all([
    get("figures"),
    call("POST", "recommendations", { user_id: randomId("console"), placement: "home", policy: "trending", preview: true }),
  ]);
  const placements = Object.entries(traffic.placements).sort(([, a], [, b]) => b.lists - a.lists);
  const total = (name) => placements.reduce((sum, [, own]) => sum + own[name], 0);
  const rows = placements.map(([name, own]) => [
    link(address("placements", { name }), name),
    number(own.lists),
    share(own.clicks, own.impressions),
    number(own.revenue),
  ]);
  const fallbacks = `${number(traffic.fallbacks)} of this replica's ${number(traffic.http_lists)} lists`;
  const hours = traffic.hours.map(([time, own]) => [time, own.lists]);
  return [
    heading("Overview", "Live traffic in the last 24 hours", action("Refresh", () => go())),
    figures([
      ["Lists", number(total("lists")), `${number(total("impressions"))} items shown`],
      ["Click rate", share(total("clicks"), total("impressions")), `${number(total("clicks"))} clicks`],
      ["Revenue", number(total("revenue")), "credited to lists"],
      ["Fallbacks", share(traffic.fallbacks, traffic.http_lists), fallbacks],
    ]),
    columns(
      el(
        "div.stack",
        card("By placement", table(["Placement", "#Lists", "#Click rate", "#Revenue"], rows, "No list has been served yet.")),
        card("Lists by hour", bars("Lists in each of the last 24 hours", hours)),
      ),
      card(
        trending.fallback ? "Most popular, as the worker is not answering" : "Trending now",
        itemList(trending.items.map(({ item_id, title }) => ({ item_id, title })), "The catalogue is empty."),
      ),
    ),
  ];
}

import { call, element as el } from "../common.js";
import { armClass, intervals } from "./charts.js";
import { action, address, badge, card, choice, escaped, field, form, get, go, heading, jsonField } from "./parts.js";
import { link, moment, nothing, number, parsed, precise, table, text } from "./parts.js";

export default ({ name, add }) => (name ? oneExperiment(name) : add ? newExperiment() : allExperiments());

const state = ({ stopped_at }) => (stopped_at ? badge("Stopped") : badge("Running", "good"));

async function allExperiments() {
  const rows = (await get("experiments")).map((result) => [
    link(address("experiments", { name: result.name }), result.name),
    state(result),
    text(result.placement),
    text(result.verdict),
  ]);
  return [
    heading("Experiments", "Look as often as you like: the intervals allow for it.", link(address("experiments", { add: 1 }), "New experiment →")),
    card("", table(["Name", "State", "Placement", "Verdict"], rows, "There has been no experiment yet.")),
  ];
}

async function oneExperiment(name) {
  const path = `experiments/${escaped(name)}`;
  const result = await get(path);
  const { started_at, stopped_at, goal } = result;
  const stop = async () => {
    await call("DELETE", path);
    go(location.hash, "Stopped. Its result is kept.");
  };
  const rows = Object.entries(result.arms).map(([arm, own], at) => [
    [el(`b.${armClass(at)}`, text(arm)), " ", arm === result.winner && badge("winner", "good")],
    el("code", Object.keys(own.rules).length ? JSON.stringify(own.rules).slice(0, 200) : "as the placement"),
    precise(own.weight),
    number(own.users),
    precise(own.goal_per_user),
    own.interval?.map(precise).join(" to ") ?? "–",
  ]);
  const span = started_at ? `, from ${moment(started_at)}${stopped_at ? ` to ${moment(stopped_at)}` : ""}` : "";
  const title = `Mean ${goal} per user, with 95% intervals`;
  return [
    heading(
      name,
      [state(result), " on ", text(result.placement), span],
      action("Refresh", () => go()),
      started_at && !stopped_at && action("Stop", stop, "Stop this experiment? It cannot be started again under this name."),
    ),
    card(
      "",
      el("p.verdict", result.verdict),
      result.warning && el("p.bad", result.warning),
      table(["Arm", "Rules", "#Weight", "#Users", `#Mean ${goal}`, "#95% interval"], rows),
    ),
    started_at && card(title, result.history.length > 1 ? intervals(title, result.history) : nothing("The chart starts once there is traffic.")),
  ];
}

async function newExperiment() {
  const arms = el("div.stack.wide");
  const addArm = () => {
    const at = arms.children.length;
    const fields = [
      field("Arm's name", `name${at}`, String.fromCharCode(97 + at), { required: true }),
      field("Weight", `weight${at}`, 1, { type: "number", min: 0, step: "any", required: true }),
      field("Policy", `policy${at}`, "", { placeholder: "as the placement" }),
      jsonField("Further rules", `rules${at}`, undefined, '{"diversity": 0.2}'),
    ];
    arms.append(el("fieldset", el("legend", `Arm ${at + 1}`), fields));
  };
  addArm();
  addArm();

  async function start(typed) {
    const entries = Array.from(arms.children, (_, at) => [
      typed[`name${at}`],
      { weight: Number(typed[`weight${at}`]), policy: typed[`policy${at}`] || undefined, ...parsed(typed[`rules${at}`], "Further rules") },
    ]);
    if (new Map(entries).size < entries.length) throw new Error("Two arms have the same name.");
    const { name, placement, goal } = typed;
    await call("PUT", `experiments/${escaped(name)}`, { placement, goal, arms: Object.fromEntries(entries) });
    go(address("experiments", { name }), "Started.");
  }

  const fields = [
    field("Name", "name", "", { required: true }),
    choice("Placement", "placement", Object.keys(await get("placements")), "home"),
    field("Goal: revenue, or an event type", "goal", "revenue", { required: true }),
    arms,
    el("div.row", el("button", { type: "button", onclick: addArm }, "Add an arm"), el("button.main", "Start")),
  ];
  return [heading("New experiment"), card("", form("fields", fields, start))];
}

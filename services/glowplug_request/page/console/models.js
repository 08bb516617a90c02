import { call, element as el } from "../common.js";
import { action, badge, card, get, go, heading, moment, number, table } from "./parts.js";

export default async function models() {
  const { serving, pinned, models, setback } = await get("models");
  const change = (method, body) => async () => {
    const registry = await call(method, "models/rollback", body);
    go(location.hash, `Model ${registry.serving} is served.`);
  };
  const rollBack = (version) =>
    action(`Serve model ${version}`, change("PUT", { version }), `Serve model ${version} until the rollback is lifted?`);
  const rows = models.toReversed().map((model) => [
    [`Model ${model.version}`, el("small", moment(model.trained_at))],
    number(model.users),
    number(model.items),
    model.gate ? `Passed: ${model.gate}.` : "Not compared: it was the first, was forced, or had too little data.",
    model.version === serving ? badge(pinned ? "Served, by a rollback" : "Served", "good") : rollBack(model.version),
  ]);
  return [
    heading("Models", "A new one is served unless it tests worse than the last.", pinned && action("Lift the rollback", change("DELETE"))),
    setback && card(`The training of ${moment(setback.time)} gave no model`, el("p.bad", setback.message)),
    card("", table(["Version", "#Users", "#Items", "What the gate saw", "State"], rows, "No model has been trained yet.")),
  ];
}

import { element as el } from "../common.js";
import { action, card, figures, get, go, heading, moment, nothing, number, text } from "./parts.js";

export default async function problems() {
  const [{ attention, lag, dead_letters }, experiments] = await Promise.all([get("problems"), get("experiments")]);
  const skewed = experiments.filter(({ warning, stopped_at }) => warning && !stopped_at);
  const sentences = [...attention, ...skewed.map(({ name, warning }) => `${name}: ${warning}`)];
  return [
    heading("Problems", "", action("Refresh", () => go())),
    card(
      "Needs a person",
      sentences.length ? el("ul.stack", sentences.map((words) => el("li.bad", text(words)))) : el("p.good", "Nothing does."),
    ),
    figures(Object.entries(lag).map(([service, records]) => [`Lag of the ${service}`, number(records), "records to go"])),
    card(
      "Rejected records",
      dead_letters.length ? el("ol.timeline", dead_letters.map(letterOf)) : nothing("None is left from the retention period."),
      nothing("These came through Kafka. Over HTTP, a bad call gets a 422 and is not kept."),
    ),
  ];
}

function letterOf({ time, reason, topic, partition, offset, value }) {
  const record = [el("code", value ?? "no value"), el("small", `${topic}, partition ${partition}, offset ${offset}`)];
  return el("li", el("time", moment(time)), el("details", el("summary", text(reason)), record));
}

// Charts that stretch to any width. Their labels are HTML, and so stay legible.

import { element as el } from "../common.js";
import { moment, precise } from "./parts.js";

const RULES = 4;

function shape(name, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

/** Rounds the top up so that every rule falls on a round number. */
function topFor(highest) {
  const power = 10 ** Math.floor(Math.log10((highest || 1) / RULES));
  return RULES * power * [1, 1.5, 2, 2.5, 3, 4, 5, 7.5, 10].find((step) => RULES * power * step >= (highest || 1));
}

function chart(label, top, times, marks, caption) {
  const steps = Array.from({ length: RULES + 1 }, (_, step) => step / RULES);
  const rules = steps.map((step) => shape("path", { class: "rule", d: `M0 ${100 * step}H100` }));
  const frame = { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label };
  return el(
    "figure.chart",
    el("div.y", { ariaHidden: "true" }, steps.map((step) => el("span", precise(top * (1 - step))))),
    shape("svg", frame, ...rules, ...marks),
    el("div.x", { ariaHidden: "true" }, times.map((time) => el("span", time))),
    caption && el("figcaption.row", caption),
  );
}

export function bars(label, points) {
  const top = topFor(Math.max(RULES, ...points.map(([, value]) => value)));
  const width = 100 / points.length;
  const hour = (time) => moment(time, { timeStyle: "short" });
  const marks = points.map(([time, value], at) => {
    const height = (100 * Math.max(value, 0)) / top;
    const place = { x: (at + 0.12) * width, y: 100 - height, width: 0.76 * width, height };
    return shape("rect", { class: "bar", ...place }, shape("title", {}, `${hour(time)}: ${precise(value)}`));
  });
  return chart(label, top, [points[0], points[points.length >> 1], points.at(-1)].map(([time]) => hour(time)), marks);
}

export const armClass = (at) => `arm-${at % 5}`;

/** The first intervals are very wide, so the latest set the scale and earlier ones are cut off. */
export function intervals(label, history) {
  const last = history.at(-1);
  const top = topFor(1.25 * Math.max(...Object.values(last.arms).map((arm) => arm.interval?.[1] ?? arm.goal_per_user)));
  const start = history[0].time;
  const point = (time, value) => `${(100 * (time - start)) / (last.time - start || 1)},${100 - (100 * Math.min(value, top)) / top}`;
  const marks = Object.keys(last.arms).map((name, at) => {
    const looks = history.filter((look) => look.arms[name].interval);
    const along = (value) => looks.map((look) => point(look.time, value(look.arms[name])));
    const band = [...along((arm) => arm.interval[0]), ...along((arm) => arm.interval[1]).reverse()];
    return shape(
      "g",
      { class: armClass(at) },
      shape("polygon", { class: "band", points: band.join(" ") }),
      shape("polyline", { class: "line", points: along((arm) => arm.goal_per_user).join(" ") }),
    );
  });
  const legend = Object.keys(last.arms).map((name, at) => el(`b.${armClass(at)}`, `${["──", "╌╌", "┈┈"][at] ?? "──"} `, el("bdi", name)));
  const style = last.time - start > 86400 ? { dateStyle: "medium" } : { timeStyle: "short" };
  return chart(label, top, [moment(start, style), moment(last.time, style)], marks, legend);
}

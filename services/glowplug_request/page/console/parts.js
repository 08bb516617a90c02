// The pieces that the views are made of.

import { call, element as el, reasonOf } from "../common.js";

export const escaped = encodeURIComponent;
export const get = (path) => call("GET", path);
export const number = (value, digits = 0) => value.toLocaleString("en", { maximumFractionDigits: digits });
export const precise = (value) => value.toLocaleString("en", { maximumSignificantDigits: 4 });
export const share = (part, whole) => (whole > 0 ? `${((100 * part) / whole).toFixed(1)}%` : "–");
export const moment = (seconds, style = { dateStyle: "medium", timeStyle: "short" }) =>
  new Date(1000 * seconds).toLocaleString(undefined, style);

export function address(page, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return `#/${page}${given.size ? `?${given}` : ""}`;
}

/** Shows a view afresh, even if it is the one that is open. */
export function go(hash = location.hash, message = "") {
  if (hash !== location.hash) history.pushState(null, "", hash);
  dispatchEvent(new CustomEvent("reshow", { detail: message }));
}

export const text = (words) => el("bdi", words);
export const link = (href, words) => el("a", { href }, text(words));
export const itemLink = ({ item_id, title }) => link(address("catalogue", { item: item_id }), title || item_id);
export const badge = (words, tone = "quiet") => el(`span.badge.${tone}`, words);
export const card = (title, ...content) => el("section.card", title && el("h2", title), ...content);
export const columns = (...cards) => el("div.columns", ...cards);
export const nothing = (words) => el("p.quiet", words);

export function heading(title, about, ...actions) {
  return el("div.top", el("div", el("h1", { tabIndex: -1 }, text(title)), about && el("p.quiet", about)), ...actions);
}

export function figures(entries) {
  const tile = ([name, value, about]) => el("div.card", el("dt", name), el("dd", value, about && el("small", about)));
  return el("dl.figures", entries.map(tile));
}

/** A heading that starts with # is that of a column of numbers. An empty column is left out. */
export function table(headings, rows, ifNone) {
  if (!rows.length) return nothing(ifNone);
  const names = headings.map((name) => name.replace(/^#/, ""));
  const isUsed = (_, at) => rows.some((row) => row[at] !== "");
  const cell = (tag, content, at) => {
    const made = el(headings[at].startsWith("#") ? `${tag}.number` : tag, content);
    made.dataset.label = names[at];
    return made;
  };
  return el(
    "table",
    el("thead", el("tr", names.map((name, at) => cell("th", name, at)).filter(isUsed))),
    el("tbody", rows.map((row) => el("tr", row.map((content, at) => cell("td", content, at)).filter(isUsed)))),
  );
}

export function itemList(items, ifNone, mark = () => "") {
  const row = (item, rank) => {
    const anchor = itemLink(item);
    if (item.reason) anchor.append(reasonOf(item.reason));
    return el("li", anchor, el("span", mark(item, rank)));
  };
  return items.length ? el("ol.items", items.map(row)) : nothing(ifNone);
}

export function field(label, name, value = "", properties = {}) {
  return el("label.field", label, el("input", { name, value, ...properties }));
}

export function choice(label, name, options, chosen) {
  const option = (value) => el("option", { value, selected: value === chosen }, value || "(as it is)");
  return el("label.field", label, el("select", { name }, options.map(option)));
}

export function jsonField(label, name, value, placeholder) {
  const written = value === undefined ? "" : JSON.stringify(value, null, 1).replace(/\n */g, " ");
  return el("label.field.wide", label, el("textarea", { name, value: written, placeholder, spellcheck: false }));
}

export function parsed(written, name) {
  try {
    return written.trim() ? JSON.parse(written) : undefined;
  } catch (error) {
    throw new Error(`“${name}” is not JSON: ${error.message}`);
  }
}

/** What is typed stays when `submit` fails, and the cause shows beside the buttons. */
export function form(kind, content, submit) {
  const problem = el("p", { role: "alert" });
  const made = el(`form.${kind}`, content, problem);
  made.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (made.ariaBusy === "true") return;
    made.ariaBusy = "true";
    problem.textContent = "";
    try {
      await submit(Object.fromEntries(new FormData(made, event.submitter)));
    } catch (error) {
      problem.textContent = error.message;
      problem.scrollIntoView({ block: "nearest" });
    }
    made.ariaBusy = "false";
  });
  return made;
}

export function search(label, value, addressOf) {
  const content = [field(label, "words", value, { type: "search", maxLength: 256 }), el("button.main", "Find")];
  return form("search", content, ({ words }) => go(addressOf(words)));
}

/** A button that does one thing, after asking the `question` if there is one. */
export function action(label, work, question) {
  return form("row", el("button", label), async () => (!question || (await agrees(question, label))) && work());
}

function agrees(question, label) {
  const buttons = el("form.row", { method: "dialog" }, el("button", "Cancel"), el("button.main", { value: "yes" }, label));
  const dialog = el("dialog.card", { ariaLabel: label }, el("div.stack", el("p", question), buttons));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    }),
  );
}

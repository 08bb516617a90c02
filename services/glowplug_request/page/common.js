// What the page and the console share: calling the API, and showing text as text.

const REASONS = {
  liked: "Because you liked ",
  trending: "Trending",
  again: "You had it before",
  follows: "Often comes after ",
  together: "Goes with ",
  similar: "Has the same audience as ",
  text: "Described like ",
  context: "Chosen by visitors like you",
  favourite: "In a category that you chose",
  popular: "Popular",
  new: "New in the catalogue",
  exploring: "Something different, to learn more",
};
const PATIENCE_MILLISECONDS = 20_000;
export const RETRY_MILLISECONDS = 2000;

export class KeyRefused extends Error {}
export class Away extends Error {}

export const notice = document.getElementById("notice");
export const keyForm = document.getElementById("key-form");
const keyField = document.getElementById("key");

keyField.value = sessionStorage.getItem("glowplug-key") ?? "";

export async function call(method, path, body) {
  const key = keyField.value.trim();
  if (/[^ -~]/.test(key)) throw new KeyRefused("That key is wrong.");
  let answer, content;
  try {
    answer = await fetch(`v1/${path}`, {
      method,
      body: JSON.stringify(body),
      headers: { "Content-Type": "application/json", "X-API-Key": key },
      signal: AbortSignal.timeout(PATIENCE_MILLISECONDS),
    });
    content = await answer.json();
  } catch {
    throw new Away("Glowplug is not answering.");
  }
  const [problem] = content.detail ?? [];
  if (answer.status === 401 && problem.loc.at(-1) !== "authorization") throw new Error(`Please ${problem.msg}.`);
  if (answer.status === 401) throw new KeyRefused(key ? "That key is wrong." : "This Glowplug needs its API key.");
  if (answer.status === 403) throw new KeyRefused("That is the serving key. This page needs the API key.");
  if (answer.status === 503 || answer.status === 429) throw new Away(`Glowplug is not answering: ${problem.msg}.`);
  if (!answer.ok) throw new Error(problem.msg);
  sessionStorage.setItem("glowplug-key", key);
  return content;
}

export function askForKey(refusal) {
  notice.textContent = refusal.message;
  keyForm.hidden = false;
  keyField.select();
}

/** `append` takes a string as text, never as markup. Properties come first, if there are any. */
export function element(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const made = document.createElement(name);
  if (classes.length) made.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(made, children.shift());
  made.append(...children.flat(2).filter((child) => child || child === 0));
  return made;
}

export function reasonOf({ kind, title, item_id }) {
  const words = REASONS[kind];
  return element("span.reason", words, words.endsWith(" ") && element("bdi", title || item_id || "earlier items"));
}

export function randomId(prefix) {
  const words = crypto.getRandomValues(new Uint32Array(3));
  return `${prefix}-${Array.from(words, (word) => word.toString(36)).join("")}`;
}

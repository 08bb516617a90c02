const LIST_LENGTH = 8;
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
const PAST_TENSE = { like: "Liked", skip: "Skipped", dislike: "Disliked" };

const main = document.querySelector("main");
const list = document.getElementById("list");
const notice = document.getElementById("notice");
const keyForm = document.getElementById("key-form");
const keyField = document.getElementById("key");

let userId;
let hasReacted = false;

class KeyRefused extends Error {}

async function call(method, path, body) {
  const answer = await fetch(`v1/${path}`, {
    method,
    body: JSON.stringify(body),
    headers: { "Content-Type": "application/json", "X-API-Key": keyField.value.trim() },
    keepalive: true, // Lets the erasure outlive the page.
  });
  if (answer.status === 401) throw new KeyRefused();
  if (!answer.ok) throw new Error((await answer.json()).detail[0].msg);
  return answer.json();
}

/** Does one thing at a time, and then shows the list that follows from it. */
async function act(change = async () => {}) {
  if (main.ariaBusy === "true") return;
  main.ariaBusy = "true";
  try {
    await change();
    await refresh();
  } catch (error) {
    explain(error);
  } finally {
    main.ariaBusy = "false";
  }
}

async function refresh() {
  // A list that was really served would count as ignored, and be replaced whole by the next.
  const request = { user_id: userId, k: LIST_LENGTH, preview: true };
  const answer = await call("POST", "recommendations", request);
  keyForm.hidden = true;
  main.hidden = false;
  showList(answer);
  notice.textContent = remark(answer);
  if (!answer.fallback) showProfile(await call("GET", `users/${userId}`));
}

function remark(answer) {
  if (answer.fallback) return "The worker did not answer in time, so this is the popular list.";
  if (answer.items.length) return "";
  if (hasReacted) return "You have been through the whole catalogue.";
  return "The catalogue is empty. Fill it with “glowplug import”, then start over.";
}

function explain(error) {
  if (error instanceof KeyRefused) {
    notice.textContent = keyField.value ? "That key was refused." : "This Glowplug needs its API key.";
    main.hidden = true;
    keyForm.hidden = false;
    keyField.select();
  } else {
    notice.textContent = `That did not work: ${error.message}`;
  }
}

function showList({ items, policy, model_version }) {
  const rows = [...list.children];
  const before = new Map(rows.map((row, rank) => [row.dataset.id, { rank, top: row.offsetTop }]));
  const focused = document.activeElement;
  const focusedRank = rows.findIndex((row) => row.contains(focused));

  list.replaceChildren(...items.map((item, rank) => rowOf(item, rank, before)));
  document.getElementById("served-by").textContent = `policy ${policy} · model ${model_version}`;
  list.children[focusedRank]?.querySelector(`[value=${focused.value}]`).focus();
  if (matchMedia("(prefers-reduced-motion: no-preference)").matches) {
    for (const row of list.children) glide(row, before.get(row.dataset.id));
  }
}

function rowOf(item, rank, before) {
  const row = document.getElementById("item").content.firstElementChild.cloneNode(true);
  const title = item.title || item.item_id;
  row.dataset.id = item.item_id;
  row.querySelector(".title").textContent = title;
  row.querySelector(".reactions").ariaLabel = title;
  const [why, liked] = row.querySelector(".reason").children;
  why.textContent = REASONS[item.reason.kind];
  liked.textContent = item.reason.title || item.reason.item_id || (why.textContent.endsWith(" ") ? "your items" : "");
  if (before.size) markMove(row.querySelector(".move"), before.get(item.item_id)?.rank - rank);
  return row;
}

function markMove(mark, rise) {
  if (rise === 0) return;
  const direction = rise > 0 ? "up" : rise < 0 ? "down" : "in";
  mark.classList.add(direction);
  mark.textContent = { up: `▲ ${rise}`, down: `▼ ${-rise}`, in: "new" }[direction];
}

function glide(row, before) {
  const from = before ? { translate: `0 ${before.top - row.offsetTop}px` } : { opacity: 0 };
  row.animate([{ ...from, offset: 0 }], { duration: 350, easing: "ease-out" });
}

function showProfile({ facts, liked_categories }) {
  const categories = Object.entries(liked_categories).map(([name, likes]) =>
    element("li", element("bdi", name), element("b", String(likes))),
  );
  const history = facts.map(({ reaction, title, item_id }) => {
    const entry = element("li", element("b", PAST_TENSE[reaction]), element("bdi", title || item_id));
    entry.className = reaction;
    return entry;
  });
  document.getElementById("categories").replaceChildren(...categories);
  document.getElementById("history").replaceChildren(...history);
}

/** `append` takes a string as text, never as markup. */
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

async function forgetUser() {
  if (hasReacted) await call("DELETE", `users/${userId}`);
  hasReacted = false;
}

async function becomeNewUser() {
  await forgetUser();
  const words = crypto.getRandomValues(new Uint32Array(3));
  userId = `visitor-${Array.from(words, (word) => word.toString(36)).join("")}`;
  list.replaceChildren();
}

list.addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  act(() => {
    hasReacted = true;
    const item_id = target.closest("li").dataset.id;
    return call("POST", "feedback", { user_id: userId, item_id, type: target.value });
  });
});
keyForm.addEventListener("submit", (event) => {
  event.preventDefault();
  act();
});
document.getElementById("start-over").addEventListener("click", () => act(becomeNewUser));
addEventListener("pageshow", () => act(becomeNewUser));
addEventListener("pagehide", forgetUser);

import { Away, KeyRefused, RETRY_MILLISECONDS } from "./common.js";
import { askForKey, call, element, keyForm, notice, randomId, reasonOf } from "./common.js";

const LIST_LENGTH = 8;
const PAST_TENSE = { like: "Liked", skip: "Skipped", dislike: "Disliked" };
const FIRST_ITEM = '[{"item_id": "dune", "title": "Dune"}]';

const main = document.querySelector("main");
const list = document.getElementById("list");
const startOver = document.getElementById("start-over");

let userId = localStorage.getItem("glowplug-visitor") ?? newVisitor();
let isRunning = false;
let retry;
/** Each stays here until it has succeeded, so it must be safe to do twice. */
const changes = [];

function newVisitor() {
  const id = randomId("visitor");
  localStorage.setItem("glowplug-visitor", id);
  return id;
}

/** Makes the changes in order, and then shows the list that follows from them. */
async function act(...more) {
  changes.push(...more);
  if (isRunning) return;
  clearTimeout(retry);
  isRunning = true;
  main.ariaBusy = "true";
  try {
    do {
      while (changes.length) {
        await changes[0]();
        changes.shift();
      }
      await refresh();
    } while (changes.length);
  } catch (error) {
    explain(error);
  } finally {
    isRunning = false;
    main.ariaBusy = String(changes.length > 0);
  }
}

async function refresh() {
  // A list that was really served would count as ignored, and be replaced whole by the next.
  const request = { user_id: userId, k: LIST_LENGTH, preview: true };
  const answer = await call("POST", "recommendations", request);
  const wasAsking = keyForm.contains(document.activeElement);
  keyForm.hidden = true;
  main.hidden = false;
  showList(answer);
  if (wasAsking) (list.querySelector("button") ?? startOver).focus();
  if (answer.fallback) {
    showProfile({ facts: [], liked_categories: {} }, "Not known while the worker is away.");
    throw new Away("The worker is not answering, so this is the popular list.");
  }
  const profile = await call("GET", `users/${userId}?limit=20`);
  showProfile(profile);
  notice.replaceChildren(...(answer.items.length ? [] : whyEmpty(profile)));
}

function whyEmpty(profile) {
  if (profile.fact_count) return ["You have been through the whole catalogue."];
  const key = sessionStorage.getItem("glowplug-key") ? ' -H "X-API-Key: $GLOWPLUG_API_KEY"' : "";
  const command = `curl ${new URL("v1/items", location)}${key} -H 'Content-Type: application/json' -d '${FIRST_ITEM}'`;
  retry = setTimeout(() => getSelection().isCollapsed && act(), 5 * RETRY_MILLISECONDS);
  return ["The catalogue is empty. Add an item with ", element("code", command)];
}

function explain(error) {
  if (error instanceof KeyRefused) {
    main.hidden = true;
    askForKey(error);
  } else if (error instanceof Away) {
    notice.textContent = `${error.message} Trying again…`;
    retry = setTimeout(act, RETRY_MILLISECONDS);
  } else {
    changes.shift();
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
  if (focusedRank >= 0) {
    const row = list.children[focusedRank] ?? list.lastElementChild;
    (row?.querySelector(`[value=${focused.value}]`) ?? startOver).focus();
  }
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
  row.querySelector(".title").after(reasonOf(item.reason));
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

function showProfile({ facts, liked_categories }, ifNone = "Nothing yet.") {
  const categories = Object.entries(liked_categories).map(([name, likes]) =>
    element("li", element("bdi", name), element("b", likes)),
  );
  const history = facts.map(({ reaction, title, item_id }) =>
    element("li", { className: reaction }, element("b", PAST_TENSE[reaction] ?? reaction), element("bdi", title || item_id)),
  );
  document.getElementById("categories").replaceChildren(...categories);
  document.getElementById("history").replaceChildren(...history);
  document.getElementById("nothing").textContent = facts.length ? "" : ifNone;
}

list.addEventListener("click", ({ target, detail }) => {
  // By the second click of a double click, another title may have moved under the pointer.
  if (!target.matches("button") || detail > 1 || target.ariaPressed) return;
  target.ariaPressed = "true";
  const event = { item_id: target.closest("li").dataset.id, type: target.value, event_id: randomId("page") };
  act(() => call("POST", "feedback", { user_id: userId, ...event }));
});
keyForm.addEventListener("submit", (event) => {
  event.preventDefault();
  act();
});
startOver.addEventListener("click", () =>
  act(async () => {
    await call("DELETE", `users/${userId}`);
    userId = newVisitor();
    list.replaceChildren();
    showProfile({ facts: [], liked_categories: {} });
  }),
);
act();

// Shows the view that the URL names, and keeps trying while Glowplug is away.

import { Away, KeyRefused, RETRY_MILLISECONDS, askForKey, keyForm, notice } from "../common.js";
import catalogue from "./catalogue.js";
import experiments from "./experiments.js";
import models from "./models.js";
import overview from "./overview.js";
import { heading } from "./parts.js";
import placements from "./placements.js";
import problems from "./problems.js";
import users from "./users.js";

const VIEWS = { overview, catalogue, users, placements, experiments, models, problems };

const main = document.querySelector("main");
let latest, retry;

async function show(message = "") {
  const url = new URL(location.hash.slice(1), "https://console.invalid");
  const name = url.pathname.slice(1) || "overview";
  const view = Object.hasOwn(VIEWS, name) ? VIEWS[name] : () => [heading("There is no such page")];
  const attempt = (latest = {});
  clearTimeout(retry);
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
  }
  main.ariaBusy = "true";
  const outcome = await Promise.try(view, Object.fromEntries(url.searchParams)).catch((error) => error);
  if (attempt !== latest) return;
  main.ariaBusy = "false";
  if (outcome instanceof KeyRefused) {
    main.replaceChildren();
    askForKey(outcome);
  } else if (outcome instanceof Away) {
    main.replaceChildren();
    notice.textContent = `${outcome.message} Trying again…`;
    retry = setTimeout(show, RETRY_MILLISECONDS);
  } else {
    const parts = outcome instanceof Error ? [heading("This cannot be shown", outcome.message)] : outcome;
    keyForm.hidden = true;
    notice.textContent = message;
    main.replaceChildren(...parts.filter(Boolean));
    document.title = `${main.querySelector("h1").textContent} · Glowplug`;
    main.querySelector("h1").focus();
  }
}

keyForm.addEventListener("submit", (event) => {
  event.preventDefault();
  show();
});
addEventListener("hashchange", () => show());
addEventListener("reshow", ({ detail }) => show(detail));
show();

// What an agent, or one of its resources, used in the last 30 days: contexts served, and the service's own model calls.

import { everyItem } from "../core/api.js";
import { h } from "../core/dom.js";
import { apiPath } from "../core/places.js";
import { day, number, percent, spelled } from "../core/words.js";
import { card, note, padded, stack } from "./layout.js";
import { panel } from "./panel.js";
import { empty } from "./states.js";

const PERIOD = "The last 30 days, in UTC";

const total = (rows, field) => rows.reduce((sum, row) => sum + row[field], 0);

/** Each row is a label and then figures. */
function table(heads, rows) {
  const line = ([label, ...figures]) =>
    h(
      "tr",
      null,
      h("th", { scope: "row" }, label),
      figures.map((figure) => h("td", null, figure)),
    );
  const head = h(
    "tr",
    null,
    heads.map((name) => h("th", { scope: "col" }, name)),
  );
  return h("div", { class: "table" }, h("table", null, h("thead", null, head), h("tbody", null, rows.map(line))));
}

function contextsCard(days) {
  const figures = (rows) => {
    const [count, sent, extended, whole] = ["contexts", "context_tokens", "extended_tokens", "history_tokens"].map(
      (field) => total(rows, field),
    );
    return [number(count), number(sent), percent(extended, sent), number(whole)];
  };
  const served = days.filter(({ contexts }) => contexts > 0).toReversed();
  if (!served.length) return card("Contexts served", PERIOD, empty("No contexts in this time"));
  const heads = ["Day", "Contexts", "Tokens", "Unchanged", "Whole histories"];
  const about =
    "Unchanged is the share of tokens that repeated the start of the context before, which a provider can cache. " +
    "Whole histories is how many tokens it would have taken to send every message each time.";
  const rows = [["Total", ...figures(served)], ...served.map((each) => [day(each.day), ...figures([each])])];
  return card("Contexts served", PERIOD, table(heads, rows), padded(note(about)));
}

function modelCard(days) {
  const calls = days.flatMap((each) => each.model_calls);
  const figures = (rows) =>
    ["calls", "failures", "input_tokens", "output_tokens"].map((field) => number(total(rows, field)));
  const purposes = [...Map.groupBy(calls, ({ purpose }) => purpose)].map(([purpose, rows]) => [
    spelled(purpose),
    ...figures(rows),
  ]);
  const heads = ["Purpose", "Calls", "Failed", "Input tokens", "Output tokens"];
  const none = padded(note("The service called no model in this time."));
  return card(
    "The service's own model calls",
    PERIOD,
    calls.length ? table(heads, [["Total", ...figures(calls)], ...purposes]) : none,
  );
}

export const usage = (agent, resource, signal) =>
  panel(
    () => Array.fromAsync(everyItem(apiPath({ agent }, "usage"), { resource }, signal)),
    (days) => stack(contextsCard(days), modelCard(days)),
  );

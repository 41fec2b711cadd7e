// Moves a stream's views back in time.

import { h, redraw } from "../../core/dom.js";
import { number } from "../../core/words.js";
import { rollBackButton } from "../../parts/actions.js";
import { time } from "../../parts/layout.js";
import { panel } from "../../parts/panel.js";

/** `moved` hears of every step of a drag, and `settled` of its end, since browsers ration changes to the address. */
export function slider(stream, moved, settled) {
  const range = h("input", {
    type: "range",
    min: 0,
    "aria-label": "Point in time",
    oninput: () => move(Number(range.value)),
    onchange: settled,
  });
  const position = h("span", { class: "position" });
  const actions = h("div", { class: "actions" });
  const when = panel(
    async () => (stream.at ? (await stream.get(["events", stream.at], { as_of: null })).recorded_at : null),
    (recorded) => recorded && time(recorded),
    { quiet: true },
  );
  const step = (label, sign, by) =>
    h(
      "button",
      { class: "quiet", "aria-label": label, title: label, onclick: () => jump((stream.at ?? stream.head) + by) },
      sign,
    );
  const node = h(
    "div",
    { class: "slider", role: "group", "aria-label": "Time" },
    h("div", { class: "track" }, step("One event back", "‹", -1), range, step("One event on", "›", 1)),
    h("div", { class: "standing" }, position, when.node, actions),
  );
  let isConnected = true;
  let drawn;

  function move(seq) {
    moved(seq >= stream.head ? null : Math.max(seq, 0));
    when.refresh();
    draw();
  }
  function jump(seq) {
    move(seq);
    settled();
  }
  function toPresent() {
    jump(stream.head);
    range.focus();
  }
  function draw() {
    const { at, head } = stream;
    range.max = head;
    range.value = at ?? head;
    range.ariaValueText = at === null ? `Live, at event ${head}` : `Event ${at} of ${head}`;
    node.dataset.mode = at !== null ? "past" : isConnected ? "live" : "lost";
    position.textContent =
      at !== null ? `#${at} of ${number(head)}` : `${isConnected ? "Live" : "Reconnecting"} at #${head}`;
    const wanted = at === null ? "live" : `${at} ${at < head}`;
    // On a busy stream, buttons that were replaced with every event would lose clicks.
    if (wanted === drawn) return;
    drawn = wanted;
    const present = h("button", { onclick: toPresent }, "Back to live");
    const hint = h("span", { class: "hint" }, "Drag the slider to go back in time");
    redraw(actions, at === null ? hint : [stream.isThread && at < head && rollBackButton(stream, at), present]);
  }
  function connected(isUp) {
    if (isUp === isConnected) return;
    isConnected = isUp;
    draw();
  }
  draw();
  return { node, draw, connected };
}

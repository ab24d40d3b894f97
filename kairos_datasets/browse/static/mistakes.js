// Stepping through the questions that a model got wrong.
import { go, moment, onAddress, readAddress } from "./address.js";
import { counted, el, fill, onKeys } from "./dom.js";

export function showMistakes(bar, mistakes) {
  const status = el("span", { role: "status" });

  function position() {
    const { benchmark, question } = readAddress();
    return mistakes.findIndex((each) => each.benchmark === benchmark && each.question === question);
  }

  function step(by) {
    const next = mistakes[Math.max(0, position() + by)];
    if (next) go(moment(next));
  }

  function update() {
    const number = position() + 1;
    status.textContent = number ? `Mistake ${number} of ${mistakes.length}` : counted(mistakes.length, "mistake");
  }

  const button = (text, by) => el("button", { onclick: () => step(by), disabled: !mistakes.length }, text);
  fill(bar, button("Previous (P)", -1), status, button("Next (N)", 1));
  bar.hidden = false;
  onKeys({ p: () => step(-1), n: () => step(1) });
  onAddress(update);
  update();
}

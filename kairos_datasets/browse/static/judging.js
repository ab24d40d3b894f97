// One question under review.
import { el, fill, onKeys } from "./dom.js";
import { Player } from "./player.js";
import { options } from "./question.js";
import { jump, playerKeys, transport } from "./transport.js";
import { CRITERIA } from "./verdicts.js";

const KEYS =
  "1–4 pass or fail · A passes the rest · U undoes · Enter saves · E plays the evidence · Space pauses · ← → step";

export function showQuestion(main, { item, position, verdicts, onHandedIn }, signal) {
  const { evidence, duration } = item;
  const player = new Player(item.video_id, { duration: duration ?? 1, isKnown: duration !== null }, signal);
  const hint = el("p.hint", { role: "alert" });
  const names = Object.keys(CRITERIA);
  const toggle = (name) => verdicts.mark(position, { [name]: !verdicts.marks(position)[name] });
  const criteria = names.map((name, index) => criterion(name, index + 1, () => toggle(name)));

  function update() {
    hint.textContent = "";
    for (const button of criteria) {
      const mark = verdicts.marks(position)[button.id];
      button.className = `criterion ${{ true: "pass", false: "fail", null: "open" }[mark]}`;
      button.lastChild.textContent = { true: "Pass", false: "Fail", null: "–" }[mark];
    }
  }

  function passTheRest() {
    const open = names.filter((name) => verdicts.marks(position)[name] === null);
    verdicts.mark(position, Object.fromEntries(open.map((name) => [name, true])));
  }

  function save() {
    if (Object.values(verdicts.marks(position)).includes(null)) {
      hint.textContent = "Judge all four first. A passes those that are open.";
    } else if (!player.showsPicture) {
      hint.textContent = "A verdict needs the video, which is not playing.";
    } else {
      verdicts.handIn(position, item);
      onHandedIn();
    }
  }

  const playEvidence = () => player.playSpans(evidence.length ? evidence : [{ start: 0, end: Infinity }]);
  const spans = evidence.map(({ start, end }) => jump(player, start, end));
  const question = el(
    "section.card",
    {},
    el("h3", {}, `Question ${position + 1} · ${item.video_id}`),
    el("h2.text", { tabIndex: -1 }, item.question),
    options(item),
    el("p.muted.text", {}, item.reasoning),
  );
  const buttons = el(
    "div.buttons",
    {},
    el("button.primary", { id: "save", onclick: save }, "Save"),
    el("button", { onclick: passTheRest }, "Pass the rest"),
    el("button", { onclick: () => verdicts.undo(position) }, "Undo"),
  );
  const watching = [player.screen, transport(player, { Evidence: evidence })];
  fill(
    main,
    el(
      "div.pair",
      {},
      el("div.stack", {}, watching, el("div", {}, spans.length ? ["Evidence ", spans] : "No evidence is marked")),
      el("div.stack", {}, question, el("div", { id: "criteria" }, criteria), buttons, hint),
    ),
    el("p.muted", {}, KEYS),
  );
  main.querySelector("h2").focus({ preventScroll: true });
  main.scrollIntoView({ block: "nearest" });
  const markKeys = Object.fromEntries(names.map((name, index) => [index + 1, () => toggle(name)]));
  const undo = () => verdicts.undo(position);
  onKeys({ ...playerKeys(player), ...markKeys, a: passTheRest, u: undo, enter: save, e: playEvidence }, signal);
  verdicts.addEventListener("change", update, { signal });
  update();
  playEvidence();
}

function criterion(name, key, onclick) {
  const [title, meaning] = CRITERIA[name];
  const words = el("span", {}, el("b", {}, title), " ", el("span.muted", {}, meaning));
  // After a click, Enter should save, and not press this again.
  const onmousedown = (event) => event.preventDefault();
  return el("button", { id: name, onclick, onmousedown }, el("kbd", {}, `${key}`), words, el("b"));
}

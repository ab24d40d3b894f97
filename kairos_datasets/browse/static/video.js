// One video with its annotations.
import { rememberTime } from "./address.js";
import { counted, el, fill, labelTags, onKeys, tags } from "./dom.js";
import { nowCard } from "./now.js";
import { Player } from "./player.js";
import { questionDetails } from "./question.js";
import { jump, playerKeys, transport } from "./transport.js";

const JUMPS_SHOWN = 12;
// Browsers limit how often the address may change.
const REMEMBER_EVERY_MS = 400;

// Returns its player.
export function showVideo(main, video, address, signal) {
  const { info, shots, speech, entities, questions } = video;
  const evidence = questions.flatMap((question) => question.evidence ?? []);
  const duration = info.duration ?? Math.max(1, video.seconds.length, ...evidence.map((span) => span.end));
  const player = new Player(info.video_id, { duration, isKnown: info.duration !== null }, signal);
  const asked = questions.find((each) => each.question_id === address.question && each.benchmark === address.benchmark);
  const lanes = { Shots: shots, Speech: speech, Evidence: asked ? (asked.evidence ?? []) : evidence };
  fill(
    main,
    header(info),
    el(
      "div.pair",
      {},
      el("div.stack", {}, player.screen, transport(player, lanes)),
      el(
        "div.stack",
        {},
        asked && el("section.card", { id: "asked" }, questionDetails(asked, player)),
        nowCard(video, player),
      ),
    ),
    el(
      "div.pair",
      {},
      panel(
        "questions",
        counted(questions.length, "question"),
        questions.map((each) => questionDetails(each, player)),
      ),
      panel(
        "entities",
        `Entity bank (${entities.length})`,
        entities.map((each) => entityDetails(each, player)),
      ),
    ),
    el("p.muted", {}, "Space plays, ← → step a second, [ ] step a shot, / searches. ", credit(info.layers)),
  );
  const starts = shots.map((shot) => shot.start);
  const shotKeys = {
    "[": () => player.seek(starts.findLast((start) => start < player.time - 0.01) ?? 0),
    "]": () => player.seek(starts.find((start) => start > player.time + 0.01) ?? player.time),
  };
  onKeys({ ...playerKeys(player), ...shotKeys }, signal);
  player.seek(Number(address.t) || asked?.evidence?.[0]?.start || 0);
  keepTimeInAddress(info.video_id, player, signal);
  return player;
}

function keepTimeInAddress(id, player, signal) {
  let timer = null;
  player.addEventListener("change", () => {
    if (timer !== null) return;
    timer = setTimeout(() => {
      timer = null;
      if (!signal.aborted) rememberTime(id, player.time);
    }, REMEMBER_EVERY_MS);
  });
}

function header(info) {
  return el(
    "header",
    {},
    el("h2", { tabIndex: -1 }, info.video_id),
    tags([info.domain, info.category, info.scenario, info.split]),
    labelTags(info.labels),
    info.synthetic && el("span.tag.warning", {}, "synthetic"),
    info.url && el("a", { href: info.url, target: "_blank", rel: "noreferrer" }, `Open on ${info.platform}`),
  );
}

function panel(id, title, items) {
  const entries = items.map((item) => el("li", {}, item));
  return items.length > 0 && el("section.card", { id }, el("h3", {}, title), el("ul", {}, entries));
}

function entityDetails({ label, type, visual_details, appearances }, player) {
  const seconds = [...new Set(appearances.map(({ second }) => second))].sort((a, b) => a - b);
  const buttons = (count) => seconds.slice(0, count).map((second) => jump(player, second));
  const jumps = el("div", {}, buttons(JUMPS_SHOWN));
  const showAll = () => fill(jumps, buttons(Infinity)).children[JUMPS_SHOWN].focus();
  if (seconds.length > JUMPS_SHOWN) jumps.append(el("button.jump", { onclick: showAll }, `all ${seconds.length}`));
  return [el("b", {}, label), " ", tags([type]), el("div.muted", {}, visual_details), jumps];
}

function credit(layers) {
  const named = ({ layer, track }) => (track ? `${layer} (${track})` : layer);
  const byMaker = Map.groupBy(layers, (entry) => entry.made_by);
  return [...byMaker].map(([maker, entries]) => `Made by ${maker}: ${entries.map(named).join(", ")}. `);
}

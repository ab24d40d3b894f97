// The card that says what is annotated for the picture on screen.
import { el, fill, tags } from "./dom.js";
import { jump } from "./transport.js";

const EARLIER_DELTAS = 3;

export function nowCard(video, player) {
  const heading = el("h3");
  const list = el("dl", { id: "now" });
  const card = el("section.card.now", { tabIndex: -1 }, heading, list);
  let shownKey;

  function update() {
    const { time } = player;
    const second = Math.floor(time);
    const shot = video.shots.find(({ start, end }) => start <= time && time < end);
    const captions = video.captions.filter((span) => covers(span, time));
    const key = [second, shot?.shot_id, ...captions.map((caption) => video.captions.indexOf(caption))].join();
    if (key === shownKey) return;
    shownKey = key;
    const described = describedSecond(video.seconds, shot, second);
    const lines = {
      ...describe(video.seconds, described, player),
      Speech: video.speech.filter((span) => touches(span, second)).map(({ text }) => el("div", {}, text)),
      Sound: video.seconds[second]?.ambient?.join(" "),
      Captions: captions.map(captionLine),
    };
    const filled = Object.entries(lines).filter(([, content]) => content && content.length !== 0);
    const entries = filled.map(([name, content]) => [el("dt", {}, name), el(`dd.${name.toLowerCase()}`, {}, content)]);
    const hadFocus = list.contains(document.activeElement);
    heading.textContent = `Second ${second}${shot ? ` · shot ${shot.shot_id}` : ""}`;
    const isTooShort = described === null && el("p.muted", {}, "This shot is too short to hold a described second.");
    fill(list, isTooShort, entries.length ? entries : isTooShort ? null : el("p.muted", {}, "Not annotated"));
    if (hadFocus) (list.querySelector("button") ?? card).focus({ preventScroll: true });
  }
  player.addEventListener("change", update);
  return card;
}

function touches({ start, end }, second) {
  return start < second + 1 && (end > second || start >= second);
}

// A caption without a length shows for its second.
function covers(span, time) {
  return span.end > span.start ? span.start <= time && time < span.end : touches(span, Math.floor(time));
}

// After a cut inside a second, that second's text is of the shot before. The new shot's own comes with the next.
function describedSecond(seconds, shot, second) {
  const isOfShot = (row) => !shot || !row || row.shot_id === null || row.shot_id === shot.shot_id;
  if (isOfShot(seconds[second])) return second;
  return seconds[second + 1]?.shot_id === shot.shot_id ? second + 1 : null;
}

function describe(seconds, second, player) {
  const row = seconds[second];
  if (!row) return {};
  const first = row.reference_second;
  const isDelta = first !== null && second > first && row.description !== null;
  const earlier = [];
  for (let past = second - 1; first !== null && past > first && earlier.length < EARLIER_DELTAS; past--) {
    const { description } = seconds[past];
    if (description) earlier.unshift(el("div.muted", {}, jump(player, past), " ", description));
  }
  return {
    Delta: isDelta && (row.description || el("span.muted", {}, "Nothing changed")),
    Transition: row.transition,
    Reference: first !== null && [jump(player, first), " ", seconds[first].description],
    Earlier: earlier,
    Entities: tags(row.entities ?? []),
  };
}

function captionLine({ text, track, score }) {
  return el(
    "div",
    {},
    text,
    " ",
    tags([track !== "default" && track, score !== null && `score ${score.toPrecision(3)}`]),
  );
}

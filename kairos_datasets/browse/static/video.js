import { clock, counted, el, fill } from "./dom.js";
import { Player } from "./player.js";

const JUMPS_SHOWN = 12;

export function showVideo(main, video, startAt, signal) {
  const { info, seconds, shots, speech, tracks, questions } = video;
  const evidence = questions.flatMap((question) => question.evidence ?? []);
  const duration = info.duration ?? Math.max(1, seconds.length, ...evidence.map((span) => span.end));
  const now = el("dl", { id: "now" });
  const [cursor, time, heading] = [el("i.cursor"), el("span.time"), el("h3")];
  const play = el("button.play", { onclick: () => player.setPlaying(!player.playing) });
  const slider = el("input", { type: "range", min: 0, max: duration, step: "any", ariaLabel: "Time", oninput: () => player.seek(slider.valueAsNumber) });
  const player = new Player(info.video_id, duration, update, signal);
  const jump = (start, end) => el("button.jump", { onclick: () => (end === undefined ? player.seek(start) : player.playSpan(start, end)) }, clock(start), end !== undefined && `–${clock(end)}`);
  let shown;

  function update() {
    play.textContent = player.playing ? "Pause" : "Play";
    time.textContent = `${clock(player.time)} / ${clock(duration)}`;
    cursor.style.left = `${(100 * player.time) / duration}%`;
    slider.value = player.time;
    const second = Math.floor(player.time);
    if (second === shown) return;
    const row = seconds[(shown = second)] ?? {};
    const first = row.reference_second ?? null;
    const deltas = first === null ? [] : seconds.slice(first + 1, second + 1).map((past, n) => [first + 1 + n, past.description]);
    const earlier = deltas.slice(0, -1).filter(([, text]) => text).slice(-3);
    const lines = {
      Delta: deltas.length > 0 && row.description !== null && (row.description || el("span.muted", {}, "Nothing changed")),
      Speech: speech.filter((s) => s.start < second + 1 && (s.end > second || s.start >= second)).map((s) => el("div", {}, s.text)),
      Transition: row.transition,
      Reference: first !== null && [jump(first), " ", seconds[first].description],
      Earlier: earlier.map(([at, text]) => el("div.muted", {}, jump(at), " ", text)),
      Sound: row.ambient?.join(" "),
      Captions: row.captions?.map((text) => el("div", {}, text)),
      Entities: row.entities?.map((label) => el("span.tag", {}, label)),
    };
    const filled = Object.entries(lines).filter(([, content]) => content && content.length !== 0);
    heading.textContent = `Second ${second}` + (row.shot_id == null ? "" : ` · shot ${row.shot_id}`);
    fill(now, filled.length ? filled.map(([name, content]) => [el("dt", {}, name), el(`dd.${name.toLowerCase()}`, {}, content)]) : el("p.muted", {}, "Not annotated"));
  }

  function lane(name, spans) {
    const marks = spans.map(({ start, end }) => {
      const mark = el("i");
      Object.assign(mark.style, { left: `${(100 * start) / duration}%`, width: `${(100 * (end - start)) / duration}%` });
      return mark;
    });
    return marks.length > 0 && el(`div.lane.${name.toLowerCase()}`, {}, el("span", {}, name), marks);
  }

  function entity(track) {
    const times = [...new Set(track.appearances.map((seen) => seen.second))].sort((a, b) => a - b);
    const jumps = el("div", {}, times.slice(0, JUMPS_SHOWN).map((at) => jump(at)));
    if (times.length > JUMPS_SHOWN) jumps.append(el("button.jump", { onclick: () => fill(jumps, times.map((at) => jump(at))) }, `all ${times.length}`));
    return el("li", {}, el("b", {}, track.label), " ", track.type && el("span.tag", {}, track.type), el("div.muted", {}, track.details), jumps);
  }

  function question(item) {
    const options = item.options.map((text, n) => el(n === item.answer_index ? "li.answer" : "li", {}, text));
    return el("li", {}, el("b", {}, item.question), el("ol", { type: "A" }, options), !options.length && el("div.answer", {}, item.answer),
      [item.benchmark, item.tier, item.capability].filter(Boolean).map((text) => el("span.tag", {}, text)),
      item.evidence?.map((span) => jump(span.start, span.end)), item.keyframes?.map((at) => jump(at)));
  }

  const panel = (id, title, items) => items.length > 0 && el("section.card", { id }, el("h3", {}, title), el("ul", {}, items));
  const makers = Object.entries(Object.groupBy(info.layers, (entry) => entry.made_by));
  fill(main,
    el("header", {}, el("h2", {}, info.video_id),
      [info.domain, info.category, info.scenario, info.split].filter(Boolean).map((text) => el("span.tag", {}, text)),
      info.synthetic && el("span.tag.warning", {}, "synthetic"),
      info.url && el("a", { href: info.url, target: "_blank", rel: "noreferrer" }, `Open on ${info.platform}`)),
    el("div.pair", {}, player.screen, el("section.card.now", {}, heading, now)),
    el("section.card.transport", {}, el("div", {}, play, time),
      el("div.lanes", {}, lane("Shots", shots), lane("Speech", speech), lane("Evidence", evidence), cursor, slider)),
    el("div.pair", {},
      panel("entities", `Entity bank (${tracks.length})`, tracks.map(entity)),
      panel("questions", counted(questions.length, "question"), questions.map(question))),
    el("p.muted", {}, "Space plays, ← → step a second, [ ] step a shot. ", makers.map(([maker, entries]) => `Made by ${maker}: ${entries.map((entry) => entry.layer).join(", ")}. `)));

  const starts = shots.map((shot) => shot.start);
  document.addEventListener("keydown", (event) => {
    if (event.target.closest("aside form") || event.altKey || event.ctrlKey || event.metaKey) return;
    const action = {
      " ": !event.target.closest("button") && (() => player.setPlaying(!player.playing)),
      ArrowLeft: () => player.seek(Math.floor(player.time) - 1),
      ArrowRight: () => player.seek(Math.floor(player.time) + 1),
      "[": () => player.seek(starts.findLast((start) => start < player.time - 0.01) ?? 0),
      "]": () => player.seek(starts.find((start) => start > player.time + 0.01) ?? player.time),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }, { signal });
  player.seek(startAt);
}

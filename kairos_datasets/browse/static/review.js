import { api, clock, counted, el, fill } from "./dom.js";
import { Player } from "./player.js";

const [main, progress, saved, badge] = ["main", "progress", "saved", "reviewer"].map((id) => document.getElementById(id));
const CRITERIA = {
  valid: ["Valid", "It is clear, and the marked answer is right."],
  grounded: ["Grounded", "The evidence shows the answer."],
  unique: ["Unique", "No other option or moment fits as well."],
  needs_video: ["Needs the video", "It cannot be answered without watching."],
};
let queue;
let closeQuestion = new AbortController();

function tell(text, isError = false) {
  saved.textContent = text;
  saved.className = isError ? "tag warning" : "muted";
}

async function start(parameters) {
  try {
    queue = await api("queue", parameters);
  } catch (error) {
    tell(error.message, true);
    queue = {};
  }
  if (!queue.reviewer) {
    const name = el("input", { id: "name", required: true, maxLength: 80, placeholder: "Your name", ariaLabel: "Your name" });
    const onsubmit = (event) => [event.preventDefault(), start({ reviewer: name.value })];
    fill(main, el("form.card.name", { onsubmit }, name, el("button", {}, "Start")), el("p.muted", {}, "Your name is stored with each verdict, and published with the corpus."));
    return name.focus();
  }
  history.replaceState(null, "", `#${new URLSearchParams({ reviewer: queue.reviewer })}`);
  Object.assign(badge, { hidden: false, textContent: queue.reviewer });
  tell("");
  show(nextOpen(-1));
}

function nextOpen(after) {
  const later = queue.questions.findIndex((entry, place) => place > after && !entry.done);
  const first = queue.questions.findIndex((entry) => !entry.done);
  return later >= 0 ? later : first >= 0 ? first : queue.questions.length;
}

async function show(place) {
  closeQuestion.abort();
  const { signal } = (closeQuestion = new AbortController());
  const { questions, reviewer, without_video } = queue;
  const keys = { p: () => show(Math.max(0, place - 1)), n: () => show(Math.min(questions.length, place + 1)) };
  const left = questions.filter((entry) => !entry.done).length;
  progress.textContent = `${questions.length - left} of ${counted(questions.length, "question")} judged` + (without_video ? ` · ${without_video} more need their videos: run kairos fetch` : "");
  document.addEventListener("keydown", (event) => {
    const action = !event.altKey && !event.ctrlKey && !event.metaKey && keys[event.key.toLowerCase()];
    if (!action) return;
    event.preventDefault();
    // A key that is held down must not judge question after question.
    if (!event.repeat || event.key.startsWith("Arrow")) action();
  }, { signal });
  if (place === questions.length) return fill(main, el("p.empty", {}, left ? `${counted(left, "question")} skipped. P goes back.` : "Nothing is left for you to judge. P goes back."));
  try {
    const { done, ...names } = questions[place];
    const item = await api("question", { ...names, reviewer });
    if (!signal.aborted) Object.assign(keys, judge(item, place, signal));
  } catch (error) {
    if (!signal.aborted) fill(main, el("p.empty", {}, `${error.message} N goes on.`));
  }
}

// Draws one question, and gives the keys that act on it.
function judge(item, place, signal) {
  const verdict = Object.fromEntries(Object.keys(CRITERIA).map((name) => [name, item.verdict?.[name] ?? null]));
  const [time, criteria] = [el("span.time"), el("div", { id: "criteria" })];
  const slider = el("input", { type: "range", min: 0, step: "any", tabIndex: -1, ariaLabel: "Time", oninput: () => player.seek(slider.valueAsNumber) });
  const player = new Player(item.video_id, item.duration, () => {
    time.textContent = `${clock(player.time)} / ${Number.isFinite(player.duration) ? clock(player.duration) : "…"}`;
    Object.assign(slider, { max: player.duration, value: player.time });
  }, signal);
  let span = -1;
  let isSaving = false;

  function playEvidence(number = (span + 1) % item.evidence.length) {
    const { start, end } = item.evidence[(span = number)] ?? { start: 0, end: Infinity };
    player.playSpan(start, end);
  }

  function set(changes) {
    Object.assign(verdict, changes);
    fill(criteria, Object.entries(CRITERIA).map(([name, [title, meaning]], n) =>
      el(`button.criterion.${{ true: "pass", false: "fail", null: "open" }[verdict[name]]}`, { id: name, tabIndex: -1, onclick: keys[n + 1] },
        el("kbd", {}, `${n + 1}`), el("span", {}, el("b", {}, title), " ", el("span.muted", {}, meaning)), el("b", {}, { true: "Pass", false: "Fail", null: "–" }[verdict[name]]))));
  }

  async function save() {
    if (isSaving) return;
    if (Object.values(verdict).includes(null)) return tell("Judge all four first. A passes those that are open.", true);
    isSaving = true;
    try {
      const { benchmark, question_id, video_id, question, options } = item;
      await api("verdict", {}, { benchmark, question_id, video_id, question, options, reviewer: queue.reviewer, ...verdict });
      queue.questions[place].done = true;
      tell(`Saved question ${place + 1}`);
      if (!signal.aborted) show(nextOpen(place));
    } catch (error) {
      tell(`Not saved: ${error.message}`, true);
    }
    isSaving = false;
  }

  const keys = {
    ...Object.fromEntries(Object.keys(CRITERIA).map((name, n) => [n + 1, () => set({ [name]: !verdict[name] })])),
    a: () => set(Object.fromEntries(Object.entries(verdict).map(([name, value]) => [name, value ?? true]))),
    enter: save,
    e: () => playEvidence(),
    " ": () => player.setPlaying(!player.playing),
    arrowleft: () => player.seek(player.time - 1),
    arrowright: () => player.seek(player.time + 1),
  };
  const options = item.options.map((text, n) => el(n === item.answer_index ? "li.answer" : "li", {}, text));
  const spans = item.evidence.map(({ start, end }, n) => el("button.jump", { onclick: () => playEvidence(n) }, `${clock(start)}–${clock(end)}`));
  fill(main,
    el("div.pair", {},
      el("div.stack", {}, player.screen, el("section.card.scrub", {}, time, slider, el("div", {}, spans.length ? ["Evidence ", spans] : "No evidence is marked"))),
      el("div.stack", {},
        el("section.card", {}, el("h3", {}, `Question ${place + 1} · ${item.video_id}`), el("h2", {}, item.question),
          options.length ? el("ol", { type: "A" }, options) : el("p.answer", {}, item.answer), el("p.muted", {}, item.reasoning)),
        criteria, el("button.play", { onclick: save }, "Save"))),
    el("p.muted", {}, "1–4 pass or fail · A passes the rest · Enter saves · E plays the evidence · Space pauses · ← → step · P previous · N skips"));
  set({});
  playEvidence(0);
  return keys;
}

start(Object.fromEntries(new URLSearchParams(location.hash.slice(1))));

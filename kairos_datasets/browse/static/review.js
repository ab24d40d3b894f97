// The review page: who is reviewing, the way through the questions, and what is saved.
import { api } from "./api.js";
import { counted, el, fill, onKeys, problem } from "./dom.js";
import { showQuestion } from "./judging.js";
import { Verdicts } from "./verdicts.js";

const [main, badge, progress, saved, steps] = ["main", "reviewer", "progress", "saved", "steps"].map((id) =>
  document.getElementById(id),
);
const STATE_WORDS = { open: "open", changed: "not saved", saving: "saving", failed: "not saved", saved: "saved" };
const chooser = el("select", { id: "chooser", ariaLabel: "Question" });
let queue;
let verdicts;
let position;
let closeQuestion = new AbortController();

async function start(reviewer) {
  try {
    queue = await api("queue", { reviewer });
  } catch (error) {
    return error.isLasting
      ? askName(problem(error))
      : fill(
          main,
          problem(error, () => start(reviewer)),
        );
  }
  if (!queue.reviewer) return askName();
  history.replaceState(null, "", `#${new URLSearchParams({ reviewer: queue.reviewer })}`);
  Object.assign(badge, { hidden: false, textContent: queue.reviewer });
  verdicts = new Verdicts(queue.reviewer, queue.questions);
  verdicts.addEventListener("change", showStatus);
  window.onbeforeunload = (event) => {
    if (verdicts.positions("changed", "saving", "failed").length) event.preventDefault();
  };
  showSteps();
  show(nextOpen(-1));
}

function askName(complaint) {
  const name = el("input", {
    id: "name",
    required: true,
    maxLength: 80,
    placeholder: "Your name",
    ariaLabel: "Your name",
  });
  function onsubmit(event) {
    event.preventDefault();
    start(name.value);
  }
  const form = el("form.card.name", { onsubmit }, name, el("button.primary", {}, "Start"));
  const notice = el("p.muted", {}, "Your name is stored with each verdict, and published with the corpus.");
  fill(main, el("div.empty", {}, form, notice, complaint));
  name.focus();
}

function showSteps() {
  const previous = () => show(Math.max(0, position - 1));
  const next = () => show(Math.min(queue.questions.length, position + 1));
  fill(
    chooser,
    queue.questions.map(() => el("option")),
  );
  chooser.onchange = () => show(chooser.selectedIndex);
  fill(
    steps,
    el("button", { onclick: previous }, "Previous (P)"),
    chooser,
    el("button", { onclick: next }, "Next (N)"),
  );
  steps.hidden = !queue.questions.length;
  onKeys({ p: previous, n: next });
}

function nextOpen(after) {
  const open = verdicts.positions("open", "changed");
  return open.find((each) => each > after) ?? open[0] ?? queue.questions.length;
}

async function show(wanted) {
  closeQuestion.abort();
  closeQuestion = new AbortController();
  const { signal } = closeQuestion;
  position = wanted;
  showStatus();
  if (position === queue.questions.length) return fill(main, el("div.empty", {}, ending()));
  const { benchmark, question_id, video_id } = queue.questions[position];
  try {
    const item = await api("question", { benchmark, question_id, video_id });
    const onHandedIn = () => show(nextOpen(wanted));
    if (!signal.aborted) showQuestion(main, { item, position, verdicts, onHandedIn }, signal);
  } catch (error) {
    if (!signal.aborted)
      fill(
        main,
        el(
          "div.empty",
          {},
          problem(error, () => show(wanted)),
        ),
      );
  }
}

function ending() {
  const { questions, without_video, command, missing_file } = queue;
  const skipped = verdicts.positions("open", "changed").length;
  const summary = skipped
    ? `You skipped ${counted(skipped, "question")}.`
    : "You have been through every question here.";
  const lacking = `The videos of ${counted(without_video, "question")} are not on this machine.`;
  return [
    questions.length > 0 && el("p", {}, summary),
    command && problem({ message: `${lacking} Run this, and reload the page:`, command }),
    missing_file &&
      problem({ message: `${lacking} Start again with --videos and the folder that holds ${missing_file}.` }),
  ];
}

function showStatus() {
  const { questions, without_video } = queue;
  const lacking = without_video ? ` · ${without_video} more need their videos` : "";
  progress.textContent = `${verdicts.savedCount} of ${counted(questions.length, "question")} judged${lacking}`;
  for (const [each, option] of [...chooser.options].entries()) {
    const text = `${each + 1}: ${STATE_WORDS[verdicts.state(each)]}`;
    if (option.textContent !== text) option.textContent = text;
  }
  chooser.selectedIndex = position;
  const unsaved = unsavedText();
  saved.className = unsaved ? "tag warning" : "muted";
  saved.textContent = unsaved || savedText();
}

function unsavedText() {
  const failures = verdicts.positions("failed").map((each) => {
    const { message, isLasting } = verdicts.error(each);
    return `question ${each + 1}: ${message}${isLasting ? "" : " This page keeps trying."}`;
  });
  const changed = verdicts.positions("changed").map((each) => each + 1);
  const changes = changed.length ? [`your marks on question ${changed.join(", ")}`] : [];
  const all = [...failures, ...changes];
  return all.length ? `Not saved: ${all.join("; ")}` : "";
}

function savedText() {
  if (verdicts.positions("saving").length) return "Saving…";
  return verdicts.lastSaved === null ? "" : `Saved question ${verdicts.lastSaved + 1}`;
}

start(new URLSearchParams(location.hash.slice(1)).get("reviewer") ?? "");

// One reviewer's marks: those on screen, those handed in, and those that the corpus has. It sends "change".
import { api } from "./api.js";

export const CRITERIA = {
  valid: ["Valid", "It is clear, and the marked answer is right."],
  grounded: ["Grounded", "The evidence shows the answer."],
  unique: ["Unique", "No other option or moment fits as well."],
  needs_video: ["Needs the video", "It cannot be answered without watching."],
};
const RETRY_MS = 2000;
const NO_MARKS = Object.fromEntries(Object.keys(CRITERIA).map((name) => [name, null]));

function areSame(one, other) {
  return Object.keys(CRITERIA).every((name) => one[name] === other[name]);
}

export class Verdicts extends EventTarget {
  lastSaved = null;
  #reviewer;
  #entries;
  #isSending = false;

  constructor(reviewer, questions) {
    super();
    this.#reviewer = reviewer;
    this.#entries = questions.map(({ marks }) => ({
      saved: marks,
      shown: marks ?? NO_MARKS,
      waiting: null,
      error: null,
    }));
  }

  marks(position) {
    return this.#entries[position].shown;
  }

  error(position) {
    return this.#entries[position].error;
  }

  // "open", "changed", "saving", "failed" or "saved".
  state(position) {
    const { saved, shown, waiting, error } = this.#entries[position];
    if (error) return "failed";
    if (!areSame(shown, waiting?.marks ?? saved ?? NO_MARKS)) return "changed";
    if (waiting) return "saving";
    return saved ? "saved" : "open";
  }

  positions(...states) {
    return [...this.#entries.keys()].filter((position) => states.includes(this.state(position)));
  }

  get savedCount() {
    return this.#entries.filter(({ saved }) => saved).length;
  }

  mark(position, changes) {
    const entry = this.#entries[position];
    entry.shown = { ...entry.shown, ...changes };
    this.#changed();
  }

  // Goes back to what the corpus has, or is about to get.
  undo(position) {
    const entry = this.#entries[position];
    if (!entry.waiting) entry.error = null;
    this.mark(position, entry.waiting?.marks ?? entry.saved ?? NO_MARKS);
  }

  // `question` is as it was shown, so that the server can tell if it has changed since.
  handIn(position, question) {
    const entry = this.#entries[position];
    entry.waiting = { question, marks: entry.shown };
    entry.error = null;
    this.#changed();
    this.#sendAll();
  }

  // One at a time, so that a later verdict cannot be overtaken by an earlier one.
  async #sendAll() {
    if (this.#isSending) return;
    this.#isSending = true;
    const nextWaiting = () => this.#entries.findIndex(({ waiting }) => waiting);
    for (let position = nextWaiting(); position >= 0; position = nextWaiting()) {
      const mayHelpToWait = await this.#send(position);
      this.#changed();
      if (mayHelpToWait) await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
    this.#isSending = false;
  }

  async #send(position) {
    const entry = this.#entries[position];
    const sent = entry.waiting;
    try {
      await api("verdict", {}, { ...sent.question, ...sent.marks, reviewer: this.#reviewer });
      entry.saved = sent.marks;
      entry.error = null;
      this.lastSaved = position;
    } catch (error) {
      entry.error = error;
      if (!error.isLasting) return true;
    }
    if (entry.waiting === sent) entry.waiting = null;
    return false;
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}

import { api, apiAddress } from "./api.js";
import { el, fill, problem } from "./dom.js";

const TICK_MS = 50;
const RECHECK_MS = 2000;
const MOST_DRIFT_S = 0.15;
// A seek goes this far on, so that rounding cannot show the frame before.
const NUDGE_S = 0.001;

// A clock in the video's own time. It follows the file if that is held, and runs by itself if not.
// It sends "change" when the time, the length or the playing changes, and "removed" if the video leaves the corpus.
export class Player extends EventTarget {
  time = 0;
  playing = false;
  screen = el("div.screen", {}, el("p", {}, "Loading the video…"));
  #id;
  #signal;
  #knownDuration;
  #video = null;
  #sound = null;
  #offset = 0;
  #spans = [];
  #isLoading = true;
  #failures = 0;

  // `duration` serves until the file tells, unless it `isKnown`.
  constructor(id, { duration, isKnown }, signal) {
    super();
    this.#id = id;
    this.#signal = signal;
    this.#knownDuration = isKnown;
    this.duration = duration;
    let lastTick = performance.now();
    const ticks = setInterval(() => {
      const now = performance.now();
      this.#tick((now - lastTick) / 1000);
      lastTick = now;
    }, TICK_MS);
    const checks = setInterval(() => this.#check(), RECHECK_MS);
    signal.addEventListener("abort", () => {
      clearInterval(ticks);
      clearInterval(checks);
      this.#dropMedia();
    });
    this.#check();
  }

  get showsPicture() {
    return this.#video?.readyState >= HTMLMediaElement.HAVE_METADATA;
  }

  seek(time) {
    this.#spans = [];
    this.#moveTo(time);
  }

  setPlaying(playing) {
    if (playing && this.#isAtEnd(this.time + 0.01)) this.#moveTo(0);
    this.playing = playing;
    for (const media of this.#media) {
      if (playing) media.play().catch((error) => error.name === "NotAllowedError" && this.setPlaying(false));
      else media.pause();
    }
    this.#changed();
  }

  toggle() {
    this.setPlaying(!this.playing);
  }

  // Plays them one after the other, and then stops.
  playSpans(spans) {
    this.#spans = spans;
    this.#moveTo(spans[0].start);
    this.setPlaying(spans.length > 1 || spans[0].end > spans[0].start);
  }

  get #media() {
    return [this.#video, this.#sound].filter(Boolean);
  }

  #isAtEnd(time) {
    return (this.#knownDuration || !this.#isLoading) && time >= this.duration;
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }

  #moveTo(time) {
    this.time = Math.max(0, this.#isAtEnd(time) ? this.duration - 2 * NUDGE_S : time);
    for (const media of this.#media) media.currentTime = this.#offset + this.time + NUDGE_S;
    this.#changed();
  }

  #tick(elapsed) {
    // A span must not run out while its file is still loading.
    if (!this.playing || this.#isLoading) return;
    const video = this.#video;
    if (this.#sound && Math.abs(this.#sound.currentTime - video.currentTime) > MOST_DRIFT_S && !this.#sound.seeking) {
      this.#sound.currentTime = video.currentTime;
    }
    if (!video) this.time += elapsed;
    const clockTime = video ? video.currentTime - this.#offset : this.time;
    // A part ends before its source does.
    const end = Math.min(this.#spans[0]?.end ?? Infinity, this.duration);
    if (clockTime < end && !video?.ended) {
      // A hidden tab shows no frames, but its sound plays on.
      if (video && document.hidden) this.time = clockTime;
      this.#changed();
    } else if (this.#spans.length > 1) {
      this.playSpans(this.#spans.slice(1));
    } else {
      this.seek(end - 2 * NUDGE_S);
      this.setPlaying(false);
    }
  }

  // While it plays, the time is that of the frame on screen.
  #followFrames(video) {
    video.requestVideoFrameCallback((_, { mediaTime }) => {
      if (video !== this.#video) return;
      if (this.playing && !video.seeking) {
        this.time = Math.max(0, mediaTime - this.#offset + NUDGE_S);
        this.#changed();
      }
      this.#followFrames(video);
    });
  }

  async #check() {
    try {
      const file = await api("playable", { id: this.#id });
      if (!this.#video && this.#failures < 2 && !this.#signal.aborted) this.#load(file);
    } catch (error) {
      if (this.#signal.aborted) return;
      this.#failures = 0;
      this.#show(error);
      if (error.is_removed) this.dispatchEvent(new CustomEvent("removed", { detail: error }));
    }
  }

  #load({ offset, separate_sound }) {
    const src = apiAddress("media", { id: this.#id });
    const video = el("video", { src, playsInline: true, onclick: () => this.toggle() });
    this.#isLoading = true;
    this.#offset = offset;
    this.#video = video;
    this.#sound = separate_sound ? el("audio", { src: `${src}&sound` }) : null;
    video.onerror = () => this.#onMediaError(src);
    video.onloadedmetadata = () => {
      this.#isLoading = false;
      if (!this.#knownDuration) this.duration = video.duration - offset;
      // Without a decoder for the picture, a browser plays the sound alone.
      if (!video.videoWidth) this.#onMediaError(src);
      this.#changed();
    };
    fill(this.screen, this.#media);
    this.#followFrames(video);
    this.#moveTo(this.time);
    this.setPlaying(this.playing);
  }

  // A browser gives one error for a lost request and for a format that it lacks, so it is tried again first.
  async #onMediaError(src) {
    this.#dropMedia();
    this.#failures += 1;
    if (this.#failures < 2) return this.#check();
    const response = await fetch(src, { method: "HEAD" }).catch(() => null);
    const cause = response?.ok
      ? "This browser cannot play the file's format. Try another."
      : "The file did not arrive.";
    this.#show(new Error(cause));
  }

  #show(error) {
    this.#dropMedia();
    this.#isLoading = false;
    if (this.screen.querySelector("p")?.textContent === error.message) return;
    const retry = () => {
      this.#failures = 0;
      this.#check();
    };
    fill(this.screen, problem(error, error.isLasting ? null : retry));
    this.#changed();
  }

  #dropMedia() {
    for (const media of this.#media) {
      media.onerror = null;
      media.removeAttribute("src");
      media.load();
    }
    this.#video = null;
    this.#sound = null;
  }
}

import { api, el, fill } from "./dom.js";

const RECHECK_MS = 5000;

// A clock in the video's own time. It follows the file if that is held, and runs by itself if not.
export class Player {
  time = 0;
  playing = false;
  #video = null;
  #sound = null;
  #offset = 0;
  #stopAt = Infinity;
  #isLoading = true;

  constructor(id, duration, onChange, signal) {
    Object.assign(this, { id, duration: duration ?? Infinity, onChange, signal });
    this.screen = el("div.screen", {}, el("p", {}, "Loading the video…"));
    let last = performance.now();
    const ticks = setInterval(() => this.#tick((-last + (last = performance.now())) / 1000), 50);
    const checks = setInterval(() => this.#check(), RECHECK_MS);
    signal.addEventListener("abort", () => [clearInterval(ticks), clearInterval(checks), this.#drop("")]);
    this.#check();
  }

  seek(time) {
    this.time = Math.max(0, Math.min(time, this.duration - 0.001));
    this.#stopAt = Infinity;
    this.#placeMedia();
    this.onChange();
  }

  #placeMedia() {
    // A millisecond on, so that rounding cannot show the frame before.
    for (const media of this.#media) media.currentTime = this.#offset + this.time + 0.001;
  }

  setPlaying(playing) {
    if (playing && this.time >= this.duration - 0.01) this.seek(0);
    this.playing = playing;
    for (const media of this.#media) playing ? media.play().catch(() => {}) : media.pause();
    this.onChange();
  }

  playSpan(start, end) {
    this.seek(start);
    this.#stopAt = end;
    this.setPlaying(end > start);
  }

  get #media() {
    return [this.#video, this.#sound].filter(Boolean);
  }

  #tick(elapsed) {
    // A span must not run out while its file is still loading.
    if (!this.playing || this.#isLoading) return;
    this.time = this.#video ? Math.max(0, this.#video.currentTime - this.#offset) : this.time + elapsed;
    if (this.#sound && Math.abs(this.#sound.currentTime - this.#video.currentTime) > 0.3) this.#sound.currentTime = this.#video.currentTime;
    // A part ends before its source does.
    const end = Math.min(this.#stopAt, this.duration);
    if (this.time < end && !this.#video?.ended) return this.onChange();
    this.seek(end - 0.002);
    this.setPlaying(false);
  }

  async #check() {
    try {
      const { offset, separate_sound } = await api("playable", { id: this.id });
      if (this.#video || this.unplayable || this.signal.aborted) return;
      const src = `api/media?${new URLSearchParams({ id: this.id })}`;
      this.#offset = offset;
      this.#sound = separate_sound ? new Audio(`${src}&sound`) : null;
      this.#video = el("video", { src, onclick: () => this.setPlaying(!this.playing) });
      this.#video.onerror = () => this.#drop((this.unplayable = "This browser cannot play the file's format."));
      this.#video.onloadedmetadata = ({ target }) => {
        if (this.duration === Infinity) this.duration = target.duration - offset;
        this.onChange();
      };
      fill(this.screen, this.#video);
      this.#placeMedia();
      this.setPlaying(this.playing);
    } catch (error) {
      this.#drop(error.message);
    } finally {
      this.#isLoading = false;
    }
  }

  #drop(reason) {
    for (const media of this.#media) {
      media.onerror = null;
      media.removeAttribute("src");
      media.load();
    }
    this.#video = this.#sound = null;
    if (this.screen.textContent !== reason) fill(this.screen, el("p", {}, reason));
  }
}

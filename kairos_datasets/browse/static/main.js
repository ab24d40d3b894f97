// The browser's page. It draws whatever the address says.
import { go, LIST_KEYS, onAddress, readAddress } from "./address.js";
import { api } from "./api.js";
import { el, fill, onKeys, problem } from "./dom.js";
import { firstVideo, loadList, markCurrent } from "./list.js";
import { showMistakes } from "./mistakes.js";
import { showVideo } from "./video.js";

const main = document.getElementById("main");
let corpusName = "";
let drawn = {};
let closeVideo = new AbortController();
let player = null;

async function route() {
  const address = readAddress();
  const before = drawn;
  drawn = { list: JSON.stringify(LIST_KEYS.map((key) => address[key])) };
  drawn.video = JSON.stringify([address.id, address.benchmark, address.question]);
  const listed = drawn.list === before.list ? markCurrent() : loadList();
  if (!address.id) {
    await listed;
    if (!readAddress().id) openFirstVideo();
  } else if (drawn.video !== before.video) {
    await openVideo(address, { takesFocus: before.video !== undefined });
  } else if (drawn.list === before.list) {
    player?.seek(Number(address.t) || 0);
  }
}

function openFirstVideo() {
  const first = firstVideo();
  if (!first) return showInstead(el("p", {}, "No video matches."));
  drawn.video = undefined;
  go(first, { replace: true });
}

async function openVideo(address, { takesFocus }) {
  const signal = closeLastVideo();
  document.title = `${address.id} · ${corpusName}`;
  try {
    const video = await api("video", { id: address.id });
    if (signal.aborted) return;
    player = showVideo(main, video, address, signal);
    player.addEventListener("removed", ({ detail }) => {
      showInstead(problem(detail));
      loadList();
    });
    main.scrollTop = 0;
    if (takesFocus) main.querySelector("h2").focus();
  } catch (error) {
    const retry = error.isLasting ? null : () => openVideo(address, { takesFocus });
    if (!signal.aborted) showInstead(problem(error, retry));
  }
}

function closeLastVideo() {
  closeVideo.abort();
  closeVideo = new AbortController();
  player = null;
  return closeVideo.signal;
}

function showInstead(content) {
  closeLastVideo();
  fill(main, el("div.empty", {}, content));
}

async function start() {
  try {
    const corpus = await api("corpus");
    corpusName = corpus.name;
    document.title = corpusName;
    document.getElementById("name").textContent = corpusName;
    document.getElementById("synthetic").hidden = !corpus.synthetic;
    if (corpus.mistakes) showMistakes(document.getElementById("mistakes"), corpus.mistakes);
  } catch (error) {
    return showInstead(problem(error, start));
  }
  onKeys({ "/": () => document.getElementById("search").focus() });
  onAddress(route);
  route();
}

start();

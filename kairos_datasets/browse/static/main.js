import { api, clock, counted, el, fill } from "./dom.js";
import { showVideo } from "./video.js";

const [filters, list, count, more, main] = ["filters", "videos", "count", "more", "main"].map((id) => document.getElementById(id));
const PAGE = 50;
let latest = 0;
let closeVideo = new AbortController();

const address = () => new URLSearchParams(location.hash.slice(1));

function snippet(text, query) {
  const start = Math.max(0, text.toLowerCase().indexOf(query.trim().split(/\s+/)[0].toLowerCase()) - 30);
  return (start ? "…" : "") + text.slice(start, start + 110) + (text.length > start + 110 ? "…" : "");
}

function entry(video, query) {
  const facts = [video.scenario ?? video.domain, video.duration && clock(video.duration), video.questions && counted(video.questions, "question")];
  const link = el("a", { href: `#${new URLSearchParams({ id: video.video_id, t: video.time ?? 0 })}` },
    el("b", {}, video.video_id),
    el("span.muted", {}, facts.filter(Boolean).join(" · ")),
    video.match && el("span.match", {}, video.time !== null && `${clock(video.time)} `, snippet(video.match, query)));
  link.dataset.id = video.video_id;
  return el("li", {}, link);
}

// A search goes through the corpus in steps, until it has a page of results or a newer search takes over.
async function load(cursor = 0) {
  const mine = ++latest;
  const given = Object.fromEntries(new FormData(filters));
  const goal = (cursor ? list.children.length : 0) + PAGE;
  more.hidden = true;
  try {
    do {
      const page = await api("videos", { ...given, cursor });
      if (mine !== latest) return;
      if (cursor === 0) list.replaceChildren();
      list.append(...page.videos.map((video) => entry(video, given.q)));
      cursor = page.cursor;
      const progress = page.total === undefined && cursor !== null ? ` in the first ${Math.floor(100 * page.searched)}%` : "";
      count.textContent = counted(page.total ?? list.children.length, "video") + progress;
      markCurrent();
    } while (cursor !== null && list.children.length < goal);
  } catch (error) {
    count.textContent = error.message;
  }
  more.hidden = cursor === null;
  more.onclick = () => load(cursor);
}

function markCurrent() {
  for (const link of list.querySelectorAll("a")) link.ariaCurrent = link.dataset.id === address().get("id") ? "page" : null;
}

async function route() {
  closeVideo.abort();
  const { signal } = (closeVideo = new AbortController());
  markCurrent();
  if (!address().has("id")) return fill(main, el("p.empty", {}, "This selection has no videos."));
  try {
    const video = await api("video", { id: address().get("id") });
    if (!signal.aborted) showVideo(main, video, Number(address().get("t")) || 0, signal);
  } catch (error) {
    if (!signal.aborted) fill(main, el("p.empty", {}, error.message));
  }
}

const corpus = await api("corpus");
document.title = document.getElementById("name").textContent = corpus.name;
document.getElementById("synthetic").hidden = !corpus.synthetic;
for (const [name, values] of Object.entries(corpus.facets).filter(([, values]) => values.length > 1)) {
  const options = values.map(([value, videos]) => el("option", { value }, `${value} (${videos})`));
  filters.append(el("select", { name, ariaLabel: name }, el("option", { value: "" }, `Any ${name}`), options));
}
let typing;
filters.oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(load, 150);
};
filters.onsubmit = (event) => event.preventDefault();
window.onhashchange = route;
await load();
if (!address().has("id") && list.firstChild) history.replaceState(null, "", list.querySelector("a").href);
route();

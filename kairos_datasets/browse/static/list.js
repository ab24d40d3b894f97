// The list of videos, with its search and its filters.
import { addressWith, go, LIST_KEYS, moment, readAddress } from "./address.js";
import { api } from "./api.js";
import { clock, counted, el, fill, problem } from "./dom.js";

const TYPING_MS = 200;
const SNIPPET_BEFORE = 30;
const SNIPPET_LENGTH = 130;
const [search, facets, list, count, more] = ["search", "facets", "videos", "count", "more"].map((id) =>
  document.getElementById(id),
);
const videoOfLink = new WeakMap();
let loading = new AbortController();
let typing;

search.oninput = () => {
  clearTimeout(typing);
  // One entry in the history serves for all of a query's letters.
  typing = setTimeout(() => go({ q: search.value }, { replace: Boolean(readAddress().q) }), TYPING_MS);
};
search.form.onsubmit = (event) => {
  event.preventDefault();
  list.querySelector("a")?.focus();
};
more.onclick = () => loadList(list.children.length);

// The list is one stop for Tab, and the arrows move within it.
list.onkeydown = (event) => {
  const item = event.target.closest("li");
  const neighbour = { ArrowDown: item.nextElementSibling, ArrowUp: item.previousElementSibling }[event.key];
  if (!neighbour) return;
  event.preventDefault();
  neighbour.firstChild.focus();
};

export function firstVideo() {
  return videoOfLink.get(list.querySelector("a"));
}

export async function loadList(offset = 0) {
  loading.abort();
  loading = new AbortController();
  const { signal } = loading;
  const address = readAddress();
  const wanted = Object.fromEntries(LIST_KEYS.map((key) => [key, address[key] ?? ""]));
  // What is being typed may be ahead of the address.
  if (!typing || document.activeElement !== search) search.value = wanted.q;
  more.hidden = true;
  try {
    let page;
    do {
      page = await api("videos", { ...wanted, offset });
      if (signal.aborted) return;
      if (page.indexed !== undefined) count.textContent = `Indexing, once: ${Math.floor(100 * page.indexed)}%`;
    } while (page.indexed !== undefined);
    showPage(page, wanted, offset);
  } catch (error) {
    if (!signal.aborted)
      fill(
        count,
        problem(error, () => loadList(offset)),
      );
  }
}

function showPage(page, wanted, offset) {
  const entries = page.videos.map((video) => entry(video, wanted.q));
  if (offset === 0) {
    fill(list, entries);
    list.parentNode.scrollTop = 0;
    showFacets(page.facets, wanted);
  } else {
    list.append(...entries);
    entries[0]?.firstChild.focus();
  }
  const shown = list.children.length;
  count.textContent = page.total === null ? `The best ${counted(shown, "video")}` : counted(page.total, "video");
  more.hidden = !page.has_more;
  markCurrent();
}

function showFacets(choicesByName, wanted) {
  for (const [name, choices] of Object.entries(choicesByName)) {
    const select =
      facets.querySelector(`[name=${name}]`) ?? facets.appendChild(el("select", { name, ariaLabel: name }));
    const isListed = !wanted[name] || choices.some(([value]) => value === wanted[name]);
    const shown = isListed ? choices : [...choices, [wanted[name], 0]];
    const options = shown.map(([value, videos]) => el("option", { value }, `${value} (${videos})`));
    fill(select, el("option", { value: "" }, `Any ${name}`), options);
    select.value = wanted[name];
    select.hidden = choices.length < 2 && !wanted[name];
    select.onchange = () => go({ ...(name === "domain" && { category: null }), [name]: select.value });
  }
}

function entry(video, query) {
  const facts = [
    video.scenario ?? video.domain,
    video.duration && clock(video.duration),
    video.questions && counted(video.questions, "question"),
  ];
  const hasTime = typeof video.time === "number";
  const opened = moment({ ...video, id: video.video_id, t: video.time });
  const link = el(
    "a",
    { href: addressWith(opened) },
    el("b", {}, video.video_id),
    el("span.muted", {}, facts.filter(Boolean).join(" · ")),
    video.match && el("span.match", {}, hasTime && `${clock(video.time)} `, snippet(video.match, query)),
  );
  link.dataset.id = video.video_id;
  videoOfLink.set(link, opened);
  return el("li", {}, link);
}

// The text around the first of the query's words, with those marked. They may have other endings there.
function snippet(text, query) {
  const roots = (query.match(/[\p{L}\p{N}]+/gu) ?? []).map((word) => word.replace(/(?<=...)(ing|ed|es|e|s)$/i, ""));
  if (!roots.length) return text;
  const words = new RegExp(`(?<![a-z0-9])((?:${roots.join("|")})(?:.?ing|.?ed|es|e|s)?)(?![a-z0-9])`, "i");
  const start = Math.max(0, text.search(words) - SNIPPET_BEFORE);
  const pieces = text.slice(start, start + SNIPPET_LENGTH).split(words);
  return [
    start > 0 && "…",
    pieces.map((piece, index) => (index % 2 ? el("mark", {}, piece) : piece)),
    text.length > start + SNIPPET_LENGTH && "…",
  ];
}

export function markCurrent() {
  const links = [...list.querySelectorAll("a")];
  const { id } = readAddress();
  const current = links.find((link) => link.dataset.id === id);
  for (const link of links) {
    link.ariaCurrent = link === current ? "page" : null;
    link.tabIndex = link === (current ?? links[0]) ? 0 : -1;
  }
}

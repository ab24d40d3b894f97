// The address is the browser page's only state: the video, the time, the question, the filters and the query.
export const LIST_KEYS = ["q", "domain", "category", "split", "platform"];
const changes = new EventTarget();

export function readAddress() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

export function addressWith(values) {
  const entries = Object.entries({ ...readAddress(), ...values });
  return `#${new URLSearchParams(entries.filter(([, value]) => value))}`;
}

// The values that open a video, and forget the place in the one before.
export function moment({ id, t, benchmark, question }) {
  return { id, t, benchmark, question };
}

export function go(values, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", addressWith(values));
  changes.dispatchEvent(new Event("change"));
}

// Notes the time without anything being drawn again.
export function rememberTime(id, time) {
  if (readAddress().id === id) history.replaceState(null, "", addressWith({ t: Math.ceil(time * 1000) / 1000 }));
}

export function onAddress(listener) {
  changes.addEventListener("change", listener);
  window.addEventListener("popstate", listener);
}

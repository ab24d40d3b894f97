// Strings become text nodes, so nothing from a corpus is ever read as markup.
export function el(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = Object.assign(document.createElement(name), properties);
  node.classList.add(...classes);
  return fill(node, children);
}

export function fill(node, ...children) {
  const content = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child) content.append(child);
  node.replaceChildren(content);
  return node;
}

export function tags(texts) {
  return texts.filter(Boolean).map((text) => el("span.tag", {}, text));
}

export function labelTags(labels) {
  return tags(labels.map(({ name, value }) => `${name}: ${value}`));
}

export function clock(seconds) {
  const whole = Math.floor(seconds);
  const twoDigits = (number) => String(number).padStart(2, "0");
  const hours = Math.floor(whole / 3600);
  const minutes = Math.floor(whole / 60) % 60;
  return `${hours ? `${hours}:${twoDigits(minutes)}` : minutes}:${twoDigits(whole % 60)}`;
}

export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

// What went wrong, with the command that helps and a button that tries again.
export function problem(error, retry) {
  return el(
    "div.problem",
    { role: "alert" },
    el("p", {}, error.message),
    error.command && el("code", {}, error.command),
    retry && el("button", { onclick: retry }, "Try again"),
  );
}

// Keys act everywhere but in a field. Enter on a button or a link is left to that, and Space never is.
export function onKeys(actions, signal) {
  function actionFor(event) {
    const isTyping = event.target.closest("select, input:not([type=range])");
    const pressesButton = event.key === "Enter" && event.target.closest("button, a");
    if (isTyping || pressesButton || event.altKey || event.ctrlKey || event.metaKey) return null;
    return actions[event.key.toLowerCase()];
  }
  function onKey(event) {
    const action = actionFor(event);
    if (!action) return;
    event.preventDefault();
    // A key that is held down must not judge question after question.
    if (event.type === "keydown" && (!event.repeat || event.key.startsWith("Arrow"))) action();
  }
  document.addEventListener("keydown", onKey, { signal });
  document.addEventListener("keyup", onKey, { signal });
}

// The controls of a player.
import { clock, el } from "./dom.js";

// `lanes` has the spans to mark along the time, by their name.
export function transport(player, lanes) {
  const play = el("button.play", { onclick: () => player.toggle() });
  const time = el("span.time");
  const slider = el("input", { type: "range", min: 0, step: "any", ariaLabel: "Time" });
  slider.oninput = () => player.seek(slider.valueAsNumber);
  const marked = Object.entries(lanes).filter(([, spans]) => spans.length);
  const cursor = el("i.cursor");
  const timeline = el("div.lanes", {}, marked.map(lane), cursor, slider);
  let shownDuration;

  function update() {
    play.textContent = player.playing ? "Pause" : "Play";
    time.textContent = `${clock(player.time)} / ${clock(player.duration)}`;
    // Every mark depends on this, so it is set only when it changes.
    if (shownDuration !== player.duration) timeline.style.setProperty("--duration", player.duration);
    shownDuration = player.duration;
    cursor.style.setProperty("--start", player.time);
    Object.assign(slider, { max: player.duration, value: player.time, ariaValueText: clock(player.time) });
  }
  player.addEventListener("change", update);
  update();
  return el("section.card.transport", {}, el("div", {}, play, time), timeline);
}

function lane([name, spans]) {
  const marks = spans.map(({ start, end }) => {
    const mark = el("i");
    mark.style.setProperty("--start", start);
    mark.style.setProperty("--length", end - start);
    return mark;
  });
  return el(`div.lane.${name.toLowerCase()}`, {}, el("span", {}, name), marks);
}

// A button that goes to a time, or plays a span.
export function jump(player, start, end = null) {
  function onclick() {
    if (end === null) player.seek(start);
    else player.playSpans([{ start, end }]);
    player.screen.scrollIntoView({ block: "nearest" });
  }
  return el("button.jump", { onclick }, clock(start), end !== null && `–${clock(end)}`);
}

export function playerKeys(player) {
  return {
    " ": () => player.toggle(),
    arrowleft: () => player.seek(Math.floor(player.time) - 1),
    arrowright: () => player.seek(Math.floor(player.time) + 1),
  };
}

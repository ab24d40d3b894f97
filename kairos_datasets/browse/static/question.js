// A question with its options and its answer.
import { el, labelTags, tags } from "./dom.js";
import { jump } from "./transport.js";

export function options({ options, answer, answer_index, model }) {
  if (!options.length) return el("p.answer", {}, answer);
  const items = options.map((text, index) =>
    el(index === answer_index ? "li.answer" : "li", {}, text, " ", index === model?.choice && tags(["the model's"])),
  );
  return el("ol", { type: "A" }, items);
}

export function questionDetails(item, player) {
  return [
    el("b.text", {}, item.question),
    options(item),
    el(
      "div",
      {},
      item.evidence?.map(({ start, end }) => jump(player, start, end)),
      item.keyframes?.map((time) => jump(player, time)),
      tags([item.benchmark, item.tier, item.capability]),
      labelTags(item.labels),
    ),
    item.model && modelReply(item.model, player),
  ];
}

function modelReply({ prediction, status, reason, correct, spans, iou }, player) {
  if (status !== "answered") return el("div.reply.muted", {}, `The model gave no answer: ${reason ?? status}`);
  const verdict = { true: "Right", false: "Wrong", null: "The model" }[correct];
  return el(
    `div.reply.${{ true: "pass", false: "fail", null: "open" }[correct]}`,
    {},
    el("b", {}, `${verdict}: `),
    el("span.text", {}, prediction),
    " ",
    spans?.map(([start, end]) => jump(player, start, end)),
    iou !== null && tags([`IoU ${iou.toFixed(2)}`]),
  );
}

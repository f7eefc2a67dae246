"use strict";
// Users' text only ever becomes text nodes, never markup.

const sets = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function fillSelect(select, texts) {
  select.replaceChildren(...texts.map((text, at) => new Option(text, at)));
}

function literally(text) {
  return text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
}

// `pattern` has one capturing group, so every second piece is a match.
function highlighted(text, pattern, wrap = (piece) => element("mark", "", piece)) {
  if (!pattern) return [text];
  return text.split(pattern).map((piece, at) => (at % 2 ? wrap(piece) : piece));
}

// The list is made when it is first opened, as most never are.
function passageList(title, texts, show, open) {
  const details = element("details", "passages", element("summary", "", ...title));
  const fill = () => {
    if (details.querySelector("ol")) return;
    details.append(element("ol", "", ...texts.map((text) => element("li", "", ...show(text)))));
  };
  details.addEventListener("toggle", fill);
  details.open = open;
  if (open) fill();
  return details;
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

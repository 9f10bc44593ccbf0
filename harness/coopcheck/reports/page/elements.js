// The data, and the small pieces that every part of the page is made of.
const $ = (selector) => document.querySelector(selector);
const data = JSON.parse($("#data").textContent);
const cellsOf = new Map(data.cases);

// Children that are false, empty or undefined are left out. Strings stay text.
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

const link = (text, onclick) => make("button", { type: "button", className: "link", onclick }, text);
const number = (count) => count.toLocaleString("en");
const plural = data.noun === "dispatch" ? "dispatches" : "cases";
const counted = (count) => `${number(count)} ${count === 1 ? data.noun : plural}`;

function toneOf(cell) {
  if (cell.finding) return "bad";
  if (cell.expectation || cell.sampled || cell.verdict === "partial") return "doubt";
  return cell.verdict === "pass" ? "good" : "";
}

const wordsFor = (cell) => [cell.verdict, cell.latent && "latent", cell.expectation, cell.sampled && "sampled"].filter(Boolean).join(", ");
const badge = (text, tone) => make("span", { className: `badge ${tone}` }, text);

function pairs(entries) {
  return entries.flatMap(([name, text, className = ""]) => [make("dt", {}, name), make("dd", { className }, text)]);
}

"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const $ = (selector) => document.querySelector(selector);
const PAGE = 200; // rows at a time, so that ten thousand cases stay quick
const ELEMENT = 12; // pixels

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function badge(tag, cell, text = cell.verdict) {
  const className = `verdict ${cell.verdict} ${cell.finding ? "finding" : "expected"}`;
  return make(tag, { className }, text);
}

function showSummary() {
  data.runs.forEach((run, number) => {
    const groups = new Map();
    for (const cell of data.cases.map(([, cells]) => cells[number]).filter(Boolean)) {
      const key = `${cell.verdict} ${cell.expected}`;
      groups.set(key, { cell, count: (groups.get(key)?.count ?? 0) + 1 });
    }
    const badges = [...groups.values()].map(({ cell, count }) =>
      badge("span", cell, `${count} ${cell.verdict}${cell.expected ? ", as expected" : ""}`));
    $("#summary").append(make("p", {}, `${run.title} `, ...badges, make("small", {}, run.note)));
  });
  $("#changes").hidden = !data.diff;
  $("#changes pre").textContent = data.diff;
}

const regressed = new Set(data.regressed), changed = new Set(data.changed);
const filters = new Map([["all cases", () => true], ["findings", (_, cells) => cells.some((c) => c?.finding)]]);
if (data.diff) filters.set("regressions", (id) => regressed.has(id)).set("changed", (id) => changed.has(id));
for (const verdict of new Set(data.cases.flatMap(([, cells]) => cells.filter(Boolean).map((c) => c.verdict))))
  filters.set(verdict, (_, cells) => cells.some((c) => c?.verdict === verdict));

const urgency = ([id, cells]) =>
  4 * regressed.has(id) + 2 * cells.some((c) => c?.finding) + cells.some((c) => c?.heat);
data.cases.sort((a, b) => urgency(b) - urgency(a));
let limit = PAGE;

function showCases() {
  const wanted = $("#search").value.toLowerCase(), keeps = filters.get($("#show").value);
  const chosen = data.cases.filter(([id, cells]) => id.toLowerCase().includes(wanted) && keeps(id, cells));
  const rows = chosen.slice(0, limit).map(([id, cells]) => {
    const buttons = cells.map((cell, number) =>
      cell ? Object.assign(badge("button", cell, cell.time ?? cell.verdict), { onclick: () => showDetail(id, number, cell) }) : "");
    return make("tr", {}, ...[id, ...buttons].map((content) => make("td", {}, content)));
  });
  $("tbody").replaceChildren(...rows);
  $("#count").value = `${chosen.length} of ${data.cases.length}`;
  $("#more").hidden = chosen.length <= limit;
}

function showDetail(id, number, cell) {
  $("#detail").replaceChildren(
    make("h2", {}, badge("span", cell), `${id} `, make("small", {}, data.runs[number].label)),
    ...(cell.heat ? heatMaps(cell.heat) : []),
    make("pre", {}, cell.text));
}

function paint(digits, size, colourOf) {
  const canvas = make("canvas", { width: digits[0].length * size, height: digits.length * size });
  const pen = canvas.getContext("2d");
  digits.forEach((row, y) => [...row].forEach((digit, x) => {
    pen.fillStyle = colourOf(Number(digit));
    pen.fillRect(x * size, y * size, size, size);
  }));
  return [canvas, pen];
}

function heatMaps(heat) {
  const split = (grids) => Object.entries(grids).map(([name, rows]) => [name, rows.map((row) => row.split("|"))]);
  const labels = split(heat.labels), fields = [...labels, ...split(heat.values)];
  const [top, left] = heat.corner, height = heat.wrong.length, width = heat.wrong[0].length;
  const shade = (digit) => (digit ? `hsl(4 76% ${88 - 5 * digit}%)` : "#f3f5f7");

  const size = Math.max(3, Math.floor(192 / Math.max(heat.overview.length, heat.overview[0].length)));
  const [overview, overviewPen] = paint(heat.overview, size, shade);
  const [down, across] = heat.cell.map((elements) => size / elements);
  overviewPen.strokeRect(left * across + 0.5, top * down + 0.5, width * across - 1, height * down - 1);

  const [zoom, pen] = paint(heat.wrong, ELEMENT, (wrong) => shade(7 * wrong));
  const blocks = labels.find(([name]) => name === "block")?.[1];
  const border = (isTile, isBlock) => (isTile ? "#1c2128" : isBlock ? "#2f81f7" : "#ffffff80");
  for (let y = 0; y < height; y++) for (let x = 0; x < width; x++) {
    pen.fillStyle = border((left + x) % heat.tile[1] === 0, x && blocks && blocks[y][x] !== blocks[y][x - 1]);
    pen.fillRect(x * ELEMENT, y * ELEMENT, 1, ELEMENT);
    pen.fillStyle = border((top + y) % heat.tile[0] === 0, y && blocks && blocks[y][x] !== blocks[y - 1][x]);
    pen.fillRect(x * ELEMENT, y * ELEMENT, ELEMENT, 1);
  }

  const pointed = make("pre", { id: "pointed" });
  const pad = Math.max(...fields.map(([name]) => name.length), 7) + 2;
  function point(y, x) {
    const lines = [["element", `(${top + y}, ${left + x})`], ...fields.map(([name, grid]) => [name, grid[y][x]])];
    pointed.textContent = lines.filter(([, text]) => text).map(([name, text]) => name.padEnd(pad) + text).join("\n");
  }
  const inside = (pixels, count) => Math.min(count - 1, Math.max(0, Math.floor(pixels / ELEMENT)));
  zoom.id = "zoom";
  zoom.onpointermove = (event) => point(inside(event.offsetY, height), inside(event.offsetX, width));
  const first = Math.max(0, heat.wrong.join("").indexOf("1"));
  point(Math.floor(first / width), first % width);

  const figure = (canvas, caption) => make("figure", {}, canvas, make("figcaption", {}, caption));
  return [
    make("div", { className: "maps" },
      figure(overview, `All ${heat.shape.join(" x ")}; red is wrong`),
      figure(zoom, `From (${top}, ${left}). Black: tiles. Blue: blocks. Point at an element.`)),
    pointed,
  ];
}

$("thead").append(make("tr", {}, ...["case", ...data.runs.map((run) => run.label)].map((t) => make("th", {}, t))));
$("#show").append(...[...filters.keys()].map((name) => make("option", {}, name)));
$("#filters").oninput = () => { limit = PAGE; showCases(); };
$("#filters").onsubmit = (event) => event.preventDefault();
$("#more").onclick = () => { limit += 5 * PAGE; showCases(); };
showSummary();
showCases();
($("tbody button.finding") ?? $("tbody tr td:last-child button"))?.click();

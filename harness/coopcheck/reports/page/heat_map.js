// The whole output coarsely, and one window of it in which each element can be chosen.
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

// A digit is 0 where nothing is wrong, and up to `most` where all is.
function fill(canvas, digits, size, most) {
  const pen = canvas.getContext("2d");
  pen.fillStyle = colour("panel");
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.fillStyle = colour("bad");
  digits.forEach((row, y) => [...row].forEach((digit, x) => {
    pen.globalAlpha = Number(digit) && 0.3 + (0.6 * digit) / most;
    pen.fillRect(x * size, y * size, size, size);
  }));
  pen.globalAlpha = 1;
  return pen;
}

const canvasFor = (digits, size) => make("canvas", { width: digits[0].length * size, height: digits.length * size });

function overviewOf(heat) {
  const size = Math.max(2, Math.floor(Math.min(160 / heat.overview.length, 288 / heat.overview[0].length)));
  const canvas = canvasFor(heat.overview, size), pen = fill(canvas, heat.overview, size, 9);
  const [down, across] = heat.cell.map((elements) => size / elements), [top, left] = heat.corner;
  pen.strokeStyle = colour("text");
  pen.strokeRect(left * across + 0.5, top * down + 0.5, heat.wrong[0].length * across - 1, heat.wrong.length * down - 1);
  return canvas;
}

function drawWindow(canvas, heat, blocks, size, [row, column]) {
  const pen = fill(canvas, heat.wrong, size, 1), [top, left] = heat.corner;
  const [tile, block, plain] = ["text", "accent", "line"].map(colour);
  const border = (isTile, isBlock) => (isTile ? tile : isBlock ? block : plain);
  for (let y = 0; y < heat.wrong.length; y++) for (let x = 0; x < heat.wrong[0].length; x++) {
    pen.fillStyle = border(x && (left + x) % heat.tile[1] === 0, x && blocks && blocks[y][x] !== blocks[y][x - 1]);
    pen.fillRect(x * size, y * size, 1, size);
    pen.fillStyle = border(y && (top + y) % heat.tile[0] === 0, y && blocks && blocks[y][x] !== blocks[y - 1][x]);
    pen.fillRect(x * size, y * size, size, 1);
  }
  Object.assign(pen, { strokeStyle: tile, lineWidth: 2 });
  pen.strokeRect(column * size + 1, row * size + 1, size - 1, size - 1);
}

function heatMaps(heat, roles) {
  const split = (grids) => Object.entries(grids).map(([name, rows]) => [name, rows.map((row) => row.split("|"))]);
  const labels = split(heat.labels), values = split(heat.values).map(([job, grid]) => [roles[job], grid]);
  const blocks = labels.find(([name]) => name === "block")?.[1];
  const [top, left] = heat.corner, height = heat.wrong.length, width = heat.wrong[0].length;
  const size = Math.min(24, Math.max(10, Math.floor(320 / Math.max(height, width))));

  const zoom = Object.assign(canvasFor(heat.wrong, size), { id: "zoom", tabIndex: 0, role: "application" });
  zoom.ariaLabel = "Wrong elements. The arrow keys choose one.";
  const pointed = make("dl", { id: "pointed", ariaLive: "polite" });
  let at;
  function point(row, column) {
    const inside = (index, count) => Math.min(count - 1, Math.max(0, Math.floor(index)));
    const [y, x] = at = [inside(row, height), inside(column, width)], isWrong = heat.wrong[y][x] === "1";
    const fields = [...labels, ...values].map(([name, grid]) =>
      [name, grid[y][x], isWrong && name.startsWith("actual") ? "actual" : ""]);
    pointed.replaceChildren(...pairs([["element", `(${top + y}, ${left + x})`], ...fields.filter(([, text]) => text)]));
    drawWindow(zoom, heat, blocks, size, at);
  }
  zoom.onpointermove = zoom.onpointerdown = (event) =>
    point((event.offsetY * height) / zoom.clientHeight, (event.offsetX * width) / zoom.clientWidth);
  zoom.onkeydown = (event) => {
    const step = ARROWS[event.key];
    if (!step || event.altKey) return;
    event.preventDefault();
    point(at[0] + step[0], at[1] + step[1]);
  };
  const first = Math.max(0, heat.wrong.join("").indexOf("1"));
  point(first / width, first % width);

  const figure = (canvas, caption) => make("figure", {}, canvas, make("figcaption", {}, caption));
  const isWhole = height === heat.shape[0] && width === heat.shape[1], all = `All ${heat.shape.join(" x ")}`;
  const legend = `Red is wrong; thick lines separate tiles${blocks ? ", and blue ones separate blocks" : ""}. Point, tap or use the arrow keys.`;
  return {
    closeUp: figure(zoom, `${isWhole ? all : `From (${top}, ${left})`}. ${legend}`),
    overview: !isWhole && figure(overviewOf(heat), `${all}, with the part shown in full`),
    pointed,
  };
}

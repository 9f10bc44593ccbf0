// The list and its filters. What is chosen lives in the address, so Back and links work.
const PAGE = 200; // rows at a time, so that ten thousand cases stay quick
const BEFORE = 5; // rows above the open one, where it is not on the first page

const filters = new Map([["all", { title: `all ${plural}`, keeps: () => true }]]);
const among = (ids) => { const set = new Set(ids); return (id) => set.has(id); };
function addFilter(name, test, title = name) {
  const keeps = (id) => cellsOf.get(id).some((cell) => cell && test(cell));
  if (data.cases.some(([id]) => keeps(id))) filters.set(name, { title, keeps });
}
const distinct = (key) => new Set(data.cases.flatMap(([, cells]) => cells.map((cell) => cell?.[key])).filter(Boolean));

for (const [name, ids] of Object.entries(data.outcome.filters)) filters.set(name, { title: name, keeps: among(ids) });
addFilter("findings", (cell) => cell.finding);
addFilter("latent", (cell) => cell.latent, "latent faults");
addFilter("missed", (cell) => cell.missed, "missed the hardware path");
addFilter("expected", (cell) => cell.expectation && !cell.finding, "expected failures");
addFilter("remarks", (cell) => cell.findings?.some((each) => each.level !== "error"), "with warnings or notes");
addFilter("sampled", (cell) => cell.sampled, "only sampled");
for (const verdict of distinct("verdict")) addFilter(verdict, (cell) => cell.verdict === verdict);
for (const shader of distinct("shader")) addFilter(`shader ${shader}`, (cell) => cell.shader === shader);
const listedFilters = [...filters.keys()];
for (const group of allGroups) filters.set(groupFilter(group), { title: group.title, keeps: among(group.ids) });

const isRegressed = filters.get("regressions")?.keeps ?? (() => false);
function urgency([id, cells]) {
  if (isRegressed(id)) return 4;
  if (cells.some((cell) => cell?.finding && !cell.latent)) return 3;
  if (cells.some((cell) => cell?.finding)) return 2;
  return cells.some((cell) => cell?.verdict === "partial") ? 1 : 0;
}
const ids = (data.ordered ? data.cases : [...data.cases].sort((a, b) => urgency(b) - urgency(a))).map(([id]) => id);

// Each word of a search has to match, in any order.
function matcher(search) {
  const words = search.split(/\s+/).filter(Boolean).map(wordMatcher);
  return (id) => words.every((matches) => matches(id));
}

// As -k: any part of the id, in any letter case, with *, ? and [...] as wildcards.
function wordMatcher(pattern) {
  const pieces = [""];
  for (const [token, negated, members] of pattern.toLowerCase().matchAll(/\[(!?)(\]?[^\]]*)(?<!\[!?)\]|./gs)) {
    if (token === "*") pieces.push("");
    else if (members) pieces[pieces.length - 1] += `[${negated && "^"}${members.replace(/[\\\]^]/g, "\\$&")}]`;
    else pieces[pieces.length - 1] += token === "?" ? "." : token.replace(/[^\w]/, "\\$&");
  }
  try {
    const searches = pieces.map((piece) => new RegExp(piece, "g"));
    return (id) => {
      let from = 0;
      return searches.every((search) => {
        search.lastIndex = from;
        const isFound = search.test(id.toLowerCase());
        from = search.lastIndex;
        return isFound;
      });
    };
  } catch {
    return () => false; // a range such as [z-a] holds nothing
  }
}

function fromAddress() {
  const given = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const first = data.outcome.groups[0];
  return {
    search: given.search ?? "",
    show: filters.has(given.show) ? given.show : "all",
    id: given.id ?? first?.telling ?? "",
    run: Number(given.run ?? first?.run ?? data.runs.length - 1),
  };
}

let state, chosen, shown = [0, 0];

function go(changes, how = "pushState") {
  const address = `#${new URLSearchParams({ ...state, ...changes })}`;
  if (address !== location.hash) history[how](null, "", address);
  render();
}

function visit(changes) {
  go(changes);
  $("#detail").focus({ preventScroll: true });
  const { top } = $("#detail").getBoundingClientRect();
  if (top < 0 || top > innerHeight / 3) $("#detail").scrollIntoView();
}

function render() {
  const earlier = state;
  state = fromAddress();
  const matches = matcher(state.search), { keeps } = filters.get(state.show);
  chosen = ids.filter((id) => matches(id) && keeps(id));
  // A link to an id that this page lacks must not open some other case.
  const unknown = state.id && !cellsOf.has(state.id) ? state.id : "";
  if (unknown) state.id = "";
  else if (!chosen.includes(state.id)) state.id = chosen[0] ?? "";
  const cells = cellsOf.get(state.id) ?? [];
  if (!cells[state.run]) state.run = cells.findLastIndex(Boolean);

  const at = chosen.indexOf(state.id), isSameList = earlier?.search === state.search && earlier.show === state.show;
  if (!isSameList || at < shown[0] || at >= shown[1]) {
    const start = at < (data.ordered ? 2 * BEFORE : PAGE) ? 0 : at - BEFORE;
    shown = [start, start + PAGE];
    showRows();
  }
  markOpenRow();

  if ($("#search").value !== state.search) $("#search").value = state.search;
  $("#show").replaceChildren(...[...new Set([...listedFilters, state.show])].map((name) => new Option(filters.get(name).title, name)));
  $("#show").value = state.show;
  $("#count").value = `${number(chosen.length)} of ${number(ids.length)}`;
  $("#detail").replaceChildren(state.id
    ? detailOf(state.id, state.run, (run) => visit({ run }), backToRow)
    : make("p", { className: "quiet" }, unknown ? `This page has no ${data.noun} ${unknown}.` : `No ${data.noun} matches.`));
  $("#detail").scrollTop = 0;
}

function rowOf(id) {
  const cells = cellsOf.get(id), last = cells.findLast(Boolean);
  const reasons = state.show === "missed" && cells.flatMap((cell) => cell?.missing ?? []).map(([, reason]) => reason);
  const under = reasons ? [...new Set(reasons)].join("; ") : last.label;
  const name = make("td", {}, make("button", { type: "button", className: "link id" }, id), under && make("small", {}, under));
  const verdicts = cells.map((cell) => make("td", {}, cell ? badge(cell.time ?? wordsFor(cell), toneOf(cell)) : make("small", {}, "not run")));
  return make("tr", {
    caseId: id,
    onclick(event) {
      const column = verdicts.indexOf(event.target.closest("td"));
      const run = cells[column] ? column : cells.findLastIndex((cell) => cell?.finding);
      (isBeside() ? go : visit)({ id, run });
    },
  }, name, verdicts);
}

const isBeside = () => getComputedStyle($("#detail")).position === "sticky";

function showRows() {
  $("#list tbody").replaceChildren(...chosen.slice(...shown).map(rowOf));
  $("#earlier").hidden = shown[0] === 0;
  $("#more").hidden = chosen.length <= shown[1];
}

// The whole list is one stop for the Tab key, so the open case is never far from it.
function markOpenRow() {
  const rows = [...$("#list tbody").rows];
  const stop = rows.find((row) => row.caseId === state.id) ?? rows[0];
  for (const row of rows) {
    row.ariaCurrent = row.caseId === state.id ? "true" : null;
    row.querySelector("button").tabIndex = row === stop ? 0 : -1;
  }
}

function moveInList(event) {
  const at = chosen.indexOf(event.target.closest("tr")?.caseId);
  const id = chosen[{ ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: chosen.length - 1 }[event.key]];
  if (!id) return;
  event.preventDefault();
  go({ id }, "replaceState");
  $("tr[aria-current] button").focus();
}

// On a narrow screen the open case lies above the filters, and its height changes with them.
function filterBy(changes, how) {
  const top = () => $("#filters").getBoundingClientRect().top, before = top();
  go(changes, how);
  scrollBy(0, top() - before);
}

function widen(before, after) {
  shown = [Math.max(0, shown[0] - before), shown[1] + after];
  showRows();
  markOpenRow();
}

function backToRow() {
  $("tr[aria-current]").scrollIntoView({ block: "center" });
  $("tr[aria-current] button").focus({ preventScroll: true });
}

const columns = [data.noun, ...(data.runs.length > 1 ? data.runs.map((run) => run.label) : ["verdict"])];
$("#list thead").append(make("tr", {}, columns.map((text) => make("th", {}, text))));
$("main").classList.toggle("compared", data.runs.length > 1);
// One entry of the history for a whole search, not one for each key.
$("#search").oninput = () => filterBy({ search: $("#search").value }, state.search ? "replaceState" : "pushState");
$("#show").onchange = () => filterBy({ show: $("#show").value });
$("#filters").onsubmit = (event) => event.preventDefault();
$("#list").onkeydown = moveInList;
$("#earlier").onclick = () => widen(PAGE, 0);
$("#more").onclick = () => widen(0, 5 * PAGE);
addEventListener("hashchange", render);
addEventListener("pageshow", (event) => event.persisted && render());
matchMedia("(prefers-color-scheme: dark)").onchange = render;
showOutcome(visit);
render();

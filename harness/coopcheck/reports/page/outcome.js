// The top of the page: the conclusion, each run's verdicts, and the groups.
const GROUPS_SHOWN = 4;
const allGroups = [...data.outcome.groups, ...data.outcome.gaps, ...Object.values(data.outcome.folded).flat()];
const groupFilter = (group) => `group ${allGroups.indexOf(group) + 1}`;

function groupBox(group, visit) {
  const tone = { warning: "doubt", note: "", missed: "", skip: "" }[group.badge] ?? "bad";
  const open = (show) => () => visit({ show, search: "", id: group.telling, run: group.run });
  const isReason = group.badge === "missed" || group.badge === "skip";
  return make("div", { className: "group" },
    make("p", {}, !isReason && [badge(group.badge, tone), " "], make("strong", {}, group.title)),
    group.lines.map((line) => make("p", {}, line)),
    make("p", {}, group.ids.length > 1 && [link(counted(group.ids.length), open(groupFilter(group))), data.ordered ? ", first " : ", such as "],
      link(group.telling, open("all"))));
}

// Filled when it is first opened, since there may be thousands.
function fold(title, content) {
  const details = make("details", {}, make("summary", {}, title));
  details.addEventListener("toggle", () => details.append(content()), { once: true });
  return details;
}

function showOutcome(visit) {
  const { extent, headline, tone, caveats, groups, gaps, folded, text } = data.outcome;
  document.title = `coopcheck: ${headline}`;
  $("#outcome").className = tone;
  $("#extent").textContent = extent;
  $("h1").textContent = headline;
  $("#gaps").append(...gaps.map((gap) =>
    link(`Show which: ${gap.title}`, () => visit({ show: groupFilter(gap), search: "", id: gap.telling, run: gap.run }))));
  $("#caveats").append(...[...caveats, ...data.notes].map((caveat) => make("li", {}, caveat)));

  data.runs.forEach((run, index) => {
    const counts = new Map();
    for (const cell of data.cases.map(([, cells]) => cells[index]).filter(Boolean))
      counts.set(wordsFor(cell), [cell, (counts.get(wordsFor(cell))?.[1] ?? 0) + 1]);
    const badges = [...counts].map(([words, [cell, count]]) => badge(`${number(count)} ${words}`, toneOf(cell)));
    $("#runs").append(make("p", {}, run.title, badges, make("small", {}, run.note)));
  });

  const boxes = (some) => make("div", { className: "groups" }, some.map((group) => groupBox(group, visit)));
  const rest = groups.slice(GROUPS_SHOWN);
  if (groups.length) $("#groups").append(boxes(groups.slice(0, GROUPS_SHOWN)));
  if (rest.length) $("#folded").append(fold(`${number(rest.length)} more ${rest.length > 1 ? "groups" : "group"}`, () => boxes(rest)));
  for (const [title, some] of Object.entries(folded)) $("#folded").append(fold(title, () => boxes(some)));
  if (text) $("#folded").append(fold("All that changed", () => make("pre", {}, text)));
}

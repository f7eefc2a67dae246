// The searchable examples, a page at a time.
(() => {
  const PAGE = 10;
  let set, shown, found, pattern, page;

  // A test of an example's number. Each passage is read once, however many examples have it.
  function matcher(word, scope) {
    const expression = new RegExp(literally(word), "iu");
    const holds = (text) => expression.test(text);
    const wanted = (part) => scope === "all" || scope === part;
    const inPassage = wanted("passages") && set.passages.map(holds);
    return (at) =>
      (wanted("source") && holds(set.examples[at].source)) ||
      (wanted("references") && set.examples[at].references.some(holds)) ||
      (wanted("outputs") && shown.some((system) => holds(system.outputs[at]))) ||
      (inPassage && shown.some((system) => system.hits[at].some((n) => inPassage[n])));
  }

  function search() {
    const boxes = byId("systems").querySelectorAll("input");
    shown = set.systems.filter((_, at) => boxes[at].checked);
    byId("system-choice").firstChild.textContent = `${shown.length} of ${counted(boxes.length, "system")} shown`;
    const words = byId("search").value.split(/\s+/).filter(Boolean);
    const tests = words.map((word) => matcher(word, byId("scope").value));
    found = [...set.examples.keys()].filter((at) => tests.every((test) => test(at)));
    // Examples whose own input matches are the likeliest to be wanted.
    const inInput = words.map((word) => matcher(word, "source"));
    const rank = set.examples.map((_, at) => inInput.filter((test) => test(at)).length);
    if (byId("scope").value === "all") found.sort((a, b) => rank[b] - rank[a]);
    words.sort((a, b) => b.length - a.length);
    pattern = words.length ? new RegExp(`(${words.map(literally).join("|")})`, "iu") : null;
    turnTo(0);
  }

  function patternFor(part) {
    return ["all", part].includes(byId("scope").value) ? pattern : null;
  }

  // Systems that differ only in k have the first few passages of one list.
  function sharedLists(at) {
    const lists = [];
    const systems = shown.filter((system) => system.hits[at].length);
    for (const system of [...systems].sort((a, b) => b.hits[at].length - a.hits[at].length)) {
      const numbers = system.hits[at];
      const longer = lists.find((list) => numbers.every((number, rank) => list.numbers[rank] === number));
      if (longer) longer.systems.push(system);
      else lists.push({ numbers, systems: [system] });
    }
    return lists.map((list) => ({ ...list, systems: systems.filter((one) => list.systems.includes(one)) }));
  }

  function passages(at, { numbers, systems }) {
    const texts = numbers.map((number) => set.passages[number]);
    const names = systems.map((system) => {
      const count = system.hits[at].length;
      return count < numbers.length ? `${system.label} (first ${count})` : system.label;
    });
    const sought = patternFor("passages");
    const matches = sought ? texts.filter((text) => sought.test(text)).length : 0;
    const title = [counted(texts.length, "passage") + (matches ? `, ${matches} matching ` : " "), element("small", "", names.join("; "))];
    const open = matches > 0 && byId("scope").value === "passages";
    return passageList(title, texts, (text) => highlighted(text, sought), open);
  }

  function output(system, at) {
    const text = system.outputs[at];
    const value = text ? element("dd", "", ...highlighted(text, patternFor("outputs"))) : element("dd", "empty", "(empty)");
    if (Number.isFinite(system.f1[at])) value.append(" ", element("small", "", `F1 ${system.f1[at]}`));
    return [element("dt", "", system.label), value];
  }

  function article(at) {
    const { source, references } = set.examples[at];
    const side = element("div", "", ...sharedLists(at).map((list) => passages(at, list)));
    if (references.length) {
      const items = references.map((text) => element("li", "", ...highlighted(text, patternFor("references"))));
      side.prepend(element("div", "references", element("h4", "", "References"), element("ul", "", ...items)));
    }
    const outputs = element("dl", "", ...shown.flatMap((system) => output(system, at)));
    const title = element("h3", "", element("span", "number", `${at + 1}`), ...highlighted(source, patternFor("source")));
    return element("article", "", title, element("div", "sides", outputs, side));
  }

  function turnTo(number) {
    page = number;
    const first = page * PAGE;
    const visible = found.slice(first, first + PAGE);
    byId("found").replaceChildren(...visible.map(article));
    for (const pager of document.querySelectorAll(".pager")) {
      const [count, previous, next] = pager.children;
      count.textContent = found.length
        ? `${first + 1}\u2013${first + visible.length} of ${counted(found.length, "example")}`
        : "No example matches";
      previous.disabled = page === 0;
      next.disabled = first + PAGE >= found.length;
    }
    byId("pager-bottom").hidden = found.length <= PAGE;
  }

  function chooseSet() {
    set = sets[byId("set").value];
    const choice = (system) => {
      const box = Object.assign(element("input"), { type: "checkbox", checked: true });
      return element("label", "", box, " ", system.label);
    };
    byId("systems").replaceChildren(...set.systems.map(choice));
    search();
  }

  fillSelect(byId("set"), sets.map((one) => one.title));
  byId("set-choice").hidden = sets.length < 2;
  byId("set").addEventListener("change", chooseSet);
  for (const id of ["search", "scope", "systems"]) byId(id).addEventListener("input", search);
  for (const button of document.querySelectorAll(".pager button")) {
    button.addEventListener("click", () => {
      turnTo(page + Number(button.dataset.move));
      if (button.closest("#pager-bottom")) byId("pager-top").scrollIntoView();
    });
  }
  chooseSet();
})();

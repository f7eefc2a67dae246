// A sentence forming, step by step.
(() => {
  if (!byId("traces")) return;
  const [systemChoice, exampleChoice, slider, play] = ["system", "example", "step", "play"].map((name) => byId(`trace-${name}`));
  const traced = sets.flatMap((set) =>
    set.systems.filter((system) => Object.keys(system.traces).length).map((system) => ({ set, system })),
  );
  const wordsOf = (step) => step.split(/\s+/).filter(Boolean);
  let numbers = [];
  let trace, timer;

  function showStep() {
    const at = slider.value - 1;
    const before = wordsOf(trace.steps[at - 1] ?? "");
    const words = wordsOf(trace.steps[at]);
    // The last step may close gaps and join punctuation, which moves words without changing them.
    const moved = before.length !== words.length;
    const bare = (word) => word.toLowerCase().replace(/\p{P}+$/u, "");
    const known = (word, place) => (moved ? before.map(bare).includes(bare(word)) : before[place] === word);
    const spans = words.map((word, place) => {
      const kinds = word === "_" ? ["gap"] : [trace.sourced.includes(word) && "sourced", at && !known(word, place) && "fresh"];
      return element("span", kinds.filter(Boolean).join(" "), word);
    });
    byId("trace-sentence").replaceChildren(...spans.flatMap((span, place) => (place ? [" ", span] : [span])));
    byId("trace-position").textContent = `step ${at + 1} of ${trace.steps.length}`;
  }

  function stop() {
    timer = clearInterval(timer);
    play.textContent = "Play";
  }

  function start() {
    const advance = () => {
      slider.stepUp();
      showStep();
      if (slider.value === slider.max) stop();
    };
    if (slider.value === slider.max) slider.value = 1;
    showStep();
    timer = setInterval(advance, Math.min(600, Math.max(60, 5000 / trace.steps.length)));
    play.textContent = "Pause";
  }

  function chooseExample() {
    stop();
    const { set, system } = traced[systemChoice.value];
    const at = numbers[exampleChoice.value];
    trace = system.traces[at];
    slider.max = trace.steps.length;
    slider.value = slider.max;
    showStep();

    const texts = system.hits[at].map((number) => set.passages[number]);
    const used = wordsOf(trace.steps.at(-1))
      .filter((word) => trace.sourced.includes(word))
      .map((word) => literally(word.replace(/^\p{P}+|\p{P}+$/gu, "")));
    const pattern = used.length && new RegExp(`(?<![\\p{L}\\p{N}])(${used.join("|")})(?![\\p{L}\\p{N}])`, "iu");
    const show = (text) => highlighted(text, pattern, (word) => element("span", "sourced", word));
    const lists = texts.length ? [passageList([counted(texts.length, "passage")], texts, show, true)] : [];
    byId("trace-passages").replaceChildren(...lists);
  }

  function chooseSystem() {
    const { set, system } = traced[systemChoice.value];
    const kept = numbers[exampleChoice.value];
    numbers = Object.keys(system.traces).map(Number);
    fillSelect(exampleChoice, numbers.map((at) => `${at + 1}. ${set.examples[at].source}`));
    exampleChoice.value = Math.max(0, numbers.indexOf(kept));
    chooseExample();
  }

  fillSelect(systemChoice, traced.map(({ set, system }) => (sets.length > 1 ? `${system.label} (${set.title})` : system.label)));
  // Begin with a system that has words to mark.
  const marks = ({ system }) => Object.values(system.traces)[0].sourced.length;
  systemChoice.value = Math.max(0, traced.findIndex(marks));
  systemChoice.addEventListener("change", chooseSystem);
  exampleChoice.addEventListener("change", chooseExample);
  slider.addEventListener("input", () => {
    stop();
    showStep();
  });
  play.addEventListener("click", () => (timer ? stop() : start()));
  chooseSystem();
})();

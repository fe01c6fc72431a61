// The first pick is the prediction, and reveals the run. After it, any choice opens its explanation.
deferlab.views.prediction = (root) => {
  const choices = [...root.querySelectorAll(":scope > ol > li")];
  const right = choices.find((choice) => "right" in choice.dataset);
  const outcome = root.querySelector(":scope > section");
  const open = (choice, wanted = true) => {
    choice.querySelector("p").hidden = !wanted;
    choice.querySelector("button").ariaExpanded = String(wanted);
  };
  const judge = (choice, verdict, sign) => {
    choice.dataset.verdict = verdict;
    choice.querySelector("em").textContent = `${sign} ${root.dataset[verdict]}`;
    open(choice);
  };

  choices.forEach((choice, index) => {
    const button = choice.querySelector("button");
    button.addEventListener("click", () => {
      if (!outcome.hidden) return open(choice, choice.querySelector("p").hidden);
      if (choice !== right) judge(choice, "miss", "✗");
      judge(right, choice === right ? "hit" : "truth", "✓");
      outcome.hidden = false;
    });
    button.addEventListener("keydown", (event) => {
      const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!by) return;
      event.preventDefault();
      event.stopPropagation();
      choices.at((index + by) % choices.length).querySelector("button").focus();
    });
  });
};

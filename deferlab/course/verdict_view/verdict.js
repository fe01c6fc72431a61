// One button opens the next hint and is named after it; the other opens and closes the solution.
deferlab.views.help = (root, { send }) => {
  const hintButton = root.querySelector('[data-help="hint"]');
  const solutionButton = root.querySelector('[data-help="solution"]');
  const solution = root.querySelector(":scope > section");
  const nextHint = () => root.querySelector(".dl-help-hint[hidden]");
  const relabel = () => {
    hintButton.hidden = !nextHint();
    hintButton.textContent = nextHint()?.firstElementChild.textContent ?? "";
    solutionButton.ariaExpanded = String(!solution.hidden);
  };

  hintButton.addEventListener("click", () => {
    nextHint().hidden = false;
    if (!nextHint()) solutionButton.focus({ preventScroll: true });
    relabel();
    send?.("hint");
  });
  solutionButton.addEventListener("click", () => {
    solution.hidden = !solution.hidden;
    relabel();
  });
  // JupyterLab would take Enter to mean "edit the cell". Shift+Enter stays its own.
  root.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.ctrlKey && !event.metaKey) event.stopPropagation();
  });
  relabel();
};

// Shows one recorded step. A called function opens under the line that calls it.
deferlab.views.stepper = (root, { player, memory }) => {
  const { steps: rows, shared, log, beats, ruler } = deferlab.data(root);
  const [left, right, end] = ruler;
  const find = (selector) => root.querySelector(selector);
  const all = (selector) => [...root.querySelectorAll(selector)];
  const make = (tag, textContent, className = "") =>
    Object.assign(document.createElement(tag), { textContent, className });
  const [code, says, logged, strip] = [".dl-code", ".dl-says", ".dl-logged", ".dl-strip"].map(find);
  const listings = find("template").content.children;
  const steps = rows.map(([at, takes, status, stack, sentence, variables, logSize]) => {
    const [actor, state, attempt, operators, tone] = shared[status];
    return { at, takes, actor, state, attempt, operators, tone, sentence, variables, logSize, stack: shared[stack] };
  });
  const LOG_LINES_SHOWN = 200;
  let opened = "";

  // A step of Airflow's has no line. If it builds an operator or a trigger, show the code that runs next.
  const nearestStack = (index) => {
    const before = steps.findLast((step, i) => i < index && step.stack.length);
    const after = steps.find((step, i) => i > index && step.stack.length);
    return ((steps[index].tone === "new" && after) || before || after)?.stack.slice(0, 1) ?? [];
  };

  const showCode = (step, index) => {
    const stack = step.stack.length ? step.stack : nearestStack(index);
    if (!stack.length) return;
    const wanted = stack.map(([listing, , last], depth) => [listing, depth < stack.length - 1 && last]).join();
    const rowsOf = (section, [, first, last]) =>
      [...section.children].filter((row) => row.dataset.line >= first && row.dataset.line <= last);
    if (wanted !== opened) {
      const scrolled = opened.split(",")[0] === String(stack[0][0]) ? code.scrollTop : 0;
      const sections = stack.map(([listing]) => listings[listing].cloneNode(true));
      sections.slice(1).forEach((section, depth) => {
        const calling = rowsOf(sections[depth], stack[depth]);
        calling.forEach((row) => row.classList.add("dl-calling"));
        calling.at(-1).after(section);
      });
      code.replaceChildren(sections[0]);
      code.scrollTop = scrolled;
      opened = wanted;
    }
    for (const row of all(".dl-now")) Object.assign(row, { className: "dl-row", ariaCurrent: null });
    code.classList.toggle("dl-idle", !step.stack.length);
    if (!step.stack.length) return;
    const now = rowsOf(all(".dl-listing").at(-1), stack.at(-1));
    for (const row of now) Object.assign(row, { className: "dl-row dl-now", ariaCurrent: "step" });
    const [frame, top, bottom] = [code, now[0], now.at(-1)].map((node) => node.getBoundingClientRect());
    code.scrollTop += Math.min(top.top - frame.top - 48, Math.max(0, bottom.bottom - frame.bottom + 40));
  };

  const showVariables = (step, index) => {
    const sameCall = ({ stack }) => stack.length === step.stack.length && stack.at(-1)?.[0] === step.stack.at(-1)?.[0];
    const earlier = steps.findLast((other, i) => i < index && other.operators === step.operators && sameCall(other));
    const cells = step.variables.flatMap((part) => {
      const changed = earlier?.variables.includes(part) ? "" : "dl-changed";
      return [make("dt", shared[part][0], changed), make("dd", shared[part][1], changed)];
    });
    const list = find(".dl-variables");
    list.replaceChildren(...cells);
    const changed = list.querySelector(".dl-changed");
    list.scrollTop = changed ? changed.offsetTop + changed.offsetHeight - list.clientHeight : 0;
  };

  const showLog = (step, index) => {
    const from = Math.max(0, step.logSize - LOG_LINES_SHOWN);
    const known = steps[index - 1]?.logSize ?? 0;
    const lines = log.slice(from, step.logSize).map(([level, text], i) => {
      const grave = level === "ERROR" || level === "STDERR";
      return make("div", text, `${grave ? "dl-danger" : ""} ${from + i >= known ? "dl-changed" : ""}`);
    });
    logged.replaceChildren(...lines);
    logged.scrollTop = logged.scrollHeight;
  };

  const showStatus = (step) => {
    for (const node of all(".dl-facts [data-state]")) node.hidden = node.dataset.state !== step.state;
    for (const node of all(".dl-process")) node.ariaCurrent = node.dataset.actor === step.actor ? "true" : null;
    const operator = deferlab.fill(find(".dl-processes").dataset.operator, { number: step.operators });
    find('.dl-process[data-actor="worker"] small').textContent = step.state === "running" ? operator : "";
    find(".dl-time b").textContent = deferlab.clock(step.at);
    find(".dl-time span").textContent = step.takes > 0.04 ? `+${player.formatDuration(step.takes)}` : "";
    const attempt = find(".dl-try");
    attempt.textContent = step.attempt ? deferlab.fill(attempt.dataset.text, { number: step.attempt }) : "";
    find(".dl-head").style.transform = `translateX(${left + (right - left) * Math.min(1, step.at / end)}px)`;
  };

  const beat = find('[data-action="beat"]');
  const nextBeat = () => player.seek(beats.find((index) => index > player.time) ?? player.end);
  const lastBeat = () => player.seek(beats.findLast((index) => index < player.time) ?? 0);
  beat.addEventListener("click", nextBeat);
  root.addEventListener("keydown", (event) => {
    const jump = { ArrowDown: nextBeat, ArrowUp: lastBeat }[event.key];
    if (!jump || event.target.closest(".dl-code, .dl-logged")) return; // there, these keys scroll
    event.preventDefault();
    event.stopPropagation();
    jump();
  });
  strip.addEventListener("click", (event) => {
    const x = new DOMPoint(event.clientX, event.clientY).matrixTransform(strip.getScreenCTM().inverse()).x;
    const time = (end * (x - left)) / (right - left);
    const stops = [...beats, player.end];
    const distance = (index) => Math.abs(steps[index].at - time);
    player.seek(stops.reduce((best, index) => (distance(index) < distance(best) ? index : best)));
  });

  // After a change of parameter the place is kept; another task starts from its own first line.
  if (memory.task !== root.dataset.task) player.seek(Number(find(".dl-player").dataset.at));
  memory.task = root.dataset.task;
  player.on((index) => {
    const step = steps[index];
    if (root.dataset.step === String(index)) return;
    Object.assign(root.dataset, { step: index, actor: step.actor, tone: step.tone });
    const sentence = make("span", "");
    sentence.append(...shared[step.sentence].map((part, i) => (i % 2 ? make("code", part) : part)));
    says.replaceChildren(sentence);
    for (const show of [showStatus, showCode, showVariables, showLog]) show(step, index);
  });
};

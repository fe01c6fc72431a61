// Moves each task to its position at the playhead.
deferlab.views.cluster = (root, { player, memory, send }) => {
  const { last, times } = deferlab;
  const one = (selector) => root.querySelector(selector);
  const all = (selector) => [...root.querySelectorAll(selector)];
  const [drawing, overview, spoken] = [".dl-cluster", ".dl-overview", ".dl-spoken"].map(one);
  const [places, tokens, lines] = [".dl-place", ".dl-token", ".dl-cluster-caption text"].map(all);
  const width = Number(overview.dataset.width);
  const set = (element, name, value) => (value ? (element.dataset[name] = value) : delete element.dataset[name]);
  let gone = false;

  const scrub = (event) => {
    const { x } = new DOMPoint(event.clientX, event.clientY).matrixTransform(overview.getScreenCTM().inverse());
    player.seek((x / width) * player.end);
  };
  overview.addEventListener("pointerdown", (event) => {
    overview.setPointerCapture(event.pointerId);
    scrub(event);
  });
  overview.addEventListener("pointermove", (event) => overview.hasPointerCapture(event.pointerId) && scrub(event));
  one('[data-action="kill"]')?.addEventListener("click", (event) => {
    player.pause();
    send({ kill: "undo" in event.currentTarget.dataset ? null : player.time });
  });
  if (root.dataset.scene && root.dataset.scene !== memory.scene) {
    player.seek(Number(root.closest(".dl-picture").querySelector(".dl-player").dataset.at));
  }
  memory.scene = root.dataset.scene;

  deferlab.unpack(root).then((script) => {
    if (gone) return;
    const moments = times(script.times);
    for (const token of script.tokens) Object.assign(token, { times: times(token.times), held: new Set(token.held) });

    const moveToken = (token, element, at, loops) => {
      const step = last(token.times, at);
      const [place, transform] = script.spots[token.spots[step]] ?? [];
      const [status, culprit] = loops[place] ?? [];
      const mood = token.held.has(step) ? "held" : culprit === token.task ? "culprit" : status && "frozen";
      if (token.shown === `${step} ${mood}`) return;
      token.shown = `${step} ${mood}`;
      element.style.visibility = transform ? "visible" : "hidden";
      set(element, "in", place);
      set(element, "mood", mood);
      if (!transform) return;
      const [state, name, path] = script.states[token.states[step]];
      const sign = element.querySelector(".dl-icon");
      element.style.transform = transform;
      element.dataset.tip = `${token.name}\n${name}`;
      sign.setAttribute("class", `dl-icon dl-${state}`);
      sign.lastChild.setAttribute("d", path);
    };

    // Each new picture starts from the old one's positions, so that a change of parameter shows as a move.
    const before = memory.positions ?? new Map();
    memory.positions = new Map(script.tokens.map((token, index) => [token.name, tokens[index].style]));
    script.tokens.forEach((token, index) => {
      if (before.has(token.name)) tokens[index].style.transform = before.get(token.name).transform;
    });
    if (before.size) {
      root.getBoundingClientRect(); // a transition starts from the styles last worked out
      root.dataset.ready = "";
    }

    player.on((time) => {
      const at = time + 0.0006; // times are kept to the millisecond
      const [counts, loops, caption] = script.frames[last(moments, at)];
      const [tone, ...sentences] = script.captions[caption];
      if (drawing.dataset.tone !== tone) drawing.dataset.tone = tone;
      lines.forEach((line, index) => (line.textContent = sentences[index]));
      if (!player.playing) spoken.textContent = sentences.join(" ");
      places.forEach((place, index) => {
        const [level, loop] = [".dl-level", ".dl-loop"].map((selector) => place.querySelector(selector));
        const [status] = loops[place.dataset.place] ?? [];
        place.querySelector(".dl-tally").textContent = counts[index];
        level?.setAttribute("width", level.dataset.width * Math.min(counts[index] / script.most[index], 1));
        set(place, "status", status);
        if (loop && !status && counts[index]) loop.style.strokeDashoffset = (-performance.now() / 500) % 1;
      });
      script.tokens.forEach((token, index) => moveToken(token, tokens[index], at, loops));
      one(".dl-overview .dl-playhead").setAttribute("transform", `translate(${(time / (player.end || 1)) * width})`);
    });
    requestAnimationFrame(() => (root.dataset.ready = ""));
  });
  return () => (gone = true);
};

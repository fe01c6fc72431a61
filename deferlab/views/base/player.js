// One playhead for all the views in a picture. Gives null if the picture has no player.
deferlab.player = (picture, memory) => {
  const bar = picture.querySelector(".dl-player");
  if (!bar) return null;
  const [range, clock, toggle] = ["input", ".dl-clock", '[data-action="play"]'].map((s) => bar.querySelector(s));
  const end = Number(bar.dataset.end);
  const units = JSON.parse(bar.dataset.units);
  const steps = "steps" in bar.dataset;
  const given = steps ? Array(end + 1).keys() : bar.dataset.stops.split(" ").map(Number);
  const stops = [...new Set([0, ...given, end])].filter((stop) => stop <= end);
  const sign = toggle.querySelector("path");
  const signs = { play: sign.getAttribute("d"), pause: "M4 3h3v10H4zM9 3h3v10H9z" };
  const listeners = [];
  let frame = 0;

  // When each stop is reached in playback, in ms. Half of the playback goes by virtual time and half by
  // events, so that neither a busy second nor an idle hour is lost.
  const length = Math.min(20000, 6000 + 250 * stops.length);
  const cues = stops.map((stop, i) => (steps ? 700 * i : (length * (stop / end + i / (stops.length - 1))) / 2));
  const convert = (from, to, value) => {
    const i = Math.min(deferlab.last(from, value), from.length - 2);
    return to[i] + ((to[i + 1] - to[i]) * (value - from[i])) / (from[i + 1] - from[i]);
  };

  const show = (time) => {
    player.time = Math.max(0, Math.min(end, steps ? Math.floor(time) : time));
    const [now, total] = steps ? [player.time + 1, end + 1].map(String) : [player.time, end].map(deferlab.clock);
    range.value = bar.dataset.time = player.time;
    range.setAttribute("aria-valuetext", now);
    clock.textContent = now.padStart(total.length) + (steps ? ` / ${total}` : "");
    for (const listener of listeners) listener(player.time);
  };
  const remember = () => (memory.time = player.time === end && !steps ? Infinity : player.time);
  const label = (action) => {
    memory.playing = player.playing = action === "pause";
    toggle.title = toggle.ariaLabel = toggle.dataset[action];
    sign.setAttribute("d", signs[action]);
  };

  const player = {
    time: 0,
    end,
    playing: false,
    formatDuration: (seconds) => deferlab.formatDuration(seconds, units),
    // Calls the listener now, and whenever the playhead moves.
    on(listener) {
      listeners.push(listener);
      listener(player.time);
    },
    seek(time) {
      player.pause();
      show(time);
      remember();
    },
    step(by) {
      const here = deferlab.last(stops, player.time);
      const between = by < 0 && stops[here] < player.time;
      player.seek(stops[Math.max(0, Math.min(stops.length - 1, here + by + between))]);
    },
    play() {
      if (!end || player.playing) return;
      const from = player.time < end ? convert(stops, cues, player.time) : 0;
      let began;
      const tick = (now) => {
        const cue = from + now - (began ??= now);
        show(cue < cues.at(-1) ? convert(cues, stops, cue) : end);
        remember();
        if (player.time < end && picture.isConnected) frame = requestAnimationFrame(tick);
        else player.pause();
      };
      label("pause");
      frame = requestAnimationFrame(tick);
    },
    pause() {
      cancelAnimationFrame(frame);
      label("play");
    },
    dispose: () => cancelAnimationFrame(frame),
  };

  const actions = {
    start: () => player.seek(0),
    back: () => player.step(-1),
    play: () => (player.playing ? player.pause() : player.play()),
    forward: () => player.step(1),
  };
  const keys = { Home: actions.start, ArrowLeft: actions.back, " ": actions.play, ArrowRight: actions.forward };
  keys.End = () => player.seek(end);
  bar.addEventListener("click", (event) => actions[event.target.closest("button")?.dataset.action]?.());
  range.addEventListener("input", () => player.seek(Number(range.value)));
  picture.tabIndex = -1;
  picture.addEventListener("keydown", (event) => {
    const presses = event.key === " " && event.target.closest("button, summary, [role=button]");
    const modified = event.altKey || event.ctrlKey || event.metaKey;
    if (!keys[event.key] || presses || modified || event.defaultPrevented) return;
    event.preventDefault();
    event.stopPropagation();
    keys[event.key]();
  });

  show(memory.time ?? Number(bar.dataset.at));
  if (memory.playing && player.time < end) player.play();
  return player;
};

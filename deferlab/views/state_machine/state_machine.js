// Shows the note of whatever is selected, or of the move at the playhead.
deferlab.views.state_machine = (root, { player, memory }) => {
  const moves = deferlab.data(root); // [time, arrow, state reached, note]
  const all = (selector) => [...root.querySelectorAll(selector)];
  const [parts, notes, moveNotes] = ["[data-pick]", "[data-note]", "[data-move]"].map(all);
  const diagram = root.querySelector(".dl-machine");
  let picked = null;
  let position = 0;

  // Highlight the arrows that leave the selected state, or that the selected actor causes.
  const isLit = ({ pick, actors }) =>
    pick === picked ||
    (actors && (pick.startsWith(`${picked}>`) || actors.split(" ").some((actor) => picked === `by>${actor}`)));

  const show = () => {
    const move = moves[position - 1];
    const past = new Set(player ? ["none", ...moves.slice(0, position).flatMap((one) => one.slice(1, 3))] : []);
    const present = player ? (move?.slice(1, 3) ?? ["none"]) : [];
    for (const part of parts) {
      const key = part.dataset.pick;
      part.classList.toggle("dl-taken", past.has(key));
      part.classList.toggle("dl-here", present.includes(key));
      part.classList.toggle("dl-lit", Boolean(isLit(part.dataset)));
      if (!part.matches(".dl-arrow")) part.ariaPressed = String(key === picked);
    }
    diagram.classList.toggle("dl-picking", Boolean(picked));
    const wanted = picked ?? (player ? !move && "none" : "hint");
    for (const note of notes) note.hidden = note.dataset.note !== wanted;
    moveNotes.forEach((note, index) => (note.hidden = Boolean(picked) || index !== move?.[3]));
    if (move) moveNotes[move[3]].querySelector(".dl-clock").textContent = deferlab.clock(move[0]);
  };

  const pick = (part) => {
    const key = part?.dataset.pick;
    const inNote = part?.closest("[data-note]");
    picked = key && key !== picked ? key : null;
    show();
    // The button has just been hidden with its note: go on from the state that its arrow reaches.
    if (inNote) diagram.querySelector(`[data-pick="${key.split(">")[1]}"]`).focus({ preventScroll: true });
  };
  root.addEventListener("click", (event) => {
    if (event.target.closest("[data-pick], .dl-machine")) pick(event.target.closest("[data-pick]"));
  });
  root.addEventListener("keydown", (event) => {
    const presses = ["Enter", " "].includes(event.key) && event.target.matches(".dl-node") && !deferlab.isForNotebook(event);
    if (!presses && !(event.key === "Escape" && picked)) return;
    event.preventDefault();
    event.stopPropagation();
    pick(presses ? event.target : null);
  });

  if (player && memory.path !== root.dataset.path) player.seek(player.end);
  memory.path = root.dataset.path;
  show();
  player?.on((index) => {
    if (index === position) return;
    picked = null;
    position = index;
    show();
  });
};

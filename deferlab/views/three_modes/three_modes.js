// One playhead runs over all three modes.
deferlab.views.three_modes = (root, { player }) => {
  const width = Number(root.dataset.width);
  player.on((time) => {
    const x = (time / player.end) * width;
    for (const playhead of root.querySelectorAll(".dl-playhead")) {
      playhead.setAttribute("display", time < player.end ? "inline" : "none");
      playhead.setAttribute("transform", `translate(${x})`);
      playhead.firstChild.setAttribute("width", width - x + 22);
    }
  });
};

// Paints each box with its state at the playhead.
deferlab.views.dag_graph = (root, { player }) => {
  const { boxes, icons } = deferlab.data(root);
  const nodes = [...root.querySelectorAll(".dl-node")];
  const shown = [];

  const paint = (node, tally) => {
    const [[state, count]] = tally;
    const size = tally.reduce((sum, [, each]) => sum + each, 0);
    node.setAttribute("class", `dl-node dl-${state}`);
    node.querySelector(".dl-icon").setAttribute("class", "dl-icon");
    node.querySelector(".dl-icon path").setAttribute("d", icons[state]);
    node.querySelector(".dl-subtitle").textContent = size > 1 ? `${state} ${count}/${size}` : state;
    node.dataset.tip = [node.dataset.names, ...(size > 1 ? tally.map((each) => each.join(" × ")) : [])].join("\n");
    const counts = Object.fromEntries(tally);
    let before = 0;
    for (const segment of node.querySelectorAll("[data-state]")) {
      const width = counts[segment.dataset.state] ?? 0;
      segment.setAttribute("x", before);
      segment.setAttribute("width", width);
      before += width;
    }
  };

  player?.on((time) =>
    boxes.forEach((moments, index) => {
      const now = deferlab.last(moments, time, ([at]) => at);
      if (now !== shown[index]) paint(nodes[index], moments[(shown[index] = now)][1]);
    }),
  );
};

// Opens a node of a trace's plot, by a click or by the keyboard. The nodes are in the page already.

/** @param {HTMLElement} figure */
function openNodesOf(figure) {
  const plot = /** @type {SVGElement} */ (figure.querySelector(".plot"));
  const panels = [.../** @type {NodeListOf<HTMLElement>} */ (figure.querySelectorAll(".opened > [data-node]"))];
  let current = -1;

  /** @param {number} index */
  function open(index) {
    current = Math.max(0, Math.min(panels.length - 1, index));
    for (const panel of panels) panel.hidden = panel !== panels[current];
    for (const bar of plot.querySelectorAll("rect")) {
      bar.classList.toggle("chosen", bar.dataset.node === panels[current].dataset.node);
    }
  }

  /**
   * A bar may be thin and short, so a click anywhere in the plot takes the nearest node.
   * @param {number} x
   */
  function nearest(x) {
    const { left, width } = plot.getBoundingClientRect();
    const position = ((x - left) / width) * Number(figure.dataset.nodes) - 0.5;
    const gaps = panels.map((panel) => Math.abs(Number(panel.dataset.node) - position));
    return gaps.indexOf(gaps.reduce((least, gap) => Math.min(least, gap)));
  }

  figure.addEventListener("click", (event) => {
    const target = /** @type {Element} */ (event.target);
    const node = target.closest("[data-node]")?.getAttribute("data-node");
    if (node) open(panels.findIndex((panel) => panel.dataset.node === node));
    else if (plot.contains(target)) open(nearest(event.clientX));
  });
  plot.addEventListener("keydown", (event) => {
    /** @type {Record<string, number>} */
    const moves = { ArrowLeft: current - 1, ArrowRight: current + 1, Enter: current, Home: 0, End: panels.length };
    if (!(event.key in moves)) return;
    event.preventDefault();
    open(moves[event.key]);
  });
}

export function openTracedNodes() {
  /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("figure.traced")).forEach(openNodesOf);
}

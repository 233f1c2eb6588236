// Plots: drawn one after another, so that the top of the page shows at once.
function setUpPlot(plot) {
  const given = data[plot.dataset.index];
  const figure = given.layout.meta?.turnable ? turnable(given) : given;
  const { title, ...layout } = figure.layout;
  const card = plot.closest("figure");

  // The title becomes a heading, which can wrap. A parsed document runs and loads nothing.
  const markup = (title?.text ?? "").replaceAll("<br>", " ");
  const heading = new DOMParser().parseFromString(markup, "text/html").body.textContent;
  card.querySelector("h3").textContent = heading;
  card.ariaLabel = heading;
  if (layout.meta?.reading) {
    layout.margin = { t: 12, ...layout.margin };
    layout.height -= 60;
  } else {
    layout.margin = { t: 36, ...layout.margin };
  }
  const tall = `${layout.height ?? 420}px`;
  plot.style.height = layout.meta?.square ? `min(${tall}, 100vw + 20px)` : tall;
  if (layout.width) plot.style.width = `${layout.width}px`;

  card.querySelector(".save").onclick = async () => {
    const size = { width: plot.clientWidth, height: plot.clientHeight };
    const svg = await Plotly.toImage(plot, { format: "svg", imageDataOnly: true, ...size });
    saveFile(`${fileName(heading)}.svg`, "image/svg+xml", svg);
  };
  return async () => {
    // With no height of its own, a plot follows its box when the window changes.
    const { height, ...fluid } = layout;
    const config = { responsive: true, displayModeBar: false };
    await Plotly.newPlot(plot, figure.data, layout.width ? layout : fluid, config);
    figure.attach?.(plot);
  };
}

(async () => {
  for (const draw of [...document.querySelectorAll(".plot")].map(setUpPlot)) {
    await draw().catch(console.error);
    await new Promise((resume) => setTimeout(resume));
  }
  document.body.dataset.drawn = "all";
})();

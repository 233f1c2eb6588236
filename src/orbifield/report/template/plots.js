// Plots: drawn one after another, so that the top of the page shows at once.
const LINE_HEIGHT = 21; // of a saved title, in pixels

async function savePlot(plot, heading) {
  const [width, height] = [plot.clientWidth, plot.clientHeight];
  const text = await Plotly.toImage(plot, { format: "svg", imageDataOnly: true, width, height });
  const svg = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
  const add = (name, content, attributes = {}) => {
    const node = svg.appendChild(document.createElementNS(svg.namespaceURI, name));
    for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
    node.textContent = content;
    return node;
  };
  // The picture grows upwards, by a band that holds the title.
  const lines = heading.match(new RegExp(`\\S.{0,${Math.floor(width / 9.5)}}(?=\\s|$)|\\S+`, "g")) ?? [];
  const band = LINE_HEIGHT * lines.length + 8;
  svg.setAttribute("height", height + band);
  svg.setAttribute("viewBox", `0 ${-band} ${width} ${height + band}`);
  add("rect", "", { y: -band, width, height: band, fill: "white" });
  const font = { "font-family": "Inter, Helvetica, Arial, sans-serif", "font-size": 15, "font-weight": 700 };
  lines.forEach((line, k) => add("text", line, { x: 12, y: LINE_HEIGHT * (k + 1) - band, fill: "#1c2530", ...font }));
  svg.prepend(add("title", heading));
  saveFile(`${fileName(heading)}.svg`, "image/svg+xml", new XMLSerializer().serializeToString(svg));
}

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
  layout.height ??= 420;
  if (layout.meta?.reading) {
    layout.margin = { t: 12, ...layout.margin };
    layout.height -= 60;
  } else {
    layout.margin = { t: 36, ...layout.margin };
  }
  const around = layout.meta?.turnable ? 110 : 20; // a structure has a legend and a colour bar
  plot.style.height = layout.meta?.square ? `min(${layout.height}px, 100vw + ${around}px)` : `${layout.height}px`;
  if (layout.width) plot.style.width = `${layout.width}px`;
  card.querySelector(".save").onclick = () => savePlot(plot, heading);

  // Plotly would take a swipe for a zoom. A tap still reaches it, as the events of a mouse.
  plot.addEventListener("touchstart", (touch) => touch.stopPropagation(), { capture: true, passive: true });
  const box = plot.parentElement;
  new ResizeObserver(() => card.classList.toggle("cut", layout.width > box.clientWidth)).observe(box);

  let drawing;
  function draw() {
    // With no height of its own, a plot follows its box when the window changes.
    const { height, ...fluid } = layout;
    const config = { responsive: true, displayModeBar: false };
    drawing ??= Plotly.newPlot(plot, figure.data, layout.width ? { ...layout } : fluid, config)
      .then(() => figure.attach?.(plot));
    return drawing;
  }
  addEventListener("beforeprint", () => {
    draw();
    fitToPaper(plot, layout);
  });
  addEventListener("afterprint", () => fitToScreen(plot, layout));
  return draw;
}

(async () => {
  for (const draw of [...document.querySelectorAll(".plot")].map(setUpPlot)) {
    await draw().catch(console.error);
    await new Promise((resume) => setTimeout(resume));
  }
  document.body.dataset.drawn = "all";
})();

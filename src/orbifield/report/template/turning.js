// A 3D figure projected onto an SVG plot. It needs no WebGL, and is saved as vectors.
function turnable(figure) {
  const points = (trace) => trace.x.map((x, i) => x === null ? null : [x, trace.y[i], trace.z[i]]);
  const all = figure.data.flatMap(points).filter(Boolean);
  const centre = [0, 1, 2].map((k) => all.reduce((sum, point) => sum + point[k], 0) / all.length);
  const offset = (point) => point.map((value, k) => value - centre[k]);
  const radius = 1.06 * all.reduce((most, point) => Math.max(most, Math.hypot(...offset(point))), 1);
  let [yaw, pitch] = [0.35, 0.3];

  function project(point) {
    const [x, y, z] = offset(point);
    const away = x * Math.sin(yaw) + y * Math.cos(yaw);
    return {
      x: x * Math.cos(yaw) - y * Math.sin(yaw),
      y: z * Math.cos(pitch) + away * Math.sin(pitch),
      depth: away * Math.cos(pitch) - z * Math.sin(pitch),
    };
  }

  function flatten(trace) {
    const seen = points(trace).map((point) => point && project(point));
    const order = seen.map((_, i) => i);
    if (trace.mode !== "lines") order.sort((i, j) => seen[j].depth - seen[i].depth);
    const ordered = (values) => (Array.isArray(values) ? order.map((i) => values[i]) : values);
    const { z, ...flat } = { ...trace, type: "scatter" };
    for (const name of ["x", "y"]) flat[name] = order.map((i) => seen[i] && seen[i][name]);
    if (!trace.hovertext) return flat;
    // Labels lie over all the balls, so one that a nearer ball covers is left out.
    const isCovered = (rank) => order.slice(rank + 1).some((j) => {
      const own = seen[order[rank]];
      return Math.hypot(own.x - seen[j].x, own.y - seen[j].y) < 0.11 * radius;
    });
    const labelled = trace.mode.includes("text");
    return {
      ...flat,
      text: ordered(trace.text).map((text, rank) => (labelled && !isCovered(rank) ? text : "")),
      hovertext: ordered(trace.hovertext),
      textfont: { ...trace.textfont, color: ordered(trace.textfont.color) },
      marker: Object.fromEntries(Object.entries(trace.marker).map(([key, values]) => [key, ordered(values)])),
      cliponaxis: false,
    };
  }

  const { scene, ...layout } = figure.layout;
  const axis = () => ({ visible: false, range: [-radius, radius], fixedrange: true, constrain: "domain" });
  Object.assign(layout, { xaxis: axis(), yaxis: { ...axis(), scaleanchor: "x" }, dragmode: false });

  function attach(plot) {
    let waiting = false;
    function turn(right, down) {
      yaw += right;
      pitch += down;
      if (waiting) return;
      waiting = true;
      requestAnimationFrame(() => {
        waiting = false;
        Plotly.react(plot, figure.data.map(flatten), plot.layout);
      });
    }
    plot.classList.add("turnable");
    plot.tabIndex = 0;
    plot.addEventListener("pointerdown", (down) => {
      let last = down;
      const drag = new AbortController();
      const listen = (name, action) => window.addEventListener(name, action, { signal: drag.signal });
      listen("pointermove", (move) => {
        turn((move.clientX - last.clientX) / 120, (move.clientY - last.clientY) / 120);
        last = move;
      });
      listen("pointerup", () => drag.abort());
      listen("pointercancel", () => drag.abort());
    });
    plot.addEventListener("keydown", (event) => {
      const steps = { ArrowLeft: [-0.15, 0], ArrowRight: [0.15, 0], ArrowUp: [0, -0.15], ArrowDown: [0, 0.15] };
      if (!(event.key in steps)) return;
      event.preventDefault();
      turn(...steps[event.key]);
    });
  }

  return { data: figure.data.map(flatten), layout, attach };
}

// A 3D figure projected onto an SVG plot. It needs no WebGL, and is saved as vectors.
const MOST_ZOOM = 8;
const MOST_LABELLED = 500; // balls, once they are zoomed in on
const FULL_WIDTH = 480; // pixels; on a narrower plot, the balls shrink too
const hasBalls = (trace) => Boolean(trace.hovertext);
const pointsOf = (trace) => trace.x.map((x, i) => x === null ? null : [x, trace.y[i], trace.z[i]]);

// A trace of balls with only those in `order`.
function takeBalls(trace, order) {
  const take = (part) => Object.fromEntries(Object.entries(part).map(([key, value]) => [
    key,
    Array.isArray(value) ? order.map((i) => value[i]) : value?.constructor === Object ? take(value) : value,
  ]));
  return take(trace);
}

// Traces with their centre, the radius that holds them, and the point that a zoom closes in on.
function makeScene(traces, site, centre) {
  const all = traces.flatMap(pointsOf).filter(Boolean);
  centre ??= [0, 1, 2].map((k) => all.reduce((sum, point) => sum + point[k], 0) / all.length);
  const reach = (point) => Math.hypot(...point.map((value, k) => value - centre[k]));
  const radius = 1.06 * all.reduce((most, point) => Math.max(most, reach(point)), 1);
  const balls = traces.find(hasBalls);
  return { traces, centre, radius, focus: pointsOf(balls)[balls.customdata.indexOf(site)] ?? centre };
}

function flatten({ traces, centre, radius, focus }, { yaw, pitch, zoom }, width) {
  const middle = focus.map((value, k) => value + (centre[k] - value) / zoom);
  const growth = Math.sqrt(zoom); // less than the gaps grow, so that a zoom uncovers balls
  function project(point) {
    const [x, y, z] = point.map((value, k) => (value - middle[k]) / radius);
    const away = x * Math.sin(yaw) + y * Math.cos(yaw);
    return {
      x: x * Math.cos(yaw) - y * Math.sin(yaw),
      y: z * Math.cos(pitch) + away * Math.sin(pitch),
      depth: away * Math.cos(pitch) - z * Math.sin(pitch),
    };
  }

  return traces.map((trace) => {
    const seen = pointsOf(trace).map((point) => point && project(point));
    const { z, ...flat } = { ...trace, type: "scatter" };
    for (const name of ["x", "y"]) flat[name] = seen.map((point) => point && zoom * point[name]);
    if (!hasBalls(trace)) return flat;
    const order = seen.map((_, i) => i).sort((i, j) => seen[j].depth - seen[i].depth);
    const balls = takeBalls(flat, order);
    // Labels lie over all the balls, so one that a nearer ball covers is left out.
    const isCovered = (rank) => order.slice(rank + 1).some((j) => {
      const own = seen[order[rank]];
      return Math.hypot(own.x - seen[j].x, own.y - seen[j].y) < 0.11 / growth;
    });
    const isLabelled = trace.mode.includes("text") || (zoom > 2 && order.length <= MOST_LABELLED);
    balls.text = balls.text.map((text, rank) => (isLabelled && !isCovered(rank) ? text : ""));
    balls.marker.size = balls.marker.size.map((size) => size * growth * Math.min(1, width / FULL_WIDTH) ** 0.5);
    return { ...balls, mode: "markers+text", cliponaxis: zoom > 1 };
  });
}

// Calls `actions.turn`, `.zoom` and `.tap` for the mouse, fingers and keys.
function followGestures(plot, actions) {
  const held = new Map();
  let travelled = 0;
  const gap = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
  plot.addEventListener("pointerdown", (down) => {
    travelled = held.size ? Infinity : 0;
    held.set(down.pointerId, down);
  });
  addEventListener("pointermove", (move) => {
    const last = held.get(move.pointerId);
    if (!last) return;
    const other = [...held.values()].find((each) => each !== last);
    if (!other && travelled + gap(move, last) < 5) return; // a hand shakes as it clicks
    travelled = Infinity;
    held.set(move.pointerId, move);
    if (other) actions.zoom(gap(move, other) / Math.max(gap(last, other), 1));
    else actions.turn((move.clientX - last.clientX) / 120, (move.clientY - last.clientY) / 120);
  });
  for (const name of ["pointerup", "pointercancel"]) addEventListener(name, (up) => held.delete(up.pointerId));
  plot.addEventListener("click", (click) => travelled || actions.tap(click));
  // The wheel scrolls the page until the plot is clicked. A touchpad sends a pinch as Ctrl and wheel.
  plot.addEventListener("wheel", (wheel) => {
    const isMeant = wheel.ctrlKey || document.activeElement === plot;
    const factor = wheel.deltaY < 0 ? 1.12 : 1 / 1.12;
    if (isMeant && (actions.zoom(factor) || wheel.ctrlKey)) wheel.preventDefault();
  }, { passive: false });
  const steps = { ArrowLeft: [-0.15, 0], ArrowRight: [0.15, 0], ArrowUp: [0, -0.15], ArrowDown: [0, 0.15] };
  const factors = { "+": 1.4, "=": 1.4, "-": 1 / 1.4 };
  plot.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey) return;
    if (event.key in steps) actions.turn(...steps[event.key]);
    else if (event.key in factors) actions.zoom(factors[event.key]);
    else return;
    event.preventDefault();
  });
}

function turnable(figure) {
  const { scene: _, ...layout } = figure.layout;
  const axis = () => ({ visible: false, range: [-1, 1], fixedrange: true, constrain: "domain" });
  Object.assign(layout, { xaxis: axis(), yaxis: { ...axis(), scaleanchor: "x" }, dragmode: false });
  const sites = layout.meta.sites;
  const view = { yaw: 0.35, pitch: 0.3, zoom: 1 };
  let chosen = sites?.explained;
  let scene = cellScene(figure.data, chosen);

  function attach(plot) {
    const card = plot.closest("figure");
    let waiting;
    const redraw = () => waiting ??= new Promise(requestAnimationFrame).then(() => {
      waiting = null;
      return Plotly.react(plot, flatten(scene, view, plot.clientWidth), plot.layout);
    });
    function turn(right, down) {
      view.yaw += right;
      view.pitch += down;
      redraw();
    }
    function zoom(factor) {
      const before = view.zoom;
      view.zoom = Math.min(Math.max(before * factor, 1), MOST_ZOOM);
      redraw();
      return view.zoom !== before;
    }

    // The browser knows which ball is in front. Plotly would take the nearest centre, even if hidden.
    function ballAt({ target }) {
      if (!target.matches(".scatterlayer .point")) return null;
      const { trace } = target.closest(".trace").__data__[0];
      return { curveNumber: trace.index, pointNumber: target.__data__.i };
    }
    function name(event) {
      const ball = ballAt(event);
      if (ball) Plotly.Fx.hover(plot, [ball]);
      else Plotly.Fx.unhover(plot);
    }

    const menu = card.querySelector("select");
    function show(site) {
      const isShell = site in sites.shells;
      chosen = site ?? chosen;
      scene = isShell ? shellScene(figure.data, site, sites.shells[site]) : cellScene(figure.data, chosen);
      if (isShell) menu.replaceChildren(...siteOptions(sites, site));
      menu.value = isShell ? site : "";
      view.zoom = 1;
      Plotly.Fx.unhover(plot);
      redraw();
    }
    let isTouch, tapped;
    function tap(click) {
      const ball = ballAt(click);
      const site = ball && plot.data[ball.curveNumber].customdata[ball.pointNumber];
      // A finger cannot point, so its first tap names the ball.
      const isNamed = !isTouch || site === tapped;
      tapped = site;
      if (ball && sites && isNamed) show(menu.value === String(site) ? null : site);
      else name(click);
    }
    plot.addEventListener("pointerdown", (down) => { isTouch = down.pointerType === "touch"; });
    plot.addEventListener("mousemove", (move) => move.buttons || name(move));
    plot.addEventListener("mouseleave", name);
    followGestures(plot, { turn, zoom, tap });
    card.querySelector(".nearer").onclick = () => zoom(1.4);
    card.querySelector(".further").onclick = () => zoom(1 / 1.4);
    if (sites) {
      menu.replaceChildren(...siteOptions(sites, chosen));
      menu.onchange = () => show(menu.value ? Number(menu.value) : null);
    }
    plot.classList.add("turnable");
    plot.tabIndex = 0;
    return redraw();
  }

  return { data: flatten(scene, view, FULL_WIDTH), layout, attach };
}

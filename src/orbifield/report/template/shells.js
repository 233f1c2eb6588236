// One site of a structure: outlined in the whole cell, or alone with its neighbours.
const OUTLINE = { color: "#1c2530", width: 3 };

function outlined(traces, isMarked) {
  return traces.map((trace) => {
    if (!hasBalls(trace)) return trace;
    const each = (key) => trace.customdata.map((own, i) => (isMarked(own, i) ? OUTLINE : trace.marker.line)[key]);
    return { ...trace, marker: { ...trace.marker, line: { color: each("color"), width: each("width") } } };
  });
}

// A ball's `customdata` is the number of its site.
const cellScene = (traces, site) => makeScene(outlined(traces, (own) => own === site), site);

// `shell` has a row for each neighbour: its site, the colour of its bond, and the vector to it.
function shellScene(traces, site, shell) {
  const rows = [[site, "", 0, 0, 0], ...shell];
  const all = traces.find(hasBalls);
  const balls = takeBalls(all, rows.map(([own]) => all.customdata.indexOf(own)));
  [balls.x, balls.y, balls.z] = [2, 3, 4].map((k) => rows.map((row) => row[k]));
  const largest = Math.max(...balls.marker.size);
  balls.marker.size = balls.marker.size.map((size) => 40 * size / largest);
  balls.mode = "markers+text";
  balls.hovertext = balls.hovertext.map((text, i) =>
    i ? `${text}<br>${Math.hypot(...rows[i].slice(2)).toFixed(2)} Å from the centre` : text);
  const bonds = shell.map(([, color, x, y, z]) => (
    { x: [0, x], y: [0, y], z: [0, z], mode: "lines", line: { color, width: 3 }, showlegend: false }));
  const key = traces.filter((trace) => trace.x[0] === null);
  const scene = makeScene([...bonds, ...outlined([balls], (_, i) => i === 0), ...key], site, [0, 0, 0]);
  return { ...scene, radius: 1.1 * scene.radius };
}

// One of each kind of site, and the chosen one.
function siteOptions({ listed, names, shells }, chosen) {
  const offered = [...new Set([...listed, chosen])].filter((site) => site in shells);
  return [new Option("All sites", ""), ...offered.map((site) => new Option(`Around ${names[site]}`, site))];
}

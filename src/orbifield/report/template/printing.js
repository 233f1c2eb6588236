// Paper cannot scroll or turn pages. So a table prints all its rows, in as many parts as its columns need.
const MOST_PRINTED_ROWS = 5000;
const LINE = 116; // characters across a page
const LONG = 26; // text that is longer than this wraps

function printedTables(columns, rows) {
  const texts = new Map(columns.map((column) => [column, rows.map((row) => cellText(column, row))]));
  const width = (column) => {
    const lengths = [...texts.get(column), ...column.name.split(" ")].map((text) => text.length);
    return 2 + Math.min(LONG, Math.max(...lengths));
  };
  const total = (part) => part.reduce((sum, column) => sum + width(column), 0);
  const parts = [columns];
  if (total(columns) > LINE) {
    // Each part begins with the row's number and the first column.
    const numbers = { name: "row", decimals: 0 };
    texts.set(numbers, rows.map((_, place) => String(place + 1)));
    parts[0] = [numbers, columns[0]];
    for (const column of columns.slice(1)) {
      if (total([...parts.at(-1), column]) > LINE) parts.push([numbers, columns[0]]);
      parts.at(-1).push(column);
    }
  }
  return parts.map((part) => {
    const table = document.createElement("table");
    addRow(table.createTHead(), "th", part, (column) => column.name, LONG);
    const body = table.createTBody();
    rows.forEach((_, place) => addRow(body, "td", part, (column) => texts.get(column)[place], LONG));
    return table;
  });
}

// A plot is drawn again at a size for paper, whatever the window's, and then scales as a picture.
const PAPER_WIDTHS = { half: 440, alone: 700, wide: 860 };

function fitToPaper(plot, layout) {
  const card = plot.closest("figure");
  const isAlone = card.parentElement.children.length === 1;
  const width = layout.width ?? PAPER_WIDTHS[card.matches(".wide") ? "wide" : isAlone ? "alone" : "half"];
  const height = layout.meta?.square && !isAlone ? Math.min(layout.height, 460) : layout.height;
  Plotly.relayout(plot, { width, height });
  plot.style.setProperty("--width", width);
  plot.style.setProperty("--height", height);
  for (const svg of plot.querySelectorAll(".main-svg")) svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
}

function fitToScreen(plot, layout) {
  for (const svg of plot.querySelectorAll(".main-svg")) svg.removeAttribute("viewBox");
  if (!layout.width) Plotly.relayout(plot, { width: null, height: null, autosize: true });
}

// Tables: sorted, filtered and shown a page at a time. Text only ever enters as textContent.
const collator = new Intl.Collator("en", { numeric: true });
const PHONE = matchMedia("screen and (max-width: 700px)");
const MOST_STACKED = 24; // columns
const isBlank = (value) => value === null || value === "";
const commas = (n) => n.toLocaleString("en");

function cellText(column, row) {
  const value = column.values[row];
  if (typeof value !== "number") return value ?? "";
  const text = column.decimals > 8 ? value.toExponential(2) : value.toFixed(column.decimals);
  return Number(text) === 0 ? text.replace("-", "") : text;
}

function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  const isFormula = /^(\s*[=+\-@]|[\t\r])/.test(value);
  return `"${isFormula ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

function saveFile(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

const fileName = (title) => title.toLowerCase().match(/[\p{L}\p{N}]+/gu)?.join("-") ?? "orbifield";

function addRow(section, tag, columns, textOf, long) {
  const line = section.appendChild(document.createElement("tr"));
  for (const column of columns) {
    const cell = line.appendChild(document.createElement(tag));
    cell.textContent = textOf(column);
    cell.dataset.name = column.name;
    cell.classList.toggle("number", "decimals" in column);
    cell.classList.toggle("long", cell.textContent.length > long);
  }
  return line;
}

function setUpTable(box) {
  const columns = data[box.dataset.index];
  const find = (selector) => box.querySelector(selector);
  const order = columns[0]?.values.map((_, row) => row) ?? [];
  const notes = columns.find((column) => column.name === "note");
  const search = makeSearch(columns);
  // A few rows more than a page holds are not worth a second page.
  const pageRows = order.length <= 1.5 * box.dataset.rows ? order.length : Number(box.dataset.rows);
  let shown = order;
  let start = 0;

  function draw() {
    find("tbody").replaceChildren();
    for (const row of shown.slice(start, start + pageRows)) {
      const line = addRow(find("tbody"), "td", columns, (column) => cellText(column, row), 36);
      line.classList.toggle("noted", Boolean(notes?.values[row]));
    }
    const end = Math.min(start + pageRows, shown.length);
    find(".pager span").textContent = end
      ? `${commas(start + 1)} to ${commas(end)} of ${commas(shown.length)}`
      : "No rows";
    find(".back").disabled = start === 0;
    find(".next").disabled = end === shown.length;
    const isCut = find(".scroll").scrollWidth > find(".scroll").clientWidth;
    if (PHONE.matches && isCut && columns.length <= MOST_STACKED) box.classList.add("stacked");
  }

  function filter() {
    shown = search(find("input").value, order);
    start = 0;
    draw();
  }

  function sort(column, header) {
    const sign = header.ariaSort === "ascending" ? -1 : 1;
    const size = column.bySize ? Math.abs : Number;
    const compare = "decimals" in column ? (a, b) => size(a) - size(b) : collator.compare;
    for (const other of box.querySelectorAll("th")) other.ariaSort = null;
    header.ariaSort = sign > 0 ? "ascending" : "descending";
    order.sort((i, j) => {
      const [a, b] = [column.values[i], column.values[j]];
      return isBlank(a) || isBlank(b) ? isBlank(a) - isBlank(b) : sign * compare(a, b);
    });
    filter();
  }

  for (const column of columns) {
    const header = find("thead tr").appendChild(document.createElement("th"));
    header.classList.toggle("number", "decimals" in column);
    header.appendChild(document.createElement("button")).textContent = column.name;
    if (column.bySize) header.ariaSort = "descending";
    header.onclick = () => sort(column, header);
  }
  const turnPage = (step) => () => {
    start += step;
    draw();
  };
  find(".back").onclick = turnPage(-pageRows);
  find(".next").onclick = turnPage(pageRows);
  find("input").oninput = filter;
  find("input").hidden = order.length <= 5;
  find(".pager").hidden = order.length > 0 && order.length <= pageRows;
  find(".save").onclick = () => {
    const rows = shown.map((row) => columns.map((column) => column.values[row]));
    const lines = [columns.map((column) => column.name), ...rows].map((row) => row.map(csvCell));
    // The byte-order mark tells a spreadsheet that this is UTF-8.
    saveFile(`${fileName(find("h3").textContent)}.csv`, "text/csv", `\ufeff${lines.join("\n")}\n`);
  };
  addEventListener("beforeprint", () => {
    const rows = shown.slice(0, MOST_PRINTED_ROWS);
    const remark = document.createElement("p");
    if (shown.length < order.length) {
      remark.append(`${commas(shown.length)} of ${commas(order.length)} rows match “${find("input").value}”. `);
    }
    if (rows.length < shown.length) {
      remark.append(`Only the first ${commas(rows.length)} of ${commas(shown.length)} rows are printed. Save CSV gives all.`);
    }
    const tables = printedTables(columns, rows);
    for (const table of tables) {
      [...table.tBodies[0].rows].forEach((line, k) => line.classList.toggle("noted", Boolean(notes?.values[rows[k]])));
    }
    find(".printed").replaceChildren(...(remark.textContent ? [remark] : []), ...tables);
  });
  addEventListener("afterprint", () => find(".printed").replaceChildren());
  let width = innerWidth;
  addEventListener("resize", () => {
    if (width === innerWidth) return; // a phone's address bar changes the height as it scrolls
    width = innerWidth;
    box.classList.remove("stacked");
    draw();
  });
  draw();
}

document.querySelectorAll(".table").forEach(setUpTable);

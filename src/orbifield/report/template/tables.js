// Tables: sorted, filtered and shown a page at a time. Text only ever enters as textContent.
const collator = new Intl.Collator("en", { numeric: true });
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

function setUpTable(box) {
  const columns = data[box.dataset.index];
  const find = (selector) => box.querySelector(selector);
  const order = columns[0]?.values.map((_, row) => row) ?? [];
  const notes = columns.find((column) => column.name === "note");
  const texts = columns.filter((column) => !("decimals" in column));
  // A few rows more than a page holds are not worth a second page.
  const pageRows = order.length <= 1.5 * box.dataset.rows ? order.length : Number(box.dataset.rows);
  let shown = order;
  let start = 0;

  function draw() {
    find("tbody").replaceChildren();
    for (const row of shown.slice(start, start + pageRows)) {
      const line = find("tbody").insertRow();
      line.classList.toggle("noted", Boolean(notes?.values[row]));
      for (const column of columns) {
        const cell = line.insertCell();
        cell.textContent = cellText(column, row);
        cell.classList.toggle("number", "decimals" in column);
        cell.classList.toggle("long", cell.textContent.length > 36);
      }
    }
    const end = Math.min(start + pageRows, shown.length);
    find(".pager span").textContent = end
      ? `${commas(start + 1)} to ${commas(end)} of ${commas(shown.length)}`
      : "No rows";
    find(".back").disabled = start === 0;
    find(".next").disabled = end === shown.length;
  }

  function filter() {
    const wanted = find("input").value.trim().toLowerCase();
    const matches = (row) => texts.some(({ values }) => values[row].toLowerCase().includes(wanted));
    shown = wanted ? order.filter(matches) : order;
    start = 0;
    draw();
  }

  function sort(column, header) {
    const sign = header.ariaSort === "ascending" ? -1 : 1;
    const compare = "decimals" in column ? (a, b) => a - b : collator.compare;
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
    header.onclick = () => sort(column, header);
  }
  const turnPage = (step) => () => {
    start += step;
    draw();
  };
  find(".back").onclick = turnPage(-pageRows);
  find(".next").onclick = turnPage(pageRows);
  find("input").oninput = filter;
  find("input").hidden = order.length <= pageRows;
  find(".pager").hidden = order.length > 0 && order.length <= pageRows;
  find(".save").onclick = () => {
    const rows = shown.map((row) => columns.map((column) => column.values[row]));
    const lines = [columns.map((column) => column.name), ...rows].map((row) => row.map(csvCell));
    // The byte-order mark tells a spreadsheet that this is UTF-8.
    saveFile(`${fileName(find("h3").textContent)}.csv`, "text/csv", `\ufeff${lines.join("\n")}\n`);
  };
  draw();
}

document.querySelectorAll(".table").forEach(setUpTable);

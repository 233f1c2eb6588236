// The filter of a table. A row stays if each word of the query is in one of its cells.
const escaped = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
const isOfSites = (column) => /^(for )?site$/.test(column.name);

// "Fe1–Fe3" holds Fe2.
const spelledOut = (text) =>
  text.replace(/\b([^\d\s,]*)(\d{1,6})–\1(\d{1,6})\b/g, (_, stem, first, last) =>
    Array.from({ length: last - first + 1 }, (_, k) => stem + (Number(first) + k)).join(" "));

function makeSearch(columns) {
  let cells;
  const textsOf = (column) => column.values.map((value) => {
    const text = String(value ?? "");
    return isOfSites(column) || column.name === "CIF label" ? spelledOut(text) : text;
  });

  const isNumeric = (column) => "decimals" in column;
  const sites = columns.filter(isOfSites);
  const texts = columns.filter((column) => !isNumeric(column));
  const numbers = columns.filter(isNumeric);
  const inText = (pattern, among) => (row) => among.some((column) => pattern.test(cells.get(column)[row]));
  const either = (...tests) => (row) => tests.some((test) => test(row));

  // A number is found by its first digits, as shown or as saved. Without a sign, it has either.
  const inNumbers = (start, ending) => {
    const pattern = new RegExp(`^${start[0] === "-" ? "" : "-?"}${escaped(start)}${ending}`);
    const inSaved = inText(pattern, numbers);
    return (row) => inSaved(row) || numbers.some((column) => pattern.test(cellText(column, row)));
  };

  // The ways to read a word, as tests of a row. The first that finds rows counts.
  function readings(word) {
    const [, isSite, digits] = word.match(/^(site\s+)?(\d+)$/i) ?? [];
    if (digits) {
      const whole = new RegExp(`(?<![\\p{L}\\d.])${digits}(?![\\p{L}\\d.])`, "u");
      if (isSite) return [inText(whole, sites.length ? sites : texts)];
      return [
        either(inText(whole, texts), inNumbers(digits, sites.length ? "$" : "(?!\\d)")),
        inNumbers(digits, "\\."),
        inText(new RegExp(digits), sites.length ? [] : texts),
      ];
    }
    if (/^[-−]?\d*\.?\d*$/.test(word) && /\d/.test(word)) {
      const number = word.replace("−", "-").replace(/^(-?)\./, (_, sign) => `${sign}0.`);
      const ending = number.includes(".") ? "" : "(?!\\d)";
      return [either(inNumbers(number, ending), inText(new RegExp(escaped(word)), texts))];
    }
    if (/^[a-z]{1,2}$/i.test(word)) {
      // An element, so that Si is not in "sites", nor S in "SiO2"; or else a word, such as FM.
      const symbol = word[0].toUpperCase() + word.slice(1);
      const names = texts.filter((column) => /formula|element/.test(column.name) || isOfSites(column));
      return [
        inText(new RegExp(`${symbol}(?![a-z])`), names),
        inText(new RegExp(`(?<!\\p{L})${word}(?!\\p{L})`, "iu"), texts),
        inText(new RegExp(`${symbol}(?![a-z])`), texts),
      ];
    }
    // Fe1 is not Fe14, if some row has Fe1.
    const endings = /\d$/.test(word) ? ["(?!\\d)", ""] : [""];
    const start = /^\d/.test(word) ? "(?<!\\d)" : ""; // nor is 6k 16k
    return endings.map((ending) => inText(new RegExp(start + escaped(word) + ending, "i"), texts));
  }

  return (query, rows) => {
    const words = query.match(/site\s+\d+(?!\S)|\S+/gi) ?? [];
    if (words.length) cells ??= new Map(columns.map((column) => [column, textsOf(column)]));
    const found = words.map((word) =>
      new Set(readings(word).map((test) => rows.filter(test)).find((own) => own.length)));
    return rows.filter((row) => found.every((own) => own.has(row)));
  };
}

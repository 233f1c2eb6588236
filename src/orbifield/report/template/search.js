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

  // The ways to read a word: a pattern, and the columns to look in. The first that finds rows counts.
  function readings(word) {
    const sites = columns.filter(isOfSites);
    const texts = columns.filter((column) => !("decimals" in column) && !isOfSites(column));
    if (/^\d+$/.test(word)) {
      const whole = new RegExp(`(?<![\\p{L}\\d.])${word}(?![\\p{L}\\d.])`, "u");
      return [[whole, sites], [whole, texts], [new RegExp(word), sites.length ? [] : texts]];
    }
    if (/^[a-z]{1,2}$/i.test(word)) {
      // An element, so that Si is not in "sites", nor S in "SiO2"; or else a word, such as FM.
      const symbol = word[0].toUpperCase() + word.slice(1);
      const names = texts.filter((column) => /formula|element/.test(column.name));
      return [
        [new RegExp(`${symbol}(?![a-z])`), names],
        [new RegExp(`(?<!\\p{L})${word}(?!\\p{L})`, "iu"), texts],
        [new RegExp(`${symbol}(?![a-z])`), texts],
      ];
    }
    // Fe1 is not Fe14, if some row has Fe1.
    const endings = /\d$/.test(word) ? ["(?!\\d)", ""] : [""];
    return endings.map((ending) => [new RegExp(escaped(word) + ending, "i"), texts]);
  }

  return (query, rows) => {
    const words = query.replace(/\bsite\s+(?=\d)/gi, "").match(/\S+/g) ?? [];
    if (words.length) cells ??= new Map(columns.map((column) => [column, textsOf(column)]));
    const matching = ([pattern, among]) =>
      rows.filter((row) => among.some((column) => pattern.test(cells.get(column)[row])));
    const found = words.map((word) => new Set(readings(word).map(matching).find((own) => own.length)));
    return rows.filter((row) => found.every((own) => own.has(row)));
  };
}

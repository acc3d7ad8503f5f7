// The table of all pairs. Rows stay in columns of plain values, and only one page is ever in the document.
(async () => {
  const PAGE = 50, INFINITE = 1e15;
  const byId = (id) => document.getElementById(id);

  const text = atob(byId("packed").textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const { total, columns } = await new Response(unpacked).json();

  const all = columns[0].values.map((_, row) => row);
  const labels = columns.filter((column) => !column.digits);
  let shown = all, start = 0, searchable = null;

  function format({ values, digits }, row) {
    const value = values[row];
    if (value === null) return "";
    if (!digits) return value;
    return Math.abs(value) === INFINITE ? (value < 0 ? "-inf" : "inf") : (value / 10 ** digits).toFixed(digits);
  }

  function draw() {
    const body = byId("rows").tBodies[0];
    body.replaceChildren();
    for (const row of shown.slice(start, start + PAGE)) {
      const line = body.insertRow();
      for (const column of columns) {
        Object.assign(line.insertCell(), { textContent: format(column, row), className: column.digits ? "n" : "" });
      }
    }
    const stop = Math.min(start + PAGE, shown.length);
    const cut = all.length < total ? ` (the page holds the worst ${all.length} of ${total} rows)` : "";
    byId("count").textContent = `${Math.min(start + 1, stop)} to ${stop} of ${shown.length}${cut}`;
    byId("previous").disabled = start === 0;
    byId("next").disabled = stop === shown.length;
  }

  function filter() {
    const words = byId("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
    if (words.length && !searchable) {
      const word = ({ title, values }, row) => (title === "Scale" ? "x" : "") + (values[row] ?? "");
      searchable = columns[0].values.map((_, row) => labels.map((one) => word(one, row)).join(" ").toLowerCase());
    }
    shown = all.filter((row) => words.every((word) => searchable[row].includes(word)));
    start = 0;
    draw();
  }

  for (const { title, values, digits } of columns) {
    const heading = byId("rows").tHead.rows[0].appendChild(document.createElement("th"));
    heading.className = digits ? "n" : "";
    const button = heading.appendChild(document.createElement("button"));
    button.textContent = title;
    button.onclick = () => {
      const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      all.sort((a, b) => {
        const x = values[a], y = values[b];
        return x === y ? 0 : x === null ? 1 : y === null ? -1 : x < y ? -sign : sign;
      });
      filter();
    };
  }
  byId("filter").oninput = filter;
  byId("previous").onclick = () => { start -= PAGE; draw(); };
  byId("next").onclick = () => { start += PAGE; draw(); };
  draw();
})();

"use strict";

function makeSortable(table) {
  const headings = [...table.tHead.rows[0].cells];
  const names = new Intl.Collator(undefined, { numeric: true });
  headings.forEach((heading, column) => {
    heading.querySelector("button").addEventListener("click", () => {
      const rows = [...table.tBodies[0].rows];
      const isNumber = "number" in rows[0].cells[column].dataset;
      const before = heading.getAttribute("aria-sort");
      const rises = before ? before === "descending" : !isNumber;
      const sign = rises ? 1 : -1;
      const order = (a, b) => {
        if (!isNumber) return sign * names.compare(a.textContent, b.textContent);
        const [x, y] = [a.dataset.number, b.dataset.number];
        return x === "" || y === "" ? (x === "") - (y === "") : sign * (x - y); // unknown is last
      };
      rows.sort((a, b) => order(a.cells[column], b.cells[column]));
      table.tBodies[0].append(...rows);
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", rises ? "ascending" : "descending");
    });
  });
}

function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

// Every figure was worked out when the page was written. This only chooses which to show.
function connectSlider(panel) {
  const find = (selector) => panel.querySelector(selector);
  const { windows, points } = JSON.parse(find("#sweep").textContent);
  const slider = find("#window");
  const bars = panel.querySelectorAll("#costs i");

  function show() {
    const ttl = Number(find("[name=ttl]:checked").value);
    const pointAt = (stop) => points[(stop * points.length) / windows.length + ttl];
    const chosen = slider.valueAsNumber;
    const point = pointAt(chosen);
    slider.setAttribute("aria-valuetext", windows[chosen]);
    find("#window-name").textContent = windows[chosen];
    find("#verdict").textContent = point.verdict;
    find("#flags").textContent = point.flags;
    find("#same-as").hidden = !point.flags;
    find("#paste").replaceChildren(
      ...point.paste.flatMap(({ title, text }) => [element("p", title), element("pre", text)]),
    );
    panel.querySelectorAll(".figure").forEach((cell, i) => (cell.textContent = point.figures[i]));
    bars.forEach((bar, stop) => {
      bar.style.height = `${100 * pointAt(stop).share}%`;
      bar.classList.toggle("chosen", stop === chosen);
      bar.classList.toggle("cut-short", !pointAt(stop).is_comparable);
    });
  }

  bars.forEach((bar, stop) => {
    bar.parentElement.addEventListener("click", () => {
      slider.value = stop;
      show();
    });
  });
  panel.style.setProperty("--stops", windows.length);
  panel.addEventListener("input", show);
  show();
  panel.hidden = false;
}

document.querySelectorAll("table.sortable").forEach(makeSortable);
document.querySelectorAll("#what-if").forEach(connectSlider);

"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const one = (selector, within = document) => within.querySelector(selector);

function setUpTheme(button) {
  button.hidden = false;
  button.addEventListener("click", () => {
    const style = document.documentElement.style;
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    style.colorScheme = (style.colorScheme || system) === "dark" ? "light" : "dark";
  });
}

function setUpFilters(form) {
  // A line is found by its own text and by that of its cause or commit.
  const groups = all("[data-group]").map((element) => {
    const shared = all(":scope > :not([data-label])", element).map((part) => part.textContent);
    const lines = all("[data-label]", element).map((line) => ({
      line,
      downstream: line.closest("[data-downstream]")?.dataset.downstream,
      text: [...shared, line.textContent, line.dataset.words].join(" ").toLowerCase(),
    }));
    return { element, lines };
  });

  function filter() {
    const off = all("[type=checkbox]:not(:checked)", form).map((box) => box.value);
    const terms = one("[type=search]", form).value.toLowerCase().split(/\s+/);
    const chosen = one("select", form)?.value;
    for (const { element, lines } of groups) {
      for (const { line, downstream, text } of lines) {
        line.hidden =
          off.includes(line.dataset.label) ||
          Boolean(chosen && downstream && downstream !== chosen) ||
          !terms.every((term) => text.includes(term));
      }
      element.hidden = lines.every(({ line }) => line.hidden);
    }
    for (const section of all("section[data-downstream]")) {
      section.hidden = Boolean(chosen) && section.dataset.downstream !== chosen;
    }
    const commits = one("#commits");
    if (commits) commits.hidden = all("[data-group]", commits).every((item) => item.hidden);
    one("#nothing").hidden = groups.some(({ element }) => !element.hidden);
  }

  form.hidden = false;
  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  // A link to a commit must lead somewhere, even if a filter hides it.
  document.addEventListener("click", ({ target }) => {
    const link = target.closest("a[href^='#']");
    if (link && document.getElementById(link.hash.slice(1))?.hidden) {
      form.reset();
      filter();
    }
  });
  filter();
}

function setUpChart(chart) {
  const points = JSON.parse(one("#points").textContent);
  const cursor = one("#cursor");
  chart.addEventListener("pointerleave", () => (cursor.hidden = true));
  chart.addEventListener("pointermove", ({ clientX, target }) => {
    if (!points.length) return;
    const box = chart.getBoundingClientRect();
    // A mark is wider than its commit in a long history, so the pointer snaps to it.
    const share = target.matches("a")
      ? parseFloat(target.style.left) / 100
      : (clientX - box.left) / box.width;
    const index = Math.max(0, Math.min(points.length - 1, Math.floor(share * points.length)));
    const [commit, open] = points[index];
    const at = (100 * (index + 0.5)) / points.length;
    one("b", cursor).textContent = `${open} open break${open === 1 ? "" : "s"}`;
    one("span", cursor).textContent = commit;
    one("p", cursor).style.translate = `-${at}%`;
    cursor.style.left = `${at}%`;
    cursor.hidden = false;
  });
}

setUpTheme(one("#theme"));
if (one("#filters")) setUpFilters(one("#filters"));
if (one("#chart")) setUpChart(one("#chart"));

const GRID_BOXES = 1000;
const LIST_ROWS = 100;
const SCORED = ["submitted", "invalid_submission", "refused", "context_full"];

const words = (name) => name.replaceAll("_", " ");
const fixed = (value, decimals) =>
  value === null ? "–" : Math.abs(value) < 1e5 ? value.toFixed(decimals) : value.toExponential(1);
const option = (value, label) => html("option", { value }, label);
const collator = new Intl.Collator("en", { numeric: true });

// Missing values come last in either direction.
function compare(a, b, descending) {
  if (a === null || b === null) return (a === null) - (b === null);
  return (typeof a === "number" ? a - b : collator.compare(a, b)) * (descending ? -1 : 1);
}

// Calls sort(column, descending) when a header is clicked.
function sortOnClick(headers, sort) {
  headers.forEach((header, column) =>
    header.addEventListener("click", () => {
      const reversed = { ascending: "descending", descending: "ascending" }[header.getAttribute("aria-sort")];
      const direction = reversed ?? header.dataset.first ?? "ascending";
      headers.forEach((other) => other.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", direction);
      sort(column, direction === "descending");
    }),
  );
}

function sortLeaderboard(table) {
  const body = table.tBodies[0];
  sortOnClick([...table.tHead.rows[0].cells], (column, descending) => {
    const value = ({ cells }) => {
      const text = cells[column].dataset.value;
      return text === "" ? null : cells[column].scope === "row" ? text : Number(text);
    };
    body.append(...[...body.rows].sort((a, b) => compare(value(a), value(b), descending)));
  });
}

function pairCell(pair, sign, metric) {
  if (!pair) return html("td", { class: "muted" }, "–");
  const [, , tasks, mean, low, high, p, significant] = pair;
  const ends = sign > 0 ? [low, high] : [high, low].map((end) => (end === null ? null : -end));
  const gap = sign * mean;
  const verdict = !significant ? "" : gap > 0 === metric.higher ? "better" : "worse";
  return html(
    "td",
    { class: verdict, title: `${tasks} common tasks` },
    `${{ better: "▲ ", worse: "▼ ", "": "" }[verdict]}${gap > 0 ? "+" : ""}${fixed(gap, 3)}`,
    html("small", {}, `${fixed(ends[0], 3)} to ${fixed(ends[1], 3)}`),
    html("small", {}, p < 0.001 ? "p < 0.001" : `p = ${p.toFixed(3)}`),
  );
}

// The paired comparisons, the grid and the list of one benchmark.
class Explorer {
  constructor(root, data) {
    root.append(document.getElementById("explorer").content.cloneNode(true));
    Object.assign(this, { root, data, order: null });
    const columns = data.episodes;
    this.episodes = columns.agent.map((agent, index) => ({
      index,
      agent: data.agents[agent],
      task: data.tasks[columns.task[index]],
      repeat: columns.repeat[index],
      status: data.statuses[columns.status[index]],
      reason: data.reasons[columns.reason[index]],
      page: columns.page[index],
    }));
    const counted = (status) => `${words(status)} (${this.episodes.filter((e) => e.status === status).length})`;
    this.find("[name=outcome]").append(option("", "any"), ...data.statuses.map((s) => option(s, counted(s))));
    this.find("[name=agent]").append(option("", "any"), ...data.agents.map((agent) => option(agent, agent)));
    for (const select of root.querySelectorAll("[name=metric]")) {
      select.append(...data.metrics.map((metric, index) => option(index, metric.label)));
    }
    this.find(".paired").hidden = data.agents.length < 2;
    root.addEventListener("input", ({ target }) => choose(target.name, target.value));
    this.startList();
  }

  find(selector) {
    return this.root.querySelector(selector);
  }

  show(choices) {
    for (const control of this.root.querySelectorAll("select, input")) {
      const chosen = choices.get(control.name) ?? "";
      if (control.value !== chosen) control.value = chosen;
      if (control.selectedIndex < 0) control.selectedIndex = 0;
    }
    const [outcome, agent, task, metric] = ["outcome", "agent", "task", "metric"].map(
      (name) => this.find(`[name=${name}]`).value,
    );
    this.metric = this.data.metrics[metric];
    this.chosen = this.episodes.filter(
      (episode) =>
        (!outcome || episode.status === outcome) &&
        (!agent || episode.agent === agent) &&
        episode.task.toLowerCase().includes(task.trim().toLowerCase()),
    );
    this.find(".count").textContent = `${this.chosen.length} of ${this.episodes.length} episodes`;
    this.drawPairs();
    this.drawGrid(agent ? [agent] : this.data.agents);
    this.drawList();
  }

  drawPairs() {
    const { agents } = this.data;
    const pairs = new Map(this.metric.pairs.map((pair) => [`${pair[0]} ${pair[1]}`, pair]));
    const cell = (row, column) => {
      if (row === column) return html("td");
      const pair = pairs.get(`${row} ${column}`);
      return pairCell(pair ?? pairs.get(`${column} ${row}`), pair ? 1 : -1, this.metric);
    };
    const line = (agent, row) =>
      html("tr", {}, html("th", { scope: "row" }, agent), agents.map((_, column) => cell(row, column)));
    this.find(".matrix").replaceChildren(this.head("", agents), html("tbody", {}, agents.map(line)));
  }

  head(corner, agents) {
    return html("thead", {}, html("tr", {}, [corner, ...agents].map((name) => html("th", {}, name))));
  }

  drawGrid(agents) {
    const byTask = new Map();
    for (const episode of this.chosen) {
      if (!byTask.has(episode.task)) byTask.set(episode.task, []);
      byTask.get(episode.task).push(episode);
    }
    const line = ([task, episodes]) => {
      const cells = new Map(agents.map((agent) => [agent, html("td")]));
      episodes.sort((a, b) => a.repeat - b.repeat).forEach((e) => cells.get(e.agent).append(this.box(e)));
      return html("tr", {}, html("th", { scope: "row" }, task), [...cells.values()]);
    };
    const body = html("tbody");
    this.find(".grid").replaceChildren(this.head("Task", agents), body);
    const step = Math.ceil((GRID_BOXES * byTask.size) / Math.max(1, this.chosen.length));
    this.fillInSteps(body, [...byTask], line, step, "tasks");
  }

  box(episode) {
    const value = this.metric.values[episode.index];
    const [low, high] = this.metric.scale;
    const share = Math.min(1, Math.max(0, (value - low) / (high - low)));
    const shade = value === null ? "" : `shade${Math.round(5 * (this.metric.higher ? share : 1 - share))}`;
    const scored = SCORED.includes(episode.status);
    const mark = episode.status === "submitted" ? "" : "!";
    const title = [`${episode.agent}, repeat ${episode.repeat}`, words(episode.status), episode.reason].join("\n");
    const attributes = { class: `box ${shade} ${episode.status}`, title: title.trim(), href: this.link(episode) };
    return html("a", attributes, scored ? mark + fixed(value, 2) : "×");
  }

  link({ page }) {
    return page ? `episodes/${page.slice(0, 2)}/${page}.html` : null;
  }

  startList() {
    const { experiments, cost } = this.data.episodes;
    const columns = {
      Task: (e) => e.task,
      Agent: (e) => e.agent,
      Repeat: (e) => e.repeat,
      Score: (e) => this.metric.values[e.index],
      "Budget spent": (e) => experiments[e.index],
      "Cost, USD": (e) => cost[e.index],
      Outcome: (e) => e.status,
    };
    const headers = Object.keys(columns).map((name, column) =>
      html("th", { class: column > 1 && column < 6 ? "number" : null }, html("button", {}, name)),
    );
    this.find(".list").append(html("thead", {}, html("tr", {}, headers)), html("tbody"));
    sortOnClick(headers, (column, descending) => {
      const value = Object.values(columns)[column];
      this.order = (a, b) => compare(value(a), value(b), descending);
      this.drawList();
    });
  }

  drawList() {
    const { experiments, cost } = this.data.episodes;
    const number = (value, decimals) => html("td", { class: "number" }, fixed(value, decimals));
    const line = (e) =>
      html(
        "tr",
        {},
        html("td", {}, html("a", { href: this.link(e) }, e.task)),
        html("td", {}, e.agent),
        [number(e.repeat, 0), number(this.metric.values[e.index], 4)],
        [number(experiments[e.index], 0), number(cost[e.index], 4)],
        html("td", {}, html("span", { class: `status ${e.status}` }, words(e.status)), " ", html("small", {}, e.reason)),
      );
    const body = this.find(".list tbody");
    body.replaceChildren();
    this.fillInSteps(body, this.order ? [...this.chosen].sort(this.order) : this.chosen, line, LIST_ROWS, "episodes");
  }

  // A large run would stall the browser if all its rows were drawn at once.
  fillInSteps(body, items, line, step, noun) {
    const button = this.find(`[name=more-${noun}]`);
    button.onclick = () => {
      body.append(...items.slice(body.rows.length, body.rows.length + step).map(line));
      button.hidden = body.rows.length >= items.length;
      button.textContent = `Show more (${items.length - body.rows.length} ${noun} left)`;
    };
    button.onclick();
  }
}

// The choices live in the address, so that the back button and a bookmark restore them.
const choices = () => new URLSearchParams(location.hash.slice(1));
const explorers = [];

function choose(name, value) {
  const chosen = choices();
  chosen.set(name, value);
  history.replaceState(null, "", `#${chosen}`);
  showBenchmark();
}

function showBenchmark() {
  const shown = Math.max(0, DATA.findIndex(({ name }) => name === choices().get("benchmark")));
  document.querySelectorAll("nav a").forEach((link, index) => link.classList.toggle("current", index === shown));
  document.querySelectorAll(".benchmark").forEach((section, index) => {
    section.hidden = index !== shown;
    if (section.hidden) return;
    explorers[index] ??= new Explorer(section.querySelector(".explorer"), DATA[index]);
    explorers[index].show(choices());
  });
}

document.querySelectorAll(".leaderboard").forEach(sortLeaderboard);
addEventListener("hashchange", showBenchmark);
showBenchmark();

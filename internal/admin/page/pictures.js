import { html, svg } from "./dom.js";

const slots = 16384;

// runs joins the neighbouring arcs that have the same owner at one rank.
function runs(arcs, rank) {
  const found = [];
  let at = 0;
  for (const arc of arcs) {
    if (found.at(-1)?.owner !== arc.owners[rank]) found.push({ owner: arc.owners[rank], from: at, length: 0 });
    found.at(-1).length += arc.slots;
    at += arc.slots;
  }
  return found;
}

// ringPicture draws one data centre. colourOf gives the class of a node.
export function ringPicture(copies, arcs, colourOf) {
  const ranks = arcs[0].owners.length;
  const band = 45 / Math.max(ranks, 2);
  const bands = svg("g", { transform: "rotate(-90)" });
  for (let rank = 0; rank < ranks; rank++) {
    for (const run of runs(arcs, rank)) {
      bands.append(svg("circle", {
        class: colourOf(run.owner), r: 100 - band * (rank + 0.5), "stroke-width": band * 0.88, pathLength: slots,
        "stroke-dasharray": `${run.length} ${slots}`, "stroke-dashoffset": -run.from,
      }, svg("title", {}, run.owner)));
    }
  }
  const picture = svg("svg", { viewBox: "-100 -100 200 200", role: "img", "aria-label": `The ring of ${copies.dc}` }, bands,
    svg("text", { class: copies.live < copies.wanted ? "big bad" : "big", y: 2 }, `${copies.live} of ${copies.wanted}`),
    svg("text", { class: "quiet", y: 20 }, "copies live"));
  return html("figure", "", picture, html("figcaption", "", copies.dc));
}

// chart draws lines, each {name, colour, field}, over the samples' last five minutes or fewer.
// A line with gaps set is broken where its value is zero.
export function chart(samples, lines, format) {
  if (samples.length < 2) return [html("p", "quiet", "No samples yet.")];
  const [width, height] = [300, 70];
  const [start, end] = [samples[0], samples.at(-1)].map((s) => Date.parse(s.time));
  const peak = Math.max(...lines.flatMap((line) => samples.map((s) => s[line.field])));
  const point = (s, line) =>
    `${(width * (Date.parse(s.time) - start) / (end - start || 1)).toFixed(1)},${(height * (1 - s[line.field] / (peak || 1))).toFixed(1)}`;
  const missing = (s, line) => !s || (line.gaps && !s[line.field]);
  const path = (line) =>
    samples.map((s, i) => (missing(s, line) ? "" : missing(samples[i - 1], line) ? `M${point(s, line)}h0` : `L${point(s, line)}`)).join("");
  const latest = (line) => (missing(samples.at(-1), line) ? "–" : format(samples.at(-1)[line.field]));
  return [
    html("p", "legend", ...lines.map((line) => html("span", "", html("i", line.colour), html("b", "", latest(line)), line.name))),
    svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", "aria-hidden": true },
      ...lines.map((line) => svg("path", { class: line.colour, d: path(line) }))),
    html("p", "axis quiet", html("span", "", `last ${Math.round((end - start) / 1000)} s`), html("span", "", `peak ${format(peak)}`)),
  ];
}

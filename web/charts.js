// Draws every <figure data-chart>, which holds a Chart of report/document.hpp as JSON.
'use strict';

const SHAPES = {tpu: 'circle', gpu: 'rectRot'};
const DASHES = [[], [7, 4], [2, 3], [11, 3, 2, 3], [4, 7]];

function palette(name, index) {
  const colours = themed(name).split(/\s+/);
  return colours[index % colours.length];
}

const groupColour = (group) => (group ? themed(group) : palette('others', 0));
const groupShape = (group) => SHAPES[group] ?? 'rect';

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function mark(colour, shape = 'rect', hollow = false) {
  const made = element('i', {className: `mark ${shape} ${hollow ? 'hollow' : ''}`});
  Object.assign(made.style, {color: colour, background: hollow ? 'none' : colour});
  return made;
}

function stroke(colour, dash) {
  const made = element('template');
  made.innerHTML = `<svg width="24" height="4"><path d="M0 2h24" stroke="${colour}" stroke-width="2"
    stroke-dasharray="${dash.join(' ')}"/></svg>`;
  return made.content;
}

const key = (...parts) => element('span', {}, ...parts);

function scatter(spec, datasets) {
  const points = spec.series.flatMap((series) => series.points);
  const leads = datasets.map((dataset) => dataset.lead).filter(Boolean);
  const values = (axis) => [...points.map((point) => point[axis]), ...leads.flatMap((lead) => lead[`${axis}Range`] ?? [])];
  const line = (value, range, label) => `${label}: ${showNumber(value, label)}` +
    (range ? ` (${range.map((end) => showNumber(end, label)).join(' to ')})` : '');
  return {
    type: 'scatter',
    data: {datasets},
    plugins: [rangeMarks, captionMarks],
    options: {
      layout: {padding: {top: 16, right: 12}},
      interaction: {mode: 'nearest', intersect: false},
      scales: {x: numberScale(spec.xLabel, spec.logX, values('x')), y: numberScale(spec.yLabel, spec.logY, values('y'))},
      plugins: {tooltip: {displayColors: false, callbacks: {
        title: ([{dataset, raw}]) => [...new Set([dataset.label, raw.label])].filter(Boolean).join(': '),
        label: ({raw}) => [line(raw.y, raw.yRange, spec.yLabel), line(raw.x, raw.xRange, spec.xLabel)],
      }}},
    },
  };
}

// A few dear chips, or counts far from any plan, would squeeze the contenders together. The first
// series and the cheapest of each kind always stay.
function contenders(series) {
  const cost = (one) => one.points[0].y, ranked = [...series].sort((a, b) => cost(a) - cost(b));
  const leadsItsKind = (one) => ranked.find((other) => other.group === one.group) === one;
  const isCheap = (one) => ranked.indexOf(one) < 8 || cost(one) < 2.5 * cost(ranked[0]);
  const near = series.filter((one, i) => i === 0 || one.wins || leadsItsKind(one) || isCheap(one));
  const xs = near.map((one) => one.points[0].x), least = Math.min(...xs) / 2, most = Math.max(...xs) * 2;
  return near.map((one) => ({...one, points: one.points.filter(({x}) => x >= least && x <= most)}));
}

// A series is a chip or an option: its first point is its plan, and any others are alternatives.
function pointsChart(whole, figure) {
  const near = contenders(whole.series), showsAll = 'all' in figure.dataset;
  const spec = showsAll ? whole : {...whole, series: near};
  const datasets = spec.series.map(({name, group, wins, points: [first, ...others]}) => {
    const colour = groupColour(group), lead = {...first, caption: name};
    const data = [lead, ...others].sort((a, b) => a.x - b.x);
    const size = (wins ? 7 : 5) * (group === 'tpu' ? 1 : 1.3);
    return {
      label: name, data, lead, colour, wins, order: wins ? 0 : 1,
      showLine: others.length > 0, borderColor: faded(colour, 0.55), borderWidth: 1.25, borderDash: [3, 3],
      pointStyle: groupShape(group),
      pointRadius: data.map((point) => (point === lead ? size : 3)),
      pointHoverRadius: size + 2,
      pointBackgroundColor: data.map((point) => (point === lead ? colour : themed('card'))),
      pointBorderColor: data.map((point) => (point === lead ? themed('card') : colour)),
    };
  });
  const groups = [...new Set(spec.series.map((series) => series.group))].sort().reverse();
  const keys = groups.map((group) => key(mark(groupColour(group), groupShape(group)), group.toUpperCase() || 'Mixed or other'));
  if (datasets.some((dataset) => dataset.showLine)) {
    keys.push(key(mark(themed('muted'), 'circle', true), 'The same chip at another count'));
  }
  if (datasets.some(({lead}) => lead.xRange || lead.yRange)) keys.push(key('Whiskers are 80% ranges'));
  const pointsIn = (series) => series.flatMap((one) => one.points).length;
  const further = pointsIn(whole.series) - pointsIn(near);
  if (further > 0) {
    const onclick = () => {
      figure.toggleAttribute('data-all');
      drawCharts(figure.parentElement);
      figure.querySelector('button').focus();
    };
    keys.push(element('button', {className: 'link', onclick}, showsAll ? 'Show only the contenders' : `Show ${further} more, further out`));
  }
  const config = scatter(spec, datasets);
  Object.assign(config.options.scales.x, {offset: !spec.logX}).grid.display = false;
  return {config, keys};
}

function linesChart(spec) {
  const datasets = spec.series.map(({name, group, wins, points}, i) => {
    const before = spec.series.slice(0, i).filter((other) => other.group === group).length;
    const colour = group ? groupColour(group) : palette('others', before);
    return {
      label: name, data: points, showLine: true, pointRadius: 0, pointHoverRadius: 4, backgroundColor: colour,
      borderColor: faded(colour, before < DASHES.length ? 1 : 0.45),
      borderWidth: wins ? 3 : 1.75,
      borderDash: DASHES[before % DASHES.length],
    };
  });
  const keys = datasets.map((dataset) => key(stroke(dataset.borderColor, dataset.borderDash), dataset.label));
  return {config: scatter(spec, datasets), keys};
}

function rooflineChart(spec) {
  const [{points: [memory, ridge, arithmetic]}, ...phases] = spec.series;
  const slope = {...memory, x: Math.sqrt(memory.x * ridge.x), y: Math.sqrt(memory.y * ridge.y), caption: memory.label};
  const roof = {
    label: 'the limit', data: [memory, slope, ridge, {...arithmetic, caption: arithmetic.label}], captionPlaces: [2],
    showLine: true, borderColor: themed('muted'), borderWidth: 1.75, pointRadius: 0, order: 1,
  };
  const captioned = 6;
  const kernels = phases.map(({name, group, points}, i) => ({
    label: name, captionPlaces: [1, 4, 7, 3, 5],
    data: points.map((point, rank) => ({...point, caption: rank < captioned && point.label})),
    pointStyle: groupShape(group), pointRadius: group === 'gpu' ? 5.5 : 4.5, pointHoverRadius: 7, borderWidth: 1.75,
    borderColor: groupColour(group), backgroundColor: i === 0 ? groupColour(group) : themed('card'),
  }));
  const keys = kernels.map((phase, i) => key(mark(phase.borderColor, phase.pointStyle, i > 0), phase.label));
  keys.push(key('Under the slope a kernel waits for memory; under the flat, for arithmetic'));
  if (phases.some(({points}) => points.some(({x, y}) => y / x > 1.02 * ridge.y / ridge.x))) {
    keys.push(key('Above the slope, its operands are still on chip'));
  }
  return {config: scatter(spec, [roof, ...kernels]), keys};
}

// A table under the bars that names their parts serves as the key.
function barsChart(spec, figure) {
  const labels = [...new Set(spec.series.flatMap((series) => series.points.map((point) => point.label)))];
  const datasets = spec.series.map(({name, points}, i) => ({
    label: name, data: labels.map((label) => points.find((point) => point.label === label)?.y ?? 0),
    backgroundColor: name === 'free' ? themed('line') : palette('parts', i), maxBarThickness: 26, barPercentage: 0.9,
  }));
  const cells = [...figure.nextElementSibling?.querySelectorAll('td:first-child') ?? []];
  const keys = datasets.flatMap(({label, backgroundColor}) => {
    const cell = cells.find((one) => one.textContent === label);
    cell?.querySelector('.mark')?.remove();
    cell?.prepend(mark(backgroundColor));
    return cell || label === 'free' ? [] : key(mark(backgroundColor), label);
  });
  const single = labels.length === 1;
  const length = {...numberScale(spec.yLabel, false), stacked: true};
  if (single) length.max = datasets.reduce((sum, dataset) => sum + dataset.data[0], 0);
  const shortened = (bar) => {
    const most = Math.floor(figure.clientWidth / 20);
    return labels[bar].length > most ? `${labels[bar].slice(0, most - 1)}…` : labels[bar];
  };
  const config = {
    type: 'bar',
    data: {labels, datasets},
    plugins: single ? [] : [totalMarks(spec.yLabel)],
    options: {
      indexAxis: 'y',
      layout: {padding: {right: single ? 0 : 44}},
      scales: {
        x: {...length, display: !single || cells.length === 0},
        y: {stacked: true, display: labels[0] !== '', grid: {display: false, drawBorder: false},
            ticks: {autoSkip: false, color: themed('ink'), callback: shortened}},
      },
      plugins: {tooltip: {enabled: !single, callbacks: {label: ({dataset, raw}) => `${dataset.label}: ${showNumber(raw, spec.yLabel)}`}}},
    },
  };
  return {config, keys, height: config.options.scales.x.display ? 56 + labels.length * (labels.length > 8 ? 24 : 34) : 36};
}

function eraseCharts(root) {
  for (const canvas of root.querySelectorAll('figure[data-chart] canvas')) Chart.getChart(canvas)?.destroy();
}

function drawCharts(root) {
  const kinds = {points: pointsChart, lines: linesChart, roofline: rooflineChart, stacked_bars: barsChart};
  Object.assign(Chart.defaults, {animation: false, maintainAspectRatio: false, color: themed('muted')});
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  Chart.defaults.plugins.legend.display = false;
  eraseCharts(root);
  for (const figure of root.querySelectorAll('figure[data-chart]')) {
    const spec = JSON.parse(figure.dataset.chart);
    const {config, keys, height} = kinds[spec.kind](spec, figure);
    const canvas = element('canvas', {role: 'img', ariaLabel: `Chart: ${spec.title}`});
    const plot = element('div', {className: `plot ${spec.kind}`}, canvas);
    if (height) plot.style.height = `${height}px`;
    figure.replaceChildren(element('figcaption', {}, ...keys), plot);
    new Chart(canvas, config);
  }
}

// Paper is always light, and has nothing to unfold.
matchMedia('screen and (prefers-color-scheme: dark)').addEventListener('change', () => drawCharts(document));
addEventListener('beforeprint', () => document.querySelectorAll('details').forEach((one) => (one.open = true)));

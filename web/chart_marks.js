// What Chart.js does not draw by itself: ranges, names beside points, and readable scales.
'use strict';

const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const faded = (colour, opacity) => Chart.helpers.color(colour).alpha(opacity).rgbString();

function showNumber(value, axisLabel = '') {
  const dollars = /dollars/i.test(axisLabel);
  const cents = dollars && value >= 0.1 && value < 10 && !Number.isInteger(value);
  const digits = cents ? {minimumFractionDigits: 2, maximumFractionDigits: 2} : {maximumSignificantDigits: 3};
  const notation = Math.abs(value) >= 1e4 ? 'compact' : 'standard';
  return (dollars ? '$' : '') + value.toLocaleString('en-US', {notation, ...digits}).replace('K', 'k');
}

// The finest round values that leave room for their labels.
function logTicks({min, max}, most) {
  const ladders = [[1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8], [1, 1.5, 2, 3, 5, 7], [1, 2, 5], [1, 3], [1]];
  let ticks = [];
  for (const ladder of ladders) {
    ticks = [];
    for (let power = Math.floor(Math.log10(min)); power <= Math.log10(max); power++) {
      ticks.push(...ladder.map((step) => step * 10 ** power).filter((tick) => tick >= min && tick <= max));
    }
    if (ticks.length <= most) break;
  }
  return ticks.filter((_, i) => i % Math.ceil(ticks.length / most) === 0).map((value) => ({value}));
}

// A logarithmic scale over a narrow span would only be harder to read.
function numberScale(label, prefersLog, values = []) {
  const positive = values.filter((value) => value > 0);
  const least = Math.min(...positive), most = Math.max(...positive);
  const logarithmic = prefersLog && most / least > 3;
  const scale = {
    type: logarithmic ? 'logarithmic' : 'linear',
    title: {display: label !== '', text: logarithmic ? `${label}, log scale` : label},
    grid: {color: faded(themed('line'), 0.7), drawBorder: false, tickColor: 'transparent'},
    ticks: {callback: (value) => showNumber(value, label), maxRotation: 0, maxTicksLimit: 7},
  };
  if (!logarithmic) return {...scale, ...(prefersLog ? {suggestedMin: least / 1.02, suggestedMax: most * 1.02} : {beginAtZero: true})};
  const margin = Math.max(1.1, (most / least) ** 0.05);
  scale.ticks.autoSkip = false;
  scale.afterBuildTicks = (axis) => {
    const room = axis.isHorizontal() ? axis.chart.width / 85 : axis.chart.height / 42;
    axis.ticks = logTicks(axis, Math.max(4, room));
  };
  return {...scale, min: least / margin, max: most * margin};
}

// The 80% range of each series' first point. The others' are in their tooltips.
const rangeMarks = {
  id: 'ranges',
  beforeDatasetsDraw({ctx, data, scales}) {
    for (const {lead, colour, wins} of data.datasets) {
      if (!lead) continue;
      const x = scales.x.getPixelForValue(lead.x), y = scales.y.getPixelForValue(lead.y);
      ctx.save();
      ctx.strokeStyle = faded(colour, wins ? 0.9 : data.datasets.length > 6 ? 0.3 : 0.55);
      ctx.lineWidth = wins ? 2 : 1.25;
      ctx.beginPath();
      for (const end of (lead.xRange ?? []).map((value) => scales.x.getPixelForValue(value))) {
        ctx.moveTo(x, y), ctx.lineTo(end, y), ctx.moveTo(end, y - 3), ctx.lineTo(end, y + 3);
      }
      for (const end of (lead.yRange ?? []).map((value) => scales.y.getPixelForValue(value))) {
        ctx.moveTo(x, y), ctx.lineTo(x, end), ctx.moveTo(x - 3, end), ctx.lineTo(x + 3, end);
      }
      ctx.stroke();
      ctx.restore();
    }
  },
};

// Each point with a `caption` is named at the first free place around it, or not at all.
const captionMarks = {
  id: 'captions',
  afterDatasetsDraw(chart) {
    const {ctx, chartArea: area} = chart;
    const marks = chart.data.datasets.flatMap((dataset, i) =>
      chart.getDatasetMeta(i).data.map(({x, y}, j) => ({x, y, dataset, caption: dataset.data[j].caption})));
    const taken = marks.map(({x, y}) => ({x: x - 5, y: y - 5, width: 10, height: 10}));
    const overlap = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
    const distance = (box, {x, y}) =>
      Math.hypot(Math.max(box.x - x, 0, x - box.x - box.width), Math.max(box.y - y, 0, y - box.y - box.height));
    const isFree = (box) => box.x >= area.left && box.x + box.width <= chart.width && box.y >= 0 &&
      box.y + box.height <= area.bottom && !taken.some((other) => overlap(box, other));
    ctx.save();
    Object.assign(ctx, {textBaseline: 'top', lineJoin: 'round', lineWidth: 4, strokeStyle: themed('card')});
    const named = marks.filter((mark) => mark.caption);
    for (const {x, y, dataset, caption} of named.sort((a, b) => !!b.dataset.wins - !!a.dataset.wins)) {
      ctx.font = `${dataset.wins ? '700 13px' : '500 11.5px'} ${Chart.defaults.font.family}`;
      const width = ctx.measureText(caption).width, height = 13, gap = dataset.wins ? 8 : 5;
      const [right, left, above, below] = [x + gap, x - gap - width, y - gap - height, y + gap + 1];
      const places = [[right, above], [right, below], [left, above], [left, below],
        [right + 4, y - 6], [left - 4, y - 6], [x - width / 2, above - 3], [x - width / 2, below + 3]];
      const boxes = (dataset.captionPlaces?.map((i) => places[i]) ?? places).map(([x, y]) => ({x, y, width, height}));
      // A name that lies nearer another point would seem to be that one's.
      const isClear = (box) => marks.every((other) => distance(box, other) >= distance(box, {x, y}));
      const free = boxes.filter(isFree);
      const box = free.find(isClear) ?? free[0] ?? (dataset.wins && boxes[0]);
      if (!box) continue;
      taken.push({...box, x: box.x - 4, width: width + 8});
      ctx.fillStyle = themed(dataset.wins ? 'ink' : 'muted');
      ctx.strokeText(caption, box.x, box.y);
      ctx.fillText(caption, box.x, box.y);
    }
    ctx.restore();
  },
};

// The sum at the end of each stacked bar.
const totalMarks = (axisLabel) => ({
  id: 'totals',
  afterDatasetsDraw({ctx, data, scales}) {
    ctx.save();
    Object.assign(ctx, {font: `600 12px ${Chart.defaults.font.family}`, textBaseline: 'middle', fillStyle: themed('ink')});
    data.labels.forEach((_, bar) => {
      const total = data.datasets.reduce((sum, dataset) => sum + dataset.data[bar], 0);
      ctx.fillText(showNumber(total, axisLabel), scales.x.getPixelForValue(total) + 6, scales.y.getPixelForValue(bar));
    });
    ctx.restore();
  },
});

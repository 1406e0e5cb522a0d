// Animates one matmul on a TPU and a GPU, on one clock. The times, the tiles and the array's frames
// come from ui/tiles.hpp; this only spreads each chip's tiles evenly over its forecast time.

const RUN_MS = 12000, REST_MS = 1500;
const MOST_WAVES_TOLD_APART = 40;  // More would only flicker.
const BOUNDS = {
  matrix: 'Its matrix units set the pace',
  vector: 'A matmul this thin runs on its vector units instead',
  memory: 'Memory sets the pace, so the matrix units mostly wait',
  latency: 'Starting the kernel takes longer than the work',
};

const [section, play, moment, clock] = ['tiles', 'play', 'moment', 'clock'].map((id) => document.getElementById(id));
let shown, share = 0, lastFrame, playing = !matchMedia('(prefers-reduced-motion)').matches;

const count = (number) => number.toLocaleString('en-US');
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? '' : 's'}`;
const clamped = (value) => Math.min(1, Math.max(0, value));

function showTime(seconds, longest) {
  const [unit, size] = longest >= 1 ? ['s', 1] : longest >= 1e-3 ? ['ms', 1e-3] : ['µs', 1e-6];
  return `${(seconds / size).toFixed(longest / size < 10 ? 2 : 1)} ${unit}`;
}

function shades(kind) {
  const colour = themed(kind);
  return {busy: colour, done: faded(colour, 0.3), idle: themed('line'), loading: themed('loading'), padding: faded(themed('cpu'), 0.6)};
}

// A matrix of `height` x `width` cut into tiles, which `workers` take in rounds.
function schedule(height, width, tileHeight, tileWidth, workers, splits = 1) {
  const down = Math.ceil(height / tileHeight), across = Math.ceil(width / tileWidth), tasks = down * across * splits;
  return {height, width, tileHeight, tileWidth, down, across, workers, splits, tasks, rounds: Math.ceil(tasks / workers)};
}

// The tasks from `done` up to `begun` are under way, and `within` of their round has passed.
function stateAt(plan, chip, seconds) {
  const rounds = plan.rounds * clamped((seconds - chip.startSeconds) / (chip.seconds - chip.startSeconds));
  const round = Math.floor(rounds), done = Math.min(plan.tasks, round * plan.workers);
  const begun = seconds > chip.startSeconds ? Math.min(plan.tasks, done + plan.workers) : 0;
  return {done, begun, round: Math.min(plan.rounds, round + 1), within: rounds - round};
}

function surface(canvas) {
  const size = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.width = canvas.height = size;
  return [canvas.getContext('2d'), size];
}

// `paint` gives a cell's colour and how much of it is filled.
function drawCells(canvas, cells, idle, paint) {
  const [context, size] = surface(canvas);
  const side = Math.ceil(Math.sqrt(cells)), step = size / side, length = step * 0.84;
  for (let cell = 0; cell < cells; cell++) {
    const x = (cell % side) * step, y = Math.floor(cell / side) * step;
    const {colour, under = idle, filled = 1} = paint(cell);
    for (const [style, height] of [[under, length], [colour, length * filled]]) {
      context.fillStyle = style;
      context.beginPath();
      context.roundRect(x, y + length - height, length, height, step / 8);
      context.fill();
    }
  }
}

function drawMap(canvas, plan, {done, begun}, colours) {
  const [context, size] = surface(canvas);
  const {down, across, tileHeight, tileWidth} = plan;
  const scale = size / Math.max(down * tileHeight, across * tileWidth), thinnest = size / 16;
  const width = Math.max(tileWidth * scale, thinnest / across), height = Math.max(tileHeight * scale, thinnest / down);
  context.translate((size - across * width) / 2, (size - down * height) / 2);
  const fill = (style, x, y, columns, rows) => {
    context.clearRect(x * width, y * height, columns * width, rows * height);
    context.fillStyle = style;
    context.fillRect(x * width, y * height, columns * width, rows * height);
  };
  for (const [style, tasks] of [[colours.idle, plan.tasks], [colours.busy, begun], [colours.done, done]]) {
    const tiles = Math.ceil(tasks / plan.splits), rows = Math.floor(tiles / across);
    fill(style, 0, 0, across, rows);
    fill(style, 0, rows, tiles % across, 1);
  }
  const [usedColumns, usedRows] = [plan.width / tileWidth, plan.height / tileHeight];
  fill(colours.padding, usedColumns, 0, across - usedColumns, down);
  fill(colours.padding, 0, usedRows, across, down - usedRows);
  const gap = Math.min(1.5 * devicePixelRatio, Math.min(width, height) / 6);
  for (let i = 1; width > 4 && i < across; i++) context.clearRect(i * width - gap / 2, 0, gap, size);
  for (let i = 1; height > 4 && i < down; i++) context.clearRect(0, i * height - gap / 2, size, gap);
}

function drawArray(canvas, {closeUp: {side, frames}}, colours) {
  const frame = frames[Math.min(frames.length - 1, Math.floor(clamped(share) * frames.length))];
  const named = {'.': colours.idle, v: colours.loading, p: colours.padding};
  const stripes = [1, 0.9, 0.8, 0.7, 0.6, 0.5].map((opacity) => faded(colours.busy, opacity));
  drawCells(canvas, side * side, 'transparent', (cell) => ({colour: named[frame[cell]] ?? stripes[frame[cell]]}));
}

function drawCores(canvas, plan, {done, begun, within}, colours) {
  const busy = {colour: colours.busy, under: colours.done, filled: plan.rounds > MOST_WAVES_TOLD_APART ? 1 : within};
  drawCells(canvas, plan.workers, 'transparent', (core) => (core < begun - done ? busy : {colour: colours.idle}));
}

function draw() {
  const longest = Math.max(shown.tpu.chip.seconds, shown.gpu.chip.seconds), seconds = clamped(share) * longest;
  moment.value = share;
  clock.textContent = showTime(seconds, longest);
  for (const [kind, {chip, plan}] of Object.entries(shown)) {
    const card = document.getElementById(`${kind}-card`), colours = shades(kind), state = stateAt(plan, chip, seconds);
    const [closeUp, map] = card.querySelectorAll('canvas'), [left, right] = card.querySelectorAll('figcaption');
    drawMap(map, plan, state, colours);
    if (kind === 'tpu') {
      drawArray(closeUp, chip, colours);
      right.textContent = `Weights: ${count(state.done)} of ${plural(plan.tasks, 'tile')}`;
    } else {
      drawCores(closeUp, plan, state, colours);
      left.textContent = state.begun === 0 ? 'Starting the kernel' :
        `Cores: ${count(state.begun - state.done)} of ${count(plan.workers)} busy`;
      right.textContent = `Result: wave ${count(state.round)} of ${count(plan.rounds)}`;
    }
    card.querySelector('output').textContent = seconds >= chip.seconds ? `done in ${chip.time}` : chip.time;
  }
}

function tpuStory(chip, plan) {
  const {scale, tiles, shortened} = chip.closeUp;
  const padding = 1 - (chip.m * chip.k * chip.n) / (chip.rows * plan.tasks * chip.side ** 2);
  return `The weights stand in ${plural(chip.arrays, 'array')} of ${chip.side} × ${chip.side} cells, a tile at a time, while the ` +
    `${plural(chip.m, 'row')} flow${chip.m === 1 ? 's' : ''} in from the left and sums drop out below.` +
    (padding >= 0.01 ? ` ${Math.round(100 * padding)}% of that work is padding.` : '') +
    ` The close-up runs ${tiles === 1 ? 'the one tile' : `${tiles} tiles`}${shortened ? ' with fewer rows' : ''}; a square stands for ${scale} × ${scale} cells.`;
}

function gpuStory(chip, plan) {
  const idle = plan.rounds * plan.workers - plan.tasks;
  return `The result is cut into ${plural(plan.down * plan.across, 'tile')} of ${chip.tileRows} × ${chip.tileColumns}` +
    (chip.splits > 1 ? `, too few for the chip, so each one's sum is split ${chip.splits} ways` : '') +
    `. Its ${count(chip.cores)} cores take one each, in ${plural(plan.rounds, 'wave')}` +
    (idle > 0 ? `, and ${count(idle)} of them stand${idle === 1 ? 's' : ''} idle${plan.rounds > 1 ? ' in the last' : ''}.` : '.');
}

function describe() {
  const meanings = {
    tpu: {busy: 'multiplying', loading: 'loading weights', done: 'done', padding: 'padding', idle: 'idle'},
    gpu: {busy: 'multiplying', done: 'done', padding: 'padding', idle: 'idle'},
  };
  for (const [kind, {chip, plan}] of Object.entries(shown)) {
    const card = document.getElementById(`${kind}-card`), colours = shades(kind);
    card.querySelector('h2 span').textContent = chip.name + (chip.devices > 1 ? `, one of its ${chip.devices} devices` : '');
    card.querySelector('.legend').replaceChildren(...Object.entries(meanings[kind]).map(([shade, meaning]) => key(mark(colours[shade]), meaning)));
    card.querySelector('.story').textContent =
      `${(kind === 'tpu' ? tpuStory : gpuStory)(chip, plan)} ${BOUNDS[chip.bound]}: it reaches ${chip.shareOfPeak} of its peak.`;
  }
  document.querySelector('#tpu-card figcaption').textContent = 'One array, in slow motion';
}

function advance(now) {
  if (shown && playing) {
    share += Math.min(now - lastFrame, 100) / RUN_MS;
    if (share > 1 + REST_MS / RUN_MS) share = 0;
    draw();
  }
  lastFrame = now;
  requestAnimationFrame(advance);
}

function setPlaying(wanted) {
  playing = wanted;
  play.textContent = playing ? 'Pause' : 'Play';
}

function redraw() {
  if (!shown) return;
  describe();
  draw();
}

// Without data, the view is hidden.
export function showTiles(data) {
  section.hidden = !data;
  const {tpu, gpu} = data ?? {};
  shown = data && {
    tpu: {chip: tpu, plan: schedule(tpu.k, tpu.n, tpu.side, tpu.side, tpu.arrays)},
    gpu: {chip: gpu, plan: schedule(gpu.m, gpu.n, gpu.tileRows, gpu.tileColumns, gpu.cores, gpu.splits)},
  };
  share = playing ? 0 : share || 0.4;
  redraw();
}

play.onclick = () => setPlaying(!playing);
moment.oninput = () => {
  setPlaying(false);
  share = Number(moment.value);
  draw();
};
addEventListener('resize', redraw);
matchMedia('(prefers-color-scheme: dark)').addEventListener('change', redraw);
setPlaying(playing);
requestAnimationFrame(advance);

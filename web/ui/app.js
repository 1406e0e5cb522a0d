// Keeps the form, the URL and the answer in step.

import {addressOf, readAddress} from './address.js';
import {controls} from './form.js';
import {showTiles} from './tiles.js';
import {viewsFor} from './views.js';

const SLIDER_PAUSE_MS = 40, TYPING_PAUSE_MS = 400;

const byId = (id) => document.getElementById(id);
const choices = await (await fetch('/choices')).json();
const views = viewsFor(choices);
const asker = String(Math.random());

const files = new Map();  // Dropped or edited, by name.
const text = (name) => files.get(name) ?? (Object.hasOwn(choices.examples, name) ? choices.examples[name] : undefined);
const values = Object.fromEntries(Object.entries(views).map(([name, {fields}]) => [name, defaults(fields)]));
let view = 'train', report, timer, asking = new AbortController();

function defaults(fields) {
  return Object.fromEntries(fields.filter((field) => field.name).map((field) => [field.name, field.value]));
}

const sourceField = (name = view) => views[name].fields.find((field) => field.takes);
const sourceName = () => values[view][sourceField()?.name];
const without = (object, isLeftOut) => Object.fromEntries(Object.entries(object).filter(([, value]) => !isLeftOut(value)));

function show({page, tiles, problem = ''}) {
  const answer = byId('answer');
  report = page;
  byId('save').disabled = !page;
  byId('problem').hidden = !problem;
  // A message that starts with a name or an option keeps its spelling.
  byId('problem').textContent = problem.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase());
  showTiles(tiles);
  eraseCharts(answer);
  // The height is held, so that the page does not jump while the charts are drawn.
  answer.style.minHeight = `${answer.offsetHeight}px`;
  answer.innerHTML = page?.slice(page.indexOf('<main>') + '<main>'.length, page.indexOf('</main>')) ?? '';
  drawCharts(answer);
  answer.style.minHeight = '';
  answer.ariaBusy = false;
}

async function post(path, body, signal) {
  const request = {method: 'POST', headers: {'Content-Type': 'application/json'}, body: JSON.stringify(body), signal};
  const response = await fetch(path, request).catch(() => {
    throw new Error('Flopcast does not answer. Is flopcast ui still running?');
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

async function ask(signal) {
  const {command = view, options = (given) => given} = views[view];
  const given = without(values[view], (value) => value === '' || value === 'auto');
  const name = sourceName();
  const address = await addressOf(view, without(values[view], (value) => value === ''), files.get(name));
  if (signal.aborted) return;
  history.replaceState(null, '', address);
  try {
    const handed = text(name) === undefined ? {} : {[name]: text(name)};
    const page = await (await post('/answer', {command, options: options(given), files: handed, asker}, signal)).text();
    const tiles = view === 'matmul' ? await (await post('/tiles', given, signal)).json() : undefined;
    if (!signal.aborted) show({page, tiles});
  } catch (error) {
    if (!signal.aborted) show({problem: error.message});
  }
}

function stopAsking() {
  clearTimeout(timer);
  asking.abort();
  asking = new AbortController();
}

function askAfter(milliseconds) {
  stopAsking();
  byId('answer').ariaBusy = true;
  timer = setTimeout(ask, milliseconds, asking.signal);
}

function refuse(problem) {
  stopAsking();
  show({problem});
}

function showForm() {
  document.title = `Flopcast: ${views[view].title}`;
  for (const link of byId('views').children) link.ariaCurrent = link.dataset.view === view ? 'page' : null;
  byId('form').dataset.view = view;
  byId('form').replaceChildren(...controls(views[view].fields, {values: values[view], text}, actions));
}

function go(next) {
  if (next !== view) history.pushState(null, '', `#view=${next}`);
  if (values[view].model && values[next].model) values[next].model = values[view].model;
  view = next;
  showForm();
  askAfter(0);
}

const actions = {
  set(name, value) {
    values[view][name] = value;
    if (name === sourceField()?.name && byId('editor')) byId('editor').value = text(value) ?? '';
    askAfter(SLIDER_PAUSE_MS);
  },
  edit(name, edited) {
    files.set(values[view][name], edited);
    askAfter(TYPING_PAUSE_MS);
  },
  async open(file) {
    if (!file) return;
    const next = [view, ...Object.keys(views)].find((name) => sourceField(name)?.takes.test(file.name));
    if (!next) return refuse(`${file.name} is not a config (.json), a program (.hlo, .mlir) or a scenario (.toml).`);
    if (file.size > choices.sizeLimit / 2) {
      return refuse(`${file.name} is past the page's limit of ${choices.sizeLimit / 2 ** 21} MiB. The command line takes more.`);
    }
    try {
      files.set(file.name, new TextDecoder('utf-8', {fatal: true}).decode(await file.arrayBuffer()));
    } catch {
      return refuse(`${file.name} is not UTF-8 text. Save the file as UTF-8.`);
    }
    values[next][sourceField(next).name] = file.name;
    go(next);
  },
};

async function followAddress() {
  try {
    const address = await readAddress();
    view = Object.hasOwn(views, address.view) ? address.view : 'train';
    const usual = Object.entries(defaults(views[view].fields));
    values[view] = Object.fromEntries(usual.map(([name, value]) => [name, address.values[name] ?? value]));
    if (address.text) files.set(sourceName(), address.text);
    askAfter(0);
  } catch (error) {
    refuse(error.message);
  }
  showForm();
}

byId('views').append(...Object.entries(views).map(([name, {title}]) => {
  const link = element('a', {href: `#view=${name}`}, title);
  link.dataset.view = name;
  link.onclick = (event) => {
    event.preventDefault();
    go(name);
  };
  return link;
}));

byId('save').onclick = () => {
  const href = URL.createObjectURL(new Blob([report], {type: 'text/html'}));
  element('a', {href, download: `flopcast-${view}.html`}).click();
  URL.revokeObjectURL(href);
};

const carriesFiles = (event) => event.dataTransfer.types.includes('Files');
addEventListener('dragover', (event) => {
  if (!carriesFiles(event)) return;
  event.preventDefault();
  byId('drop').hidden = false;
});
addEventListener('dragleave', (event) => (byId('drop').hidden ||= !event.relatedTarget));
addEventListener('drop', (event) => {
  if (!carriesFiles(event)) return;
  event.preventDefault();
  byId('drop').hidden = true;
  actions.open(event.dataTransfer.files[0]);
});
byId('form').onsubmit = (event) => event.preventDefault();
addEventListener('hashchange', followAddress);
followAddress();

// The controls for a view's fields. Each reports a change through `actions`.

const SUFFIXES = {'': 1, k: 1e3, M: 1e6, B: 1e9, T: 1e12, ms: 1e-3, s: 1, min: 60, h: 3600, d: 86400};

// Only to place the thumb. The command reads what was typed, and explains what it cannot.
function magnitude(text) {
  const [, digits, suffix] = /^([\d.]+(?:e\d+)?)\s*([a-z]*)$/i.exec(text.replace(/[,_]/g, '')) ?? [];
  return Number(digits) * SUFFIXES[suffix];
}

function nearestStep(steps, text) {
  const distances = steps.map((step) => (step === text ? 0 : Math.abs(Math.log(magnitude(step) / magnitude(text)))));
  return Math.max(0, distances.indexOf(Math.min(...distances.filter(Number.isFinite))));
}

function slider({name, label, steps}, {values}, actions) {
  const typed = element('input', {id: name, className: 'value', value: values[name], spellcheck: false});
  const range = element('input', {type: 'range', id: `${name}-slider`, max: steps.length - 1, ariaLabel: label});
  const place = () => Object.assign(range, {value: nearestStep(steps, typed.value), ariaValueText: typed.value});
  place();
  range.oninput = () => actions.set(name, (range.ariaValueText = typed.value = steps[range.value]));
  typed.onchange = () => {
    place();
    actions.set(name, typed.value.trim());
  };
  return [typed, range];
}

function menu({name, entries, takes}, {values}, actions) {
  const listed = entries.some(([value]) => value === values[name]);
  const options = [...(listed ? [] : [[values[name], values[name]]]), ...entries];
  const select = element('select', {id: name}, ...options.map(([value, text]) => new Option(text, value)));
  select.value = values[name];
  select.onchange = () => actions.set(name, select.value);
  if (!takes) return [select];
  const picker = element('input', {type: 'file', hidden: true, onchange: () => actions.open(picker.files[0])});
  const open = element('button', {type: 'button', className: 'link', onclick: () => picker.click()}, 'or drop a file');
  return [picker, open, select];
}

function editor(field, {values, text}, actions) {
  const area = element('textarea', {id: 'editor', value: text(values[field.of]) ?? '', spellcheck: false});
  area.oninput = () => actions.edit(field.of, area.value);
  return [area];
}

export function controls(fields, state, actions) {
  return fields.map((field) => element(
    'div', {className: field.kind === 'editor' ? 'field whole' : 'field'},
    element('label', {htmlFor: field.name ?? 'editor'}, field.label),
    ...{slider, menu, editor}[field.kind](field, state, actions)));
}

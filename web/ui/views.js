// The questions that the page can ask: each one's fields, and the command that answers it.
// A field's name is the command's option, which is left out if its value is empty or "auto".

const slider = (name, label, value, steps) => ({kind: 'slider', name, label, value, steps: steps.split(' ')});
const menu = (name, label, entries, value = entries[0][0]) => ({kind: 'menu', name, label, value, entries});
const plain = (names) => names.map((name) => [name, name]);

// `takes` matches the names of the files that may be dropped in its place.
const source = (name, label, names, value, takes) => ({...menu(name, label, plain(names), value), takes});

const LENGTHS = '128 256 512 1024 2048 4096 8192 16384 32768 65536';
const SIDES = '1 8 16 32 64 100 128 200 256 384 512 700 1024 1536 2048 3072 4096 6144 8192 12288 16384';

export function viewsFor({models, chips, providers, examples}) {
  const examplesOf = (ending) => Object.keys(examples).filter((name) => name.endsWith(ending));
  const chipsOf = (kind) => chips.filter((chip) => chip.kind === kind).map(({id, name}) => [id, name.replace(/^Google /, '')]);
  const model = source('model', 'Model', models, 'llama-3.1-70b', /\.json$/i);
  const market = [
    menu('term', 'Prices', [['', 'On demand'], ['spot', 'Spot'], ['flex', 'Flex'], ['1-year', 'One-year commitment'], ['3-year', 'Three-year commitment']]),
    menu('provider', 'Provider', [['', 'Any'], ...plain(providers)]),
    menu('chip', 'Chips', [['', 'TPUs and GPUs'], ['tpu', 'Only TPUs'], ['gpu', 'Only GPUs']]),
  ];
  const pair = [menu('tpu', 'TPU', chipsOf('tpu'), 'tpu-v6e'), menu('gpu', 'GPU', chipsOf('gpu'), 'h100-sxm')];
  const asChips = ({tpu, gpu, ...rest}) => ({...rest, chip: [tpu, gpu]});

  return {
    train: {
      title: 'Train',
      fields: [
        model,
        slider('tokens', 'Tokens', '1T', '10M 30M 100M 300M 1B 3B 10B 30B 100B 200B 500B 1T 2T 5T 10T 15T 30T'),
        slider('deadline', 'Deadline', '30d', '1h 3h 6h 12h 1d 2d 4d 7d 14d 21d 30d 45d 60d 90d 120d 180d'),
        slider('seq-len', 'Sequence', '8192', LENGTHS),
        menu('precision', 'Precision', [['', 'bf16'], ...plain(['fp8', 'fp4'])]),
        menu('fine-tune', 'Method', [['', 'Pre-training'], ['full', 'Full fine-tuning'], ['lora', 'LoRA'], ['qlora', 'QLoRA']]),
        slider('global-batch', 'Batch', 'auto', 'auto 16 32 64 128 256 512 1024 2048 4096 8192'),
        ...market,
      ],
    },
    serve: {
      title: 'Serve',
      fields: [
        model,
        slider('rate', 'Requests/s', '50', '0.1 0.3 1 2 5 10 20 50 100 200 500 1000 2000 5000'),
        slider('input', 'Tokens in', '1024', LENGTHS),
        slider('output', 'Tokens out', '256', '16 32 64 128 256 512 1024 2048 4096 8192'),
        menu('weights', 'Weights', [['', 'As published'], ...plain(['bf16', 'fp8', 'fp4', 'int8', 'int4'])]),
        slider('ttft', 'First token', '1s', '100ms 200ms 300ms 500ms 1s 2s 3s 5s 10s 30s'),
        slider('tpot', 'Next tokens', '40ms', '5ms 8ms 10ms 15ms 20ms 30ms 40ms 50ms 75ms 100ms 200ms'),
        ...market,
      ],
    },
    profile: {
      title: 'Profile',
      fields: [
        source('program', 'Program', examplesOf('.hlo'), 'transformer.hlo', /\.(hlo|mlir|stablehlo|txt)$/i),
        ...pair,
        menu('precision', 'Precision', [['', 'As written'], ...plain(['fp32', 'tf32', 'bf16', 'fp8', 'int8'])]),
        market[0],
      ],
      options: asChips,
    },
    decide: {
      title: 'Decide',
      fields: [
        source('scenario', 'Scenario', examplesOf('.toml'), 'startup-fine-tuning.toml', /\.toml$/i),
        {kind: 'editor', of: 'scenario', label: 'Edit it, and the answer follows'},
      ],
    },
    matmul: {
      title: 'Matmul',
      command: 'kernel',
      fields: [
        slider('m', 'Rows (M)', '2048', SIDES),
        slider('k', 'Depth (K)', '2048', SIDES),
        slider('n', 'Columns (N)', '2200', SIDES),
        menu('precision', 'Precision', plain(['bf16', 'fp8', 'int8'])),
        ...pair,
      ],
      options: ({m, n, k, ...rest}) => ({...asChips(rest), kind: 'matmul', size: `${m}x${n}x${k}`}),
    },
  };
}

// Large workflows, and many of them.
import assert from 'node:assert/strict';
import { auto, component, finish, handler, manual, output, set, workflow } from '../../tests/http/definitions.mjs';
import { percentile } from '../support.mjs';
import { compare, medianMs } from './support.mjs';

const range = (length, make) => Array.from({ length }, (_, i) => make(i));
const labels = (label) => [{ language: 'en-US', label }, { language: 'tr-TR', label }];
const isActive = (json) => assert.equal(json.status.code, 'A');

// Each state has a script of its own and a boundary, and shares one transition with every other.
function ring(size) {
  const state = (i) => [`s${i}`, {
    labels: labels(`State ${i}`),
    onEntries: [set(`{ at: ${i} }`)],
    errorBoundary: { onError: [{ action: 'abort', transition: `leave-${i}` }] },
    transitions: [manual('next', `s${(i + 1) % size}`), manual(`leave-${i}`, 'done'),
      ...(i === size - 1 ? [manual('paid', '$self', { triggerType: 'event', event: { mapping: handler('return { instanceKey: "k", body: {} };') } })] : [])],
  }];
  const sharedTransitions = [manual('touch', '$self', { availableIn: range(size, (i) => `s${i}`) })];
  return workflow('ring', { ...Object.fromEntries(range(size, state)), done: finish }, { sharedTransitions, start: { target: `s${size - 1}` } });
}

const hub = (size) => workflow('hub', { hub: { transitions: range(size, (i) => manual(`t${i}`, '$self')) } });

export const states = (serve, shrink) => compare('States, or transitions of one', [5, 500 / shrink, 5000 / shrink], async (size) => {
  const akis = await serve([ring(size), hub(size)]);
  const figures = { 'Start-up, ms': akis.loadMs, 'Memory, MB': akis.megabytes() };
  const [last, turning, centre] = [await akis.begin('ring', { key: 'k' }), await akis.begin('ring'), await akis.begin('hub')];
  const event = () => akis.send('/api/v1/test/workflows/ring/instances/events?action=transition&transitionKey=paid&sync=true', { method: 'POST', body: {} });
  return {
    ...figures,
    'A start, ms': await medianMs(() => akis.start('ring'), (json) => assert.equal(json.attributes.at, size - 1)),
    'A transition': await medianMs(() => turning.fire('next'), (json) => assert.equal(json.currentState, `s${json.attributes.at}`)),
    'A shared one': await medianMs(() => last.fire('touch'), isActive),
    'An event': await medianMs(event, (_, { status }) => assert.equal(status, 200)),
    'The state function': await medianMs(() => last.poll(), (json) => assert.equal(json.transitions.length, 3)),
    'The last transition of many': await medianMs(() => centre.fire(`t${size - 1}`), isActive),
    'The state function with them all': await medianMs(() => centre.poll(), (json) => assert.equal(json.transitions.length, size)),
  };
});

const fields = (name, count) => Object.fromEntries(range(count, (i) =>
  [`${name}${i}`, { type: 'string', title: `Field ${i}`, maxLength: 80, ...(i % 5 ? {} : { pattern: `^[A-Z]{${i + 1}}\\d*$` }) }]));
const schema = (key, properties) => component('sys-schemas', key, { type: 'workflow', schema: { type: 'object', properties } });

const common = [
  schema('customer', { n: { type: 'integer', 'x-filterOperators': ['eq'] }, ...fields('detail', 40) }),
  schema('approval', fields('remark', 10)),
  component('sys-tasks', 'notify', { type: 'http', config: { url: 'https://notify.example/send', method: 'POST' } }),
];
const commonFiles = {
  'lib/money.js': range(30, (i) => `export const scale${i} = (amount, rate = ${i + 1}) => Math.round(amount * rate * 100) / 100;`).join('\n'),
  'lib/price.js': 'import { scale1 } from "./money.js";\nexport const outputHandler = ({ instance }) => ({ data: { price: scale1(instance.data.n) } });',
  'lib/notify.js': 'export function inputHandler(task, { instance }) { task.body = { id: instance.id }; }',
};
// One in four imports the library too.
const ownScript = (i) => `${i % 4 ? '' : 'import { scale0 } from "./lib/money.js";'}
  export const outputHandler = ({ instance }) => ({ data: { own: ${i % 4 ? '' : 'scale0'}(instance.data.n) + ${i} } });`;

const product = (key, onEntries, subType) => workflow(key, {
  priced: { labels: labels('Priced'), onEntries, transitions: [auto('free', 'done', 'data.price === 0'), auto('ask', 'review')] },
  review: {
    labels: labels('Review'),
    transitions: [manual('approve', 'approved', { schema: 'approval' }), manual('reject', 'done', { schema: 'approval' })],
  },
  approved: { onEntries: [{ task: { key: 'notify' } }], transitions: [auto('end', 'done')] },
  appealed: { subType },
  done: finish,
}, { schema: 'customer' });

export const loaded = (serve, shrink) => compare('Workflows loaded', [1, 100 / shrink, 1000 / shrink], async (size) => {
  const products = range(size, (i) => product(`w${i}`, [{ mapping: './lib/price.js' }, { mapping: `./w${i}.js` }], i % 4 ? 'none' : 'human'));
  const files = { ...commonFiles, ...Object.fromEntries(range(size, (i) => [`w${i}.js`, ownScript(i)])) };
  const akis = await serve([...common, ...products], { files });
  const figures = { 'First start-up, ms': akis.loadMs, 'Memory, MB': akis.megabytes() };

  const start = (i) => akis.start(`w${i}`, { n: 2 });
  const isOf = (i) => (json) => assert.deepEqual(json.attributes, { n: 2, price: 4, own: 2 + i });
  const firsts = [];
  for (let i = 0; i < size; i++) {
    const { ms, json } = await start(i);
    isOf(i)(json);
    firsts.push(ms);
  }
  let published = 0;
  const publish = () => akis.publish(product(`p${published++}`, [{ mapping: output(`return { data: { own: ${published} } };`) }]));
  Object.assign(figures, {
    'Memory once each has run, MB': akis.megabytes(),
    'The first start of one, ms': percentile(firsts, 0.5),
    'A start of the first': await medianMs(() => start(0), isOf(0)),
    'A start of the last': await medianMs(() => start(size - 1), isOf(size - 1)),
    'Human tasks, which one in four may have': await medianMs(() => akis.send('/api/v1/test/functions/human-task'), (json) => assert.deepEqual(json, [])),
  });
  await akis.stop();
  await akis.up();
  return { ...figures, 'A later start-up': akis.loadMs, 'A publication': await medianMs(publish, (_, { status }) => assert.equal(status, 200)) };
});

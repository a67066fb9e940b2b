// Scripts and schemas that several workflows use.
import fs from 'node:fs';
import { test } from 'node:test';
import { component, gated } from './definitions.mjs';
import { assert, serve, writeFiles } from './support.mjs';

const pricing = 'import { rate } from "./rate.js"; export const outputHandler = () => ({ data: { rate } });';
const rateOf = async (instance) => (await instance.fire('go')).json.attributes.rate;

test('each instance keeps the imports that its script had, whoever else uses that script', async (t) => {
  const flows = ['first', 'second'];
  const akis = await serve(t, flows.map((key) => gated(key, [{ mapping: './price.js' }])),
    { files: { 'price.js': pricing, 'rate.js': 'export const rate = 1;' } });
  const begin = () => Promise.all(flows.map((flow) => akis.begin(flow)));
  const [old, orphans] = [await begin(), await begin()];

  writeFiles(akis.folder, { 'rate.js': 'export const rate = 2;' });
  await akis.crash();
  assert.deepEqual(await Promise.all([...old, ...(await begin())].map(rateOf)), [1, 1, 2, 2]);
  await akis.stop();
  for (const file of ['price.js', 'rate.js']) fs.rmSync(`${akis.folder}/${file}`);
  await akis.up();
  assert.deepEqual(await Promise.all(orphans.map(rateOf)), [1, 1]);
});

test('a schema serves its users after another is refused, and each is told of its faults', async (t) => {
  const using = (key, schema, more) => gated(key, [], { start: { schema, ...more } });
  const akis = await serve(t, [
    component('sys-schemas', 'order', { type: 'workflow', schema: { required: ['total'] } }),
    using('one', 'order'), using('bad-a', './bad.json'), using('bad-b', './bad.json'),
  ], { files: { 'bad.json': { type: 'thing' } } });
  assert.equal((await akis.publish(using('refused', 'order', { target: 'nowhere' }))).status, 400);
  assert.equal((await akis.publish(using('two', 'order'))).status, 200);
  for (const flow of ['one', 'two']) {
    assert.deepEqual([(await akis.start(flow, { n: 1 })).status, (await akis.start(flow, { total: 1 })).status], [400, 200]);
  }
  for (const flow of ['bad-a', 'bad-b']) assert.match((await akis.start(flow)).json.detail, /in "\.\/bad\.json" at type/);
});

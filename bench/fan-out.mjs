// Times a fan-out of HTTP calls at three sizes, and counts the bytes that the server writes.
// Run it with `node bench/fan-out.mjs`, after `./dev build`.
import fs from 'node:fs';
import { test } from 'node:test';
import { code, straight } from '../tests/http/definitions.mjs';
import { fanOut, post } from '../tests/http/failing.mjs';
import { assert, mock, serve } from '../tests/http/support.mjs';

const ROUNDS = 3;
const mapping = code(`export function itemInputHandler(task, context, { value }) {
  task.body = { ...value, customer: context.instance.data.customer };
}`);

const writtenBy = ({ process }) => Number(fs.readFileSync(`/proc/${process.pid}/io`, 'utf8').match(/wchar: (\d+)/)[1]);

async function measure(akis, flow, count) {
  const items = Array.from({ length: count }, (_, i) => ({ id: `document-${i}`, note: 'x'.repeat(60) }));
  const [began, written] = [performance.now(), writtenBy(akis)];
  const { json } = await akis.start(flow, { customer: 'c-1', items });
  const cost = { ms: performance.now() - began, bytes: writtenBy(akis) - written };
  assert.equal(json.attributes.fanOutResultsSummary.succeeded, count);
  return cost;
}

test('fan-out', async (t) => {
  const service = await mock(t);
  const flow = (atOnce) =>
    straight(`by-${atOnce}`, [fanOut(post(service.url), { execution: { maxDegreeOfParallelism: atOnce } }, { mapping })]);
  const akis = await serve(t, [flow(4), flow(64)]);
  for (const key of ['by-4', 'by-64']) {
    for (const count of [100, 1000, 10_000]) {
      const costs = [];
      while (costs.length < ROUNDS) costs.push(await measure(akis, key, count));
      const { ms, bytes } = costs.sort((a, b) => a.ms - b.ms)[(ROUNDS - 1) / 2];
      t.diagnostic(`${key}, ${count} items: ${ms.toFixed(0)} ms, ${(bytes / 1e6).toFixed(1)} MB written`);
    }
  }
  assert.equal(akis.log, '', 'nothing held the loop');
});

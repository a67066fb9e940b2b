// Work that is all due at once: timers, and what a crash left queued. Each instance runs three scripts.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { load } from '../peers/load.mjs';
import { input } from '../peers/order.mjs';
import { printTable } from '../support.mjs';
import { bystanders, completed, drain, instances, peakMemory, start, withServer } from './server.mjs';

const FILL_SECONDS = 50;
const SLOWEST_STARTS_A_MS = 12;

async function fill({ url }, flow, count, more) {
  const starts = { path: `${instances(flow)}/start`, body: { ...input('#'), ...more }, answer: 'accepted', pass: 1 };
  assert.equal((await load(url, starts, { connections: 64, seconds: FILL_SECONDS, most: count })).count, count);
}

async function finishAll(server, flow, count, fromMs) {
  let ms;
  const p99 = await bystanders(async () => {
    await drain(flow, count);
    ms = Date.now() - fromMs;
  });
  const memory = peakMemory(server);
  return [String(count), `${(ms / 1000).toFixed(2)} s`, (1000 * count / ms).toFixed(0), `${memory.toFixed(0)} MB`, `${p99.toFixed(1)} ms`];
}

async function atTwoSizes(title, most, measure) {
  const rows = [[title, 'All done in', 'A second', 'Peak memory', 'p99 of other calls']];
  for (const count of [Math.ceil(most / 10), most]) rows.push(await measure(count));
  printTable(rows);
}

export const timers = ({ due: most }) => atTwoSizes('Timers due at once', most, (count) => withServer([], async (server) => {
  const due = Date.now() + 500 + Math.ceil(count / SLOWEST_STARTS_A_MS);
  await start('steps', { n: 0 });
  await fill(server, 'timed', count, { due });
  assert(Date.now() < due, 'the timers fell due before all were set');
  await sleep(due - Date.now());
  peakMemory(server);
  return finishAll(server, 'timed', count, due);
}));

export const restart = ({ due: most }) => atTwoSizes('Queued at a crash', most, (count) => {
  const flags = ['--max-runs', '1', '--set', 'hold=1'];
  return withServer(flags, async (server) => {
    await start('holding', {}, false);
    await fill(server, 'queued', count);
    assert.equal(await completed('queued'), 0);
    let killedMs;
    await server.alter(() => {
      flags.length = 0;
      killedMs = Date.now();
    });
    return finishAll(server, 'queued', count, killedMs);
  });
});

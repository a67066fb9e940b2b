// Pages from a large store, and how long others wait while it is indexed or scanned.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import http from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { akis } from './akis.mjs';
import { start } from './neighbours.mjs';
import { prepareProbes } from './probes.mjs';
import { percentile, printTable } from './support.mjs';

export const defaults = { instances: 1_000_000, seconds: 6 };
export const needs = () => ['sqlite'];

const TARGET_MS = 10;
const DISPUTES = 3;
const REPEATS = 200;
const SCANNERS = 4;
const NOTE = 'please leave the parcel with the neighbour at number ';

// What `multiply` makes of the number n. The disputes are the oldest.
const order = (n) => ({
  n,
  state: n < DISPUTES ? 'disputed' : n % 10 ? 'done' : 'open',
  customer: `c${(n * 7919) % 200_003}`,
  currency: n % 3 ? 'EUR' : 'TRY',
  cents: (n * 104_729) % 1_000_003,
});

// Real instances are copied, each with its own id, time and data. The server is left to index them.
async function multiply(engine, count) {
  for (let n = 0; n < DISPUTES + 2; n++) {
    const { customer, currency, cents } = order(n);
    const { id } = await start(engine.url, 'order', { n, customer, currency, total: cents / 100, note: NOTE + n });
    const transition = n < DISPUTES ? 'dispute' : n === DISPUTES && 'close';
    if (transition) assert((await fetch(`${listOf(engine)}/${id}/transitions/${transition}?sync=true`, { method: 'PATCH' })).ok);
  }
  await engine.alter((sql) => {
    const copied = sql("SELECT group_concat(name) FROM pragma_table_info('instances') WHERE name NOT IN ('id', 'created_at', 'data')");
    sql(`PRAGMA synchronous = OFF; DELETE FROM fields; DELETE FROM field_values;
      CREATE TEMP TABLE models AS SELECT * FROM instances WHERE flow = 'order' AND state <> 'disputed';
      DELETE FROM instances WHERE id IN (SELECT id FROM models);
      UPDATE instances SET created_at = created_at - ${10 * count + 60_000};
      INSERT INTO instances (id, created_at, data, ${copied})
      SELECT CAST(printf('%016d', n) AS BLOB), ${Date.now()} - 10 * (${count} - n),
        printf('{"n":%d,"customer":"c%d","currency":"%s","total":%.2f,"note":"${NOTE}%d"}',
          n, n * 7919 % 200003, iif(n % 3, 'EUR', 'TRY'), n * 104729 % 1000003 / 100.0, n), ${copied}
      FROM (SELECT value AS n FROM generate_series(${DISPUTES}, ${count - 1})) CROSS JOIN models WHERE state = iif(n % 10, 'done', 'open')`);
  });
}

const listOf = (engine) => `${engine.url}/api/v1/bench/workflows/order/instances`;
const agent = new http.Agent({ keepAlive: true });

async function list(engine, parameters) {
  const query = new URLSearchParams(Object.entries(parameters).map(([name, value]) => [name, JSON.stringify(value)]));
  const [response] = await once(http.get(`${listOf(engine)}?${query}`, { agent }), 'response');
  const answer = await json(response);
  assert(answer.items, answer.detail);
  return answer.items;
}

const data = (name, asked) => ({ filter: { attributes: { [name]: asked } } });
const disputed = ({ state }) => state === 'disputed';

// Each with its parameters, the same test in JavaScript, and an order if it is not the newest first.
const pages = {
  'no filter': [{}, () => true],
  'no filter, 100 items': [{ pageSize: 100 }, () => true],
  'state, 1 in 10': [{ filter: { state: { eq: 'open' } } }, ({ state }) => state === 'open'],
  'state, the 3 oldest': [{ filter: { state: { eq: 'disputed' } } }, disputed],
  'status, 9 in 10': [{ filter: { status: { eq: 'C' } } }, ({ state }) => state === 'done'],
  'status, the 3 oldest': [{ filter: { status: { in: ['B', 'F'] } } }, disputed],
  'effectiveState, 9 in 10': [{ filter: { effectiveState: { eq: 'done' } } }, ({ state }) => state === 'done'],
  'effectiveState, the 3 oldest': [{ filter: { effectiveState: { eq: 'waiting' } } }, disputed],
  'field, 1 in 3': [data('currency', { eq: 'TRY' }), ({ currency }) => currency === 'TRY'],
  'field, 1 in 200,000': [data('customer', { eq: 'c7919' }), ({ customer }) => customer === 'c7919'],
  'common field and rare state': [{ filter: { 'attributes.currency': { eq: 'EUR' }, state: { eq: 'disputed' } } }, (each) => disputed(each) && each.currency === 'EUR'],
  'range, 1 in 2': [data('total', { ge: 5000 }), ({ cents }) => cents >= 500_000],
  'range, 1 in 200': [data('total', { ge: 9950 }), ({ cents }) => cents >= 995_000],
  'range, 1 in 10,000': [data('total', { ge: 9999 }), ({ cents }) => cents >= 999_900],
  'range, the 5,000 oldest': [data('n', { lt: 5000 }), ({ n }) => n < 5000],
  'sorted by a field': [{ sort: { field: 'attributes.total', direction: 'desc' } }, () => true, (a, b) => b.cents - a.cents],
};

async function timePage(engine, newestFirst, [parameters, passes, compare = () => 0]) {
  const expected = newestFirst.filter(passes).sort(compare).slice(0, parameters.pageSize ?? 10).map(({ n }) => n);
  const times = [];
  while (times.length < REPEATS) {
    const from = performance.now();
    const items = await list(engine, parameters);
    times.push(performance.now() - from);
    assert.deepEqual(items.map(({ attributes }) => attributes.n), expected);
  }
  const figures = [0.5, 0.99].map((share) => percentile(times, share));
  return [...figures.map((ms) => ms.toFixed(1)), figures[0] < TARGET_MS ? 'met' : 'missed'];
}

function scansOf(engine, all) {
  const sum = (currency) => all.reduce((cents, each) => cents + (each.currency === currency ? each.cents : 0), 0) / 100;
  const sums = [sum('EUR'), sum('TRY')];
  const grouping = { groupBy: { field: 'attributes.currency', aggregations: { sum: 'attributes.total' } } };
  return {
    'A search of text that finds nothing': async () => assert.deepEqual(await list(engine, data('note', { like: 'nowhere' })), []),
    'Sums by currency': async () => assert.deepEqual((await list(engine, { filter: grouping })).map((group) => group.sum), sums),
  };
}

async function beside(engine, name, seconds) {
  const probed = await (await prepareProbes(engine))(seconds);
  return [name, ...probed.flatMap(({ waits }) => [0.5, 0.99].map((share) => percentile(waits, share).toFixed(1)))];
}

async function besideScans(engine, scan, seconds) {
  let over = false;
  const scanners = Array.from({ length: SCANNERS }, async () => {
    while (!over) await scan();
  });
  const probed = beside(engine, `${SCANNERS} clients that scan`, seconds).finally(() => (over = true));
  return (await Promise.all([probed, ...scanners]))[0];
}

async function secondsOf(work) {
  const from = performance.now();
  await work();
  return ((performance.now() - from) / 1000).toFixed(1);
}

export async function run({ instances, seconds }) {
  const engine = await akis();
  try {
    await multiply(engine, instances);
    const waits = [];
    const indexing = await secondsOf(async () => {
      waits.push(await beside(engine, 'indexes being built', seconds));
      while (engine.read('SELECT count(*) - count(filled_to) FROM fields') !== '4') await sleep(200);
    });
    const all = Array.from({ length: instances }, (_, i) => order(instances - 1 - i));
    const rows = [];
    for (const [name, page] of Object.entries(pages)) rows.push([name, ...(await timePage(engine, all, page))]);
    console.log(`A page from ${instances.toLocaleString('en')} instances, in ms:`);
    printTable([['case', 'p50', 'p99', `p50 < ${TARGET_MS}`], ...rows]);

    console.log(`Four fields were indexed within ${indexing} s.`);
    const scans = scansOf(engine, all);
    for (const [name, scan] of Object.entries(scans)) console.log(`${name}: ${await secondsOf(scan)} s.`);
    waits.push(await besideScans(engine, Object.values(scans)[0], seconds), await beside(engine, 'nothing', seconds));
    console.log('Three steps and reads of a state, as in isolation, in ms:');
    printTable([['beside', 'p50', 'p99', 'p50 of reads', 'p99 of reads'], ...waits]);
  } finally {
    agent.destroy();
    await engine.stop();
  }
}

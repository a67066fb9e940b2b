// W1 on an empty store and on a full one, without business keys and with random ones.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { AKIS_PORT, akis } from './akis.mjs';
import { load } from './peers/load.mjs';
import { input } from './peers/order.mjs';
import { median } from './peers/results.mjs';
import { printTable } from './support.mjs';
import { memory } from './usage.mjs';

export const defaults = { stored: 5_000_000, rounds: 3, seconds: 5 };
export const needs = () => ['wrk', 'sqlite'];

const CONNECTIONS = 64;
const FILLING = { connections: 256, seconds: 3600 };
const bodies = { 'No keys': input('#'), 'Random keys': { key: '~', attributes: input('#') } };

// Every answer is checked, and counted so that the store can be checked too.
async function send(server, body, options) {
  server.passes = (server.passes ?? 0) + 1;
  const figures = await load(server.url, { path: server.path, body, answer: 'steps', pass: server.passes }, options);
  server.answered = (server.answered ?? 0) + figures.count;
  return figures;
}

async function withServer(port, work) {
  const server = await akis({ port });
  try {
    await work(server);
    assert(Number(server.read("SELECT count(*) FROM instances WHERE status = 'C'")) >= server.answered, 'answers that are not in the store');
  } finally {
    await server.stop();
  }
}

const middle = (runs, figure) => median(runs.map((one) => one[figure]));
const range = (rates) => `${Math.min(...rates).toFixed(0)} to ${Math.max(...rates).toFixed(0)}`;

export async function run({ stored, rounds, seconds }) {
  const timed = { connections: CONNECTIONS, seconds };
  const runs = Object.fromEntries(Object.keys(bodies).map((name) => [name, { empty: [], full: [] }]));
  await withServer(AKIS_PORT, async (full) => {
    const { rate } = await send(full, bodies['Random keys'], { ...FILLING, most: stored });
    const bytes = fs.statSync(`${full.data}/akis.db`).size;
    console.log(`${stored} instances with random keys were stored at ${rate.toFixed(0)} a second, in ${(bytes / stored).toFixed(0)} B each.`);
    for (let round = 0; round < rounds; round++) {
      for (const [name, body] of Object.entries(bodies)) {
        await withServer(AKIS_PORT + 1, async (empty) => runs[name].empty.push(await send(empty, body, timed)));
        runs[name].full.push(await send(full, body, timed));
      }
    }
    console.log(`The server of the full store is left with ${memory(full.pid).rss.toFixed(0)} MB resident.`);
  });

  const plain = middle(runs['No keys'].empty, 'rate');
  printTable([
    [`W1, ${CONNECTIONS} connections`, 'A second', 'Range', 'p99 ms', 'Of the empty', 'Of the empty, without keys'],
    ...Object.entries(runs).flatMap(([name, stores]) => Object.entries(stores).map(([store, all]) => {
      const rate = middle(all, 'rate');
      const share = (whole) => `${(100 * rate / whole).toFixed(0)}%`;
      return [`${name}, ${store}`, rate.toFixed(0), range(all.map((one) => one.rate)), middle(all, 'p99').toFixed(1), share(middle(stores.empty, 'rate')), share(plain)];
    })),
  ]);
}

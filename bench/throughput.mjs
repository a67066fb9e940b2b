// Three script steps, answered synchronously, on each engine in turn.
import assert from 'node:assert/strict';
import { akis, restate } from './engines.mjs';
import { retry, wrk } from './support.mjs';

export const defaults = { connections: 64, seconds: 8, rounds: 3, alone: false };
export const needs = ({ alone }) => ['wrk', 'sqlite', ...(alone ? [] : ['restate'])];

const WARM_UP_SECONDS = 5;
const engines = {
  Akis: akis,
  'Restate, service': restate('/Plain/run'),
  'Restate, workflow': restate('/Keyed/#/run'),
};
const body = '{"n":#,"customer":"customer-000123","currency":"EUR","amount":1499.5,' +
  '"items":[{"sku":"A-1001","qty":2},{"sku":"B-2002","qty":1}],' +
  '"note":"please leave the parcel with the neighbour at number twelve"}';

const load = (engine, pass, connections, seconds) =>
  wrk('three-steps.lua', engine.url, { connections, seconds }, [engine.path, body, pass]);

async function measure(start, { connections, seconds }) {
  const engine = await start();
  try {
    const warm = await load(engine, 'warm', connections, WARM_UP_SECONDS);
    const { right, us, p50, p99 } = await load(engine, 'timed', connections, seconds);
    await retry(async () => assert((await engine.completed()) >= warm.right + right, 'answers that are not in the store'));
    return { rate: right / (us / 1e6), p50: p50 / 1000, p99: p99 / 1000 };
  } finally {
    await engine.stop();
  }
}

export async function run(options) {
  const names = Object.keys(engines).filter((name) => !options.alone || name === 'Akis');
  const runs = new Map(names.map((name) => [name, []]));
  for (let round = 0; round < options.rounds; round++) {
    for (const name of names) runs.get(name).push(await measure(engines[name], options));
  }

  console.log(`Three steps, synchronous, ${options.connections} connections, median of ${options.rounds}:`);
  const rates = names.map((name) => {
    const sorted = runs.get(name).sort((a, b) => a.rate - b.rate);
    const { rate, p50, p99 } = sorted[Math.floor(sorted.length / 2)];
    console.log(`  ${name.padEnd(18)} ${rate.toFixed(0).padStart(6)} workflows/s` +
      ` (${sorted[0].rate.toFixed(0)} to ${sorted.at(-1).rate.toFixed(0)}), p50 ${p50.toFixed(2)} ms, p99 ${p99.toFixed(2)} ms`);
    return rate;
  });
  const [ours, ...theirs] = rates;
  if (theirs.length) console.log(`  Akis does ${(ours / Math.max(...theirs)).toFixed(1)} times the better of the two.`);
}

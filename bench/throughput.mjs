// Three script steps, answered synchronously, on each engine in turn.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { akis, restate, retry } from './engines.mjs';

const WARM_UP_SECONDS = 5;
const engines = {
  Akis: akis,
  'Restate, service': restate('/Plain/run'),
  'Restate, workflow': restate('/Keyed/#/run'),
};
const body = '{"n":#,"customer":"customer-000123","currency":"EUR","amount":1499.5,' +
  '"items":[{"sku":"A-1001","qty":2},{"sku":"B-2002","qty":1}],' +
  '"note":"please leave the parcel with the neighbour at number twelve"}';

async function load(engine, run, connections, seconds) {
  const script = new URL('three-steps.lua', import.meta.url).pathname;
  const { stdout, stderr } = await promisify(execFile)('wrk', [
    '--threads=1', `--connections=${connections}`, `--duration=${seconds}`, '--timeout=60',
    `--script=${script}`, engine.url, '--', engine.path, body, run,
  ]);
  const result = JSON.parse(stdout.slice(stdout.lastIndexOf('{')));
  assert(result.right > 0 && result.wrong === 0, `${result.wrong} wrong answers, such as: ${stderr}`);
  return result;
}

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

export async function throughput(options) {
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

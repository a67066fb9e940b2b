// libaw beside Node.js, Python and .NET. Each has a program in library/, which can also run alone:
//   PROGRAM WORKLOAD WARM_UP_MS MEASURE_MS [TARGET]
// It checks every result and prints one figure. TARGET is a URL for fetch, a port for serve (which
// runs until it is stopped), and for sqlite a file that was made from library/items.sql.
import assert from 'node:assert/strict';
import path from 'node:path';
import { execute, here, local, percentile, printTable, processes, retry, wrk } from './support.mjs';

const BODY = '{"message":"Hello, World!"}';
const [NGINX_PORT, SERVE_PORT] = [8081, 8082];

// The warm-ups let each JIT reach its best code, which takes longer for a whole HTTP stack. Of a
// workload's `variants`, the best counts.
const runtimes = {
  libaw: { warmUpMs: { plain: 300, http: 300 }, command: [here('../build/aw-bench')] },
  node: {
    warmUpMs: { plain: 1000, http: 2000 },
    command: [process.execPath, '--expose-gc', '--no-warnings', here('library/node.mjs')],
    variants: { fetch: ['fetch', 'http-get'] },
  },
  python: { warmUpMs: { plain: 300, http: 300 }, command: [here('../.deps/python/bin/python'), here('library/python.py')] },
  dotnet: {
    warmUpMs: { plain: 1500, http: 6000 },
    command: [here('../.deps/dotnet/lib/dotnet/dotnet'), here('../build/dotnet/bin/Dotnet/release/Dotnet.dll')],
  },
};

const rate = { unit: 'thousands a second', scale: 1e-3, higherIsBetter: true };
const size = { unit: 'bytes each', scale: 1 };
const overHttp = { ...rate, kind: 'http', goals: { dotnet: 1 } };

// libaw's goal is to be twice as good as each peer, unless `goals` says otherwise.
const workloads = {
  spawn: { ...rate, what: 'start a task that waits for a number, supply it, await the task' },
  timers: { unit: 'ms of CPU', scale: 1, what: 'start 100,000 sleeps of 1 to 100 ms, await them all' },
  memory: { ...size, what: 'resident growth for 100,000 promises with a timer' },
  'task-memory': { ...size, what: 'resident growth for 100,000 sleeping tasks (libaw: 10,000, with their stacks)' },
  offload: { ...rate, what: 'add one on another thread, one at a time' },
  'offload-64': { ...rate, what: 'add one on another thread, 64 at once' },
  fetch: { ...overHttp, what: 'keep-alive GETs from nginx, 64 at once', prepare: startNginx },
  serve: { ...overHttp, what: 'requests from wrk on 64 connections', measure: serve },
  sqlite: { ...rate, what: 'queries by primary key, 64 at once on 2 connections', prepare: makeDatabase },
};

export const defaults = { rounds: 3, ms: 1500, workloads: Object.keys(workloads), runtimes: Object.keys(runtimes) };
export const needs = (options) => ['wrk', 'sqlite', 'nginx', ...options.runtimes.filter((name) => name !== 'node')];

const answering = (url) => retry(async () => assert.equal(await (await fetch(url)).text(), BODY));

async function startNginx({ run: start, data }) {
  start(here('../.deps/nginx/usr/sbin/nginx'), ['-p', data, '-e', 'stderr', '-c', here('library/nginx.conf')]);
  await answering(local(NGINX_PORT));
  return `${local(NGINX_PORT)}/`;
}

async function makeDatabase({ data }) {
  const file = path.join(data, 'items.db');
  await execute('sqlite3', [file, '.read items.sql'], { cwd: here('library') });
  return file;
}

// An empty environment keeps the caller's proxies and tuning out.
async function runProgram([program, ...args], name, warmUpMs, ms, target) {
  const { stdout } = await execute(program, [...args, name, warmUpMs, ms, target], { env: {}, timeout: 60_000 + 2 * ms });
  assert(Number(stdout) > 0, `${program} ${name} printed: ${stdout}`);
  return Number(stdout);
}

async function serve([program, ...args], name, warmUpMs, ms) {
  const server = processes();
  const load = (loadMs) => wrk('hello.lua', local(SERVE_PORT), { connections: 64, seconds: loadMs / 1000 }, [BODY]);
  try {
    server.run(program, [...args, name, 0, 0, SERVE_PORT]);
    await answering(local(SERVE_PORT));
    await load(warmUpMs);
    const { right, us } = await load(ms);
    return right / (us / 1e6);
  } finally {
    await server.stop();
  }
}

// Gives each runtime's figures, one for each round.
async function takeTurns(name, options) {
  const { kind = 'plain', prepare, measure = runProgram } = workloads[name];
  const figures = Object.fromEntries(options.runtimes.map((runtime) => [runtime, []]));
  const fixture = processes();
  try {
    const target = (await prepare?.(fixture)) ?? '';
    for (let round = 0; round < options.rounds; round++) {
      for (const runtime of options.runtimes) {
        const { command, warmUpMs, variants } = runtimes[runtime];
        const results = [];
        for (const variant of variants?.[name] ?? [name]) results.push(await measure(command, variant, warmUpMs[kind], options.ms, target));
        figures[runtime].push(Math.max(...results));
      }
    }
    return figures;
  } finally {
    await fixture.stop();
  }
}

// A ratio above 1 is in libaw's favour, whichever way the figure goes.
function compare({ higherIsBetter, goals }, { libaw, ...peers }) {
  return Object.entries(libaw ? peers : {}).map(([peer, figures]) => {
    const [ours, theirs] = [percentile(libaw, 0.5), percentile(figures, 0.5)];
    return { peer, ratio: higherIsBetter ? ours / theirs : theirs / ours, goal: goals?.[peer] ?? 2 };
  });
}

function report(name, figures) {
  const { what, unit, scale } = workloads[name];
  const comparisons = compare(workloads[name], figures);
  const show = (figure) => (figure * scale).toLocaleString('en', { maximumSignificantDigits: 3 });
  const rows = Object.entries(figures).map(([runtime, values]) => {
    const { ratio, goal } = comparisons.find(({ peer }) => peer === runtime) ?? {};
    const verdict = ratio ? [ratio.toFixed(2), String(goal), ratio >= goal ? 'met' : 'missed'] : [];
    return [runtime, show(percentile(values, 0.5)), `${show(Math.min(...values))} to ${show(Math.max(...values))}`, ...verdict];
  });
  console.log(`${name}: ${what}; ${unit}`);
  printTable([['', 'median', 'range', "libaw's ratio", 'target', ''], ...rows]);
  console.log();
  return comparisons;
}

export async function run(options) {
  const summary = [];
  for (const name of options.workloads) {
    const comparisons = report(name, await takeTurns(name, options));
    const [best] = comparisons.toSorted((a, b) => a.ratio - b.ratio);
    const met = comparisons.every(({ ratio, goal }) => ratio >= goal);
    if (best) summary.push([name, best.peer, best.ratio.toFixed(2), met ? 'met' : 'missed']);
  }
  if (!summary.length) return;
  console.log(`libaw against the best peer, by the medians of ${options.rounds} rounds; above 1 is in its favour:`);
  printTable([['workload', 'best peer', 'ratio', 'targets'], ...summary]);
}

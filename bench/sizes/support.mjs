// Servers on generated projects, a client that keeps its connections, and tables of ratios.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import { buffer } from 'node:stream/consumers';
import { Server, writeFiles } from '../../tests/http/support.mjs';
import { percentile, printTable, processes } from '../support.mjs';

const LEAST_ROUNDS = 3;
const MEASURING_MS = 200;

class Served extends Server {
  agent = new http.Agent({ keepAlive: true });

  // The time from the start of the process to its banner is kept as `loadMs`.
  async up() {
    const began = performance.now();
    this.launch();
    await Promise.race([once(this.process.stdout, 'data'), this.ended]);
    this.loadMs = performance.now() - began;
    assert(this.alive, this.log);
    this.url = this.banner.match(/(http:\S+),/)[1];
    return this;
  }

  // The answer has `ms`, which ends with its last byte.
  async send(route, { method, body, headers } = {}) {
    const began = performance.now();
    const [response] = await once(http.request(this.url + route, { method, headers, agent: this.agent }).end(JSON.stringify(body)), 'response');
    const bytes = await buffer(response);
    const ms = performance.now() - began;
    assert(response.statusCode < 400, `${route}: ${response.statusCode} ${bytes.subarray(0, 500)}`);
    return { ms, status: response.statusCode, headers: response.headers, json: bytes.length ? JSON.parse(bytes) : undefined };
  }

  // Of `VmRSS`, or of `VmHWM` for the peak.
  megabytes(field = 'VmRSS') {
    return fs.readFileSync(`/proc/${this.process.pid}/status`, 'utf8').match(`${field}:\\s+(\\d+)`)[1] * 1024 / 1e6;
  }

  processorMs() {
    const tasks = `/proc/${this.process.pid}/task`;
    return fs.readdirSync(tasks).reduce((sum, task) => sum + parseInt(fs.readFileSync(`${tasks}/${task}/schedstat`, 'utf8'), 10) / 1e6, 0);
  }
}

// `work` gets `serve(definitions, { files, args })`. What that starts ends with it.
export async function withServers(work) {
  const endings = [];
  const scope = { after: (ending) => endings.push(ending) };
  const { data, stop } = processes();
  try {
    await work((definitions, { files, args } = {}) => {
      const home = fs.mkdtempSync(`${data}/`);
      writeFiles(`${home}/project`, { ...Object.fromEntries(definitions.map((one) => [`${one.key}.json`, one])), ...files });
      return Object.assign(new Served(scope, `${home}/project`, { args: args?.(`${home}/project`) }), { home, data: `${home}/store` }).up();
    });
  } finally {
    for (const ending of endings) await ending();
    await stop();
  }
}

// Gives what `make(n)` gave for each n below `count`.
export async function inParallel(count, make) {
  const made = [];
  let next = 0;
  await Promise.all(Array.from({ length: 32 }, async () => {
    for (let n; (n = next++) < count;) made[n] = await make(n);
  }));
  return made;
}

export async function medianMs(ask, check) {
  const times = [];
  for (const end = performance.now() + MEASURING_MS; times.length < LEAST_ROUNDS || performance.now() < end;) {
    const answer = await ask();
    check(answer.json, answer);
    times.push(answer.ms);
  }
  return percentile(times, 0.5);
}

export const figure = (value) => Number(value.toPrecision(3)).toLocaleString('en');

// `measure(size)` gives figures by name. The last column has the ratio of the last two sizes.
export async function compare(title, sizes, measure) {
  const columns = [];
  for (const size of sizes) columns.push(await measure(size));
  const row = (name, values) => [name, ...values.map(figure), values.at(-2) > 0 ? figure(values.at(-1) / values.at(-2)) : ''];
  printTable([[...row(title, sizes).slice(0, -1), `ratio (${figure(sizes.at(-1) / sizes.at(-2))})`],
    ...Object.keys(columns[0]).map((name) => row(name, columns.map((column) => column[name])))]);
  console.log();
}

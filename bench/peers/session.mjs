// One engine on a fresh data folder, as the workloads use it. An engine is:
//   start(site)     launches its programs with `site.run`, and returns once it may be asked;
//   port, routes    its API, where # stands for an instance's number;
//   wrap(input)     the body of a start, if that is more than the input;
//   drained(count)  whether that many workflows have done their steps, found at little cost;
//   count(state)    how many its store has that are 'completed' or 'waiting';
//   logs            the names of its write-ahead logs, as patterns.
import assert from 'node:assert/strict';
import { processes, retry, wrk } from '../support.mjs';
import { cpuMs, memory } from '../usage.mjs';
import { request } from './client.mjs';

const NUMBERS_IN_A_PASS = 10_000_000;
const DRAIN_SECONDS = 180;

export const input = (n) => ({
  n,
  customer: 'customer-000123',
  currency: 'EUR',
  amount: 1499.5,
  items: [{ sku: 'A-1001', qty: 2 }, { sku: 'B-2002', qty: 1 }],
  note: 'please leave the parcel with the neighbour at number twelve',
});
export const afterSteps = (n) => ({ ...input(n), a: n + 1, b: (n + 1) * 2, c: (n + 1) * 2 + 3 });

const template = (value) => JSON.stringify(value).replace('"n":"#"', '"n":#');
const answers = { run: 'steps', calls: 'calls', submit: 'accepted', park: 'accepted' };

class Session {
  site = processes();
  passes = 0;

  constructor(engine) {
    this.engine = engine;
  }

  cpuMs = () => cpuMs(...this.site.pids());
  memory = () => memory(...this.site.pids());
  bodyOf = (route, n) => this.engine.wrap?.(input(n), route) ?? input(n);
  ask = (route, n, body) => request(this.engine.port, this.engine.routes[route].replace('#', n), body);

  // Sends requests on the route for that long, or `most` of them. They are numbered from `first`.
  async load(route, { connections, seconds, most = NUMBERS_IN_A_PASS - 1 }) {
    const { port, routes } = this.engine;
    const base = ++this.passes * NUMBERS_IN_A_PASS;
    const args = [routes[route], template(this.bodyOf(route, '#')), answers[route], template(input('#')), base, most];
    const { right, us, p50, p99 } = await wrk('peers/load.lua', `http://127.0.0.1:${port}`, { connections, seconds }, args);
    return { first: base + 1, count: right, seconds: us / 1e6, rate: right / (us / 1e6), p50: p50 / 1000, p99: p99 / 1000 };
  }

  drain(count) {
    return retry(async () => assert(await this.engine.drained(count), 'work is left'), { everyMs: 20, seconds: DRAIN_SECONDS });
  }

  // Waits until the store has at least `least` instances in the state, and returns how many it has.
  stored(state, least) {
    return retry(async () => {
      const count = await this.engine.count(state);
      assert(count >= least, `${least} should be ${state}, and the store has ${count}`);
      return count;
    }, { everyMs: 250, seconds: DRAIN_SECONDS });
  }
}

export async function withSession(engine, work) {
  const session = new Session(engine);
  try {
    return await work(session);
  } catch (error) {
    console.error(`${engine.title} failed. Its log ends:\n${session.site.log()}`);
    throw error;
  } finally {
    await session.site.stop();
  }
}

// One engine on a fresh data folder, as the workloads use it. An engine has:
//   title, needs        its name in the tables, and what tools/bench-deps.sh installs for it;
//   start(site, fresh)  launches its programs with `site.run`;
//   port, routes        its API, where # stands for an instance's number. The routes that it has
//                       decide which workloads it takes part in;
//   drained(steps)      whether the steps that it was given have all run, found at little cost;
//   count(state)        how many instances its store has that are 'completed' or 'waiting';
//   spentLogs           patterns for the write-ahead logs that hold nothing after a clean stop;
//   keptLogs            and for any that it goes on keeping;
//   rival               for one of ours, the peer that it is held against in place of the best.
// One whose API is not like the peers' also has its own `bodyOf`, `hold` and `results`: see below.
import assert from 'node:assert/strict';
import { local, processes, retry } from '../support.mjs';
import { cpuMs, memory } from '../usage.mjs';
import { request } from './client.mjs';
import { DRAIN_SECONDS, load } from './load.mjs';
import { afterSteps, input } from './order.mjs';

// For each route that starts a workflow: its kind of answer in load.lua, how many script steps it
// runs, and the state that it comes to.
const starts = {
  run: { answer: 'steps', steps: 3, state: 'completed' },
  submit: { answer: 'accepted', steps: 3, state: 'completed' },
  calls: { answer: 'calls', steps: 0, state: 'completed' },
  park: { answer: 'accepted', steps: 1, state: 'waiting' },
};

class Session {
  site = processes();
  expected = { steps: 0, completed: 0, waiting: 0 };
  probes = 0;
  probesInDoubt = 0; // They failed while the engine started, and may have completed all the same.
  passes = 0;

  constructor(engine) {
    this.engine = engine;
  }

  cpuMs = () => cpuMs(...this.site.pids());
  memory = () => memory(...this.site.pids());
  ask = (route, n, body, options) => request(this.engine.port, this.engine.routes[route].replace('#', n), body, options);
  bodyOf = (route, n) => this.engine.bodyOf?.(route, input(n)) ?? input(n);

  // Begins to wait for an instance's end. `outcome` makes its data out of the answer.
  hold = (n, onSocket) => this.engine.hold?.(n, onSocket) ?? { answer: this.ask('wait', n, undefined, { onSocket }), outcome: (data) => data };

  // The data of some of the instances that a load has completed.
  async results({ first, count }, wanted) {
    if (!this.engine.routes.result) return this.engine.results?.(wanted) ?? [];
    return Promise.all(Array.from({ length: wanted }, (_, i) => this.ask('result', first + Math.floor(i * count / wanted))));
  }

  expect(route, count) {
    this.expected.steps += starts[route].steps * count;
    this.expected[starts[route].state] += count;
  }

  async probe() {
    const n = ++this.probes;
    try {
      return await this.ask('run', n, this.bodyOf('run', n));
    } catch (error) {
      if (error.code !== 'ECONNREFUSED') this.probesInDoubt++;
      throw error;
    }
  }

  // Returns the milliseconds from the launch to the first workflow's result.
  async start() {
    const began = performance.now();
    await this.engine.start(this.site, this.probes === 0);
    const answer = await retry(() => this.probe());
    const ms = performance.now() - began;
    assert.deepEqual(answer, afterSteps(this.probes));
    this.expected.steps = 0; // They are counted in memory.
    this.expect('run', 1);
    return ms;
  }

  async load(route, { port = this.engine.port, ...limits }) {
    const requests = { path: this.engine.routes[route], body: this.bodyOf(route, '#'), answer: starts[route].answer, pass: ++this.passes };
    const result = await load(local(port), requests, limits);
    this.expect(route, result.count);
    return result;
  }

  drain() {
    return retry(async () => assert(await this.engine.drained(this.expected.steps), 'work is left'), { everyMs: 20, seconds: DRAIN_SECONDS });
  }

  // A peer's count may lag behind its work. That of Akis may not, so `drain` cannot have ended early.
  checkStore(state) {
    return retry(async () => {
      const [count, least] = [await this.engine.count(state), this.expected[state]];
      assert(count >= least && count <= least + this.probesInDoubt, `${least} should be ${state}, and the store has ${count}`);
    }, { everyMs: 250, seconds: this.engine.ours ? 0 : DRAIN_SECONDS });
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

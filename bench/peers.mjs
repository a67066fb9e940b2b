// Akis and its peers in turn, on the same workloads.
import { akis, akisKeyed } from './peers/engines/akis.mjs';
import { withSession } from './peers/session.mjs';
import { submitted, threeCalls, threeSteps } from './peers/throughput.mjs';

const engines = { akis, 'akis-keyed': akisKeyed };
const workloads = { w1: ['run', threeSteps], w2: ['submit', submitted], w4: ['calls', threeCalls] };

export const defaults = { workloads: Object.keys(workloads), engines: Object.keys(engines), connections: ['1', '64', '256'], rounds: 3, seconds: 4 };
export const needs = () => ['wrk', 'nginx'];

export async function run(options) {
  for (const name of options.workloads) {
    const [route, measure] = workloads[name];
    for (let round = 0; round < options.rounds; round++) {
      for (const engine of options.engines.map((key) => engines[key]).filter(({ routes }) => routes[route])) {
        for (const [connections, figures] of Object.entries(await withSession(engine, (session) => measure(session, options)))) {
          console.log(name, engine.title, `${connections} connections:`, Object.entries(figures).map(([what, value]) => `${what} ${Number(value.toPrecision(4))}`).join(', '));
        }
      }
    }
  }
}

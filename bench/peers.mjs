// Akis and its peers in turn, on the same workloads, with every answer checked.
import assert from 'node:assert/strict';
import os from 'node:os';
import { akis, akisKeyed } from './peers/engines/akis.mjs';
import { akisPostgres } from './peers/engines/akis-postgres.mjs';
import { dbos } from './peers/engines/dbos.mjs';
import { restate, restateService } from './peers/engines/restate.mjs';
import { temporal, temporalLocal } from './peers/engines/temporal.mjs';
import { printFigures, printTargets } from './peers/report.mjs';
import { Results } from './peers/results.mjs';
import { withSession } from './peers/session.mjs';
import { workloads } from './peers/workloads.mjs';

const engines = {
  akis, 'akis-keyed': akisKeyed, 'akis-postgres': akisPostgres,
  restate, 'restate-service': restateService, dbos, temporal, 'temporal-local': temporalLocal,
};

export const defaults = {
  workloads: Object.keys(workloads),
  engines: Object.keys(engines),
  rounds: 3,
  seconds: 4,
  connections: ['1', '64', '256'], // In W1.
  instances: workloads.w3.ceiling.instances,
  'park-seconds': 15, // A peer parks as many of the instances as it can in this time.
};

export const needs = (options) => ['wrk', 'nginx', ...options.engines.flatMap((name) => engines[name].needs)];

// All run the first round. The others are for Akis, and for the peers that a target may be held against.
async function compare(workload, contenders, options) {
  const results = new Results(workload);
  for (let round = 0; round < (workload.once ? 1 : options.rounds); round++) {
    for (const engine of contenders.filter((each) => round === 0 || each.ours || results.isRival(each) || results.isNearBest(each))) {
      results.add(engine, await withSession(engine, (session) => workload.measure(session, options)));
    }
  }
  return results;
}

export async function run(options) {
  const chosen = options.engines.map((name) => engines[name]);
  const isolated = Object.values(os.networkInterfaces()).flat().every(({ internal }) => internal);
  assert(isolated || chosen.every(({ ours }) => ours), 'the peers run only where there is no network but loopback: use ./dev bench');
  const all = [];
  for (const workload of options.workloads.map((name) => workloads[name])) {
    all.push(await compare(workload, chosen.filter(workload.takes), options));
    printFigures(all.at(-1));
  }
  printTargets(all);
}

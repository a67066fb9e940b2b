// The engine under pressure: much work that is due at once, more load than it can carry, and a slow disk.
import { restart, timers } from './pressure/bursts.mjs';
import { overload, WORK } from './pressure/overload.mjs';
import { slowDisk } from './pressure/slow-disk.mjs';

const trials = { timers, restart, overload, 'slow-disk': slowDisk };

export const defaults = { trials: Object.keys(trials), due: 100_000, work: Object.keys(WORK), seconds: 6 };
export const needs = () => ['sqlite', 'wrk', 'nginx'];

export async function run(options) {
  for (const name of options.trials) await trials[name](options);
}

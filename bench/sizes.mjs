// Definitions, reads and access, each at its usual size and at ten or more times that.
import { loaded, states } from './sizes/definitions.mjs';
import { children, history, scans } from './sizes/instances.mjs';
import { reads, tokens } from './sizes/rates.mjs';
import { withServers } from './sizes/support.mjs';

const cases = { states, loaded, history, children, scans, tokens, reads };

// `shrink` divides the largest sizes.
export const defaults = { cases: Object.keys(cases), shrink: 1 };
export const needs = () => ['wrk'];

export async function run(options) {
  for (const name of options.cases) await withServers((serve) => cases[name](serve, options.shrink));
}

import os from 'node:os';
import { parseArgs } from 'node:util';
import { polls } from './polls.mjs';
import { throughput } from './throughput.mjs';

const defaults = { connections: 64, seconds: 8, rounds: 3, polls: 10_000 };
const { values } = parseArgs({
  options: { alone: { type: 'boolean' }, ...Object.fromEntries(Object.keys(defaults).map((name) => [name, { type: 'string' }])) },
});
const options = { alone: values.alone };
for (const [name, fallback] of Object.entries(defaults)) options[name] = Number(values[name] ?? fallback);

console.log(`${os.cpus().length} cores of ${os.cpus()[0].model}, Node ${process.version}`);
if (options.rounds) await throughput(options);
if (options.polls) await polls(options);

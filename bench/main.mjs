// Runs the parts that the command line names. A part is a module that exports:
//   run(options)    measures, checks and prints;
//   defaults        its flags, if any: a number, false for a switch, or the list to choose from;
//   needs(options)  what tools/bench-deps.sh must install for it, if anything, while there is a network.
import os from 'node:os';
import { parseArgs } from 'node:util';

const parts = {
  peers: await import('./peers.mjs'),
  cluster: await import('./cluster.mjs'),
  polls: await import('./polls.mjs'),
  library: await import('./library.mjs'),
  experiments: await import('./experiments.mjs'),
  isolation: await import('./isolation.mjs'),
  lists: await import('./lists.mjs'),
  sizes: await import('./sizes.mjs'),
  pressure: await import('./pressure.mjs'),
  features: await import('./features.mjs'),
  documents: await import('./documents.mjs'),
  store: await import('./store.mjs'),
};

function usage(mistake) {
  if (mistake) console.error(`bench: ${mistake}`);
  console.error('usage: ./dev bench [PART...] [FLAG...]\nThe parts, which all run unless some are named, and their flags with the defaults:');
  for (const [name, { defaults = {} }] of Object.entries(parts)) {
    const flags = Object.entries(defaults).map(([flag, value]) => (value === false ? `[--${flag}]` : `--${flag} ${value}`));
    console.error(`  ${name.padEnd(12)}${flags.join(' ')}`);
  }
  process.exit(2);
}

function readCommandLine() {
  const flags = Object.values(parts).flatMap(({ defaults = {} }) => Object.entries(defaults));
  const options = Object.fromEntries([...flags, ['needs', false], ['help', false]]
    .map(([flag, value]) => [flag, { type: value === false ? 'boolean' : 'string' }]));
  try {
    return parseArgs({ options, allowPositionals: true });
  } catch (error) {
    return usage(error.message);
  }
}

function choose(names, known) {
  const unknown = names.find((name) => !known.includes(name));
  return unknown === undefined ? names : usage(`"${unknown}" is not one of ${known.join(', ')}`);
}

function readFlag(flag, given, fallback) {
  if (given === undefined) return fallback;
  if (Array.isArray(fallback)) return choose(given.split(','), fallback);
  if (fallback === false) return true;
  return /^[1-9]\d*$/.test(given) ? Number(given) : usage(`--${flag} takes a whole number above zero`);
}

const { values, positionals } = readCommandLine();
if (values.help) usage();
const chosen = choose(positionals.length ? positionals : Object.keys(parts), Object.keys(parts)).map((name) => {
  const flags = Object.entries(parts[name].defaults ?? {});
  return [parts[name], Object.fromEntries(flags.map(([flag, fallback]) => [flag, readFlag(flag, values[flag], fallback)]))];
});
const stray = Object.keys(values).find((flag) => flag !== 'needs' && !chosen.some(([, options]) => flag in options));
if (stray) usage(`none of the named parts takes --${stray}`);

if (values.needs) {
  console.log([...new Set(chosen.flatMap(([part, options]) => part.needs?.(options) ?? []))].join(' '));
} else {
  // An exit, unlike a signal, lets the programs that were started be ended.
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));
  console.log(`${os.cpus().length} cores of ${os.cpus()[0].model}, Node ${process.version}`);
  for (const [part, options] of chosen) {
    console.log();
    await part.run(options);
  }
}

// What programs use: CPU time and memory, with that of all their descendants, and disk.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';

const TICK_MS = 10;

// A process may end while it is being looked at.
function read(pid, file) {
  try {
    return fs.readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    return '';
  }
}

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const statOf = (pid) => read(pid, 'stat').split(') ').at(-1).split(' ').map(Number); // From the state on.

function withDescendants(pids) {
  const children = Object.groupBy(fs.readdirSync('/proc').filter(Number), (pid) => statOf(pid)[1]);
  const tree = (pid) => [pid, ...(children[pid] ?? []).flatMap(tree)];
  return pids.flatMap(tree);
}

export const cpuMs = (...pids) => TICK_MS * sum(withDescendants(pids).flatMap((pid) => statOf(pid).slice(11, 15)));

// In MB. RSS counts a shared page once for each process, and PSS divides it among them.
export function memory(...pids) {
  const rollups = withDescendants(pids).map((pid) => read(pid, 'smaps_rollup'));
  const total = (name) => sum(rollups.map((text) => Number(text.match(`\n${name}: +(\\d+)`)?.[1] ?? 0))) * 1024 / 1e6;
  return { rss: total('Rss'), pss: total('Pss') };
}

// The lengths of the files below a folder, but for those whose names match a pattern.
export function diskBytes(folder, except = []) {
  const flags = ['--summarize', '--bytes', ...except.map((pattern) => `--exclude=${pattern}`)];
  return parseInt(execFileSync('du', [...flags, folder], { encoding: 'utf8' }), 10);
}

// Runs the examples of libaw, built as a user would build them, and checks the times that they print.
import os from 'node:os';
import { install } from '../tests/library/installed.mjs';
import { printTable } from './support.mjs';

const about = (ms, expected) => ms >= expected && ms < expected * 1.1;

// Each check gets the numbers that come before "ms".
const experiments = [
  ['parallel', '900 in turn, 300 together', ([inTurn, together]) => about(inTurn, 900) && about(together, 300)],
  ['bookstore', '1,000 for both', (times) => times.every((ms) => about(ms, 1000))],
  ['bookstore --pool 10', '1,000 and 10,000', ([awaited, offloaded]) => about(awaited, 1000) && about(offloaded, 10_000)],
  ['bookstore 100000', 'under 1,200', ([ms]) => ms < 1200],
  ['hashing', 'offloaded no faster; every core', ([direct, offloaded, inTurn, parallel]) =>
    offloaded > direct * 0.8 && inTurn / parallel > os.availableParallelism() * 0.75],
  ['retry', '1,000 as told; none; 1,000', ([get, post, keyed]) => about(get, 1000) && post < 100 && about(keyed, 1000)],
  ['bot', 'a lag of seconds, then under 10 twice', ([, direct, , offloaded, , driver]) => direct > 1000 && offloaded < 10 && driver < 10],
];

export async function run() {
  const { shell } = await install();
  const rows = [['example', 'ms', 'expected', '']];
  for (const [command, expected, check] of experiments) {
    const times = (await shell(`./${command}`)).stdout.match(/\d+(?= ms)/g).map(Number);
    rows.push([command, times.join(' '), expected, check(times) ? 'met' : 'missed']);
  }
  printTable(rows);
}

// Starts workflows with wrk, and checks every answer: see load.lua.
import { wrk } from '../support.mjs';
import { input } from './order.mjs';

const NUMBERS_IN_A_PASS = 10_000_000;
export const DRAIN_SECONDS = 180;

const template = (value) => JSON.stringify(value).replace('"n":"#"', '"n":#');

// Posts for that long, or `most` times. In `path` and `body`, # stands for a request's number and ~ for
// 32 random hex digits. Each `pass`, from 1 on, has numbers and digits of its own. The `answer` is
// 'accepted', or the input after its 'steps' or its 'calls'.
export async function load(url, { path, body = input('#'), answer, pass }, { connections, seconds, most = NUMBERS_IN_A_PASS - 1 }) {
  const base = pass * NUMBERS_IN_A_PASS;
  const args = [path, template(body), template(input('#')), answer, base, most, seconds];
  const { right, us, p50, p99 } = await wrk('peers/load.lua', url, { connections, seconds: seconds + DRAIN_SECONDS }, args);
  return { first: base + 1, count: right, rate: right / (us / 1e6), p50: p50 / 1000, p99: p99 / 1000 };
}

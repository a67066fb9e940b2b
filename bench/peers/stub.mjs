// The service that W4 calls.
import { here, local, processes, retry } from '../support.mjs';

export const STUB_PORT = 8081;

export async function startStub() {
  const { data, run, stop } = processes();
  run(here('../.deps/nginx/usr/sbin/nginx'), ['-p', data, '-e', 'stderr', '-c', here('peers/stub.conf')]);
  let looks = 0;
  async function calls() {
    const status = await (await fetch(`${local(STUB_PORT)}/status`)).text();
    return status.match(/requests\s+\d+ \d+ (\d+)/)[1] - ++looks;
  }
  await retry(calls);
  return { calls, stop };
}

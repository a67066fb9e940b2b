// Kills a server at random moments while clients use it. KILLS and SEED choose how often and when.
import { assert, sleep } from './support.mjs';

export const KILLS = Number(process.env.KILLS ?? 15);
const CLIENTS = 12;

let seed = Number(process.env.SEED ?? 1);
export const random = (below) => (seed = (seed * 48271) % 2147483647) % below;

// Sends the request until it is acknowledged, as a careful client does.
export async function insist(request, key) {
  const options = { sync: random(2) === 0, headers: { 'Idempotency-Key': key } };
  for (;; await sleep(20)) {
    const answer = await request(options).catch(() => undefined);
    if (answer?.status === 200 || answer?.status === 202) return answer;
    assert(!answer || answer.status === 409 || answer.status === 503, answer?.text);
  }
}

// Runs cases on several clients for as long as the killing lasts, and gives their instances.
export async function underFire(akis, runCase) {
  const instances = [];
  let killing = true;
  const clients = Promise.all(Array.from({ length: CLIENTS }, async (_, client) => {
    for (let n = 0; killing; n++) instances.push(await runCase(akis, `case-${client}-${n}`));
  }));
  for (let kill = 0; kill < KILLS; kill++) {
    await Promise.race([clients, sleep(150 + random(500))]);
    await akis.crash();
  }
  killing = false;
  await clients;
  return instances;
}

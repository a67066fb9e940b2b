// Shorthands for tests of events, which all go to the workflow "order" unless they say otherwise.
import { handler, set } from './definitions.mjs';
import { sleep, until } from './support.mjs';

// The event is what its mapping returns.
export const event = { mapping: handler('if (context.eventPayload?.boom) throw new Error("boom"); return context.eventPayload;') };
export const on = (key, target, more) => ({ key, target, triggerType: 'event', event, ...more });

export const post = (akis, query, body, headers, flow = 'order') =>
  akis.send(`/api/v1/test/workflows/${flow}/instances/events?${query}`, { method: 'POST', body, headers });
export const fire = (akis, key, body, headers, flow) => post(akis, `action=transition&transitionKey=${key}&sync=true`, body, headers, flow);

export const list = (akis, query = '', headers = {}, flow = 'order') => akis.send(`/api/v1/test/workflows/${flow}/events?${query}`, { headers });
export const listed = async (...args) => (await list(...args)).json.items;

// An event that appends its `n` to the data's `seen`.
export const tick = (more) => on('tick', '$self', { onExecutionTasks: [set('{ seen: [...(data.seen ?? []), context.body.n] }')], ...more });

export const insist = (send) => until(() => send().then(({ status }) => status < 300, () => false));

// Runs `parties` side by side on one new key after another while the server is killed, and gives the keys.
export async function raceThroughKills(akis, kills, parties) {
  const keys = [];
  let killing = true;
  const work = async () => {
    while (killing) {
      const key = `k${keys.length}`;
      keys.push(key);
      await Promise.all(parties.map((party) => party(key)));
    }
  };
  const working = Promise.all([work(), work(), work(), work()]);
  for (let left = Number(process.env.KILLS ?? kills); left; left--) {
    await sleep(30 + Math.random() * 250);
    await akis.crash();
  }
  killing = false;
  await working;
  return keys;
}

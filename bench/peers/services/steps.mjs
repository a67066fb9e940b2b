// The steps and the calls of the peers' workflows. Each returns only what it adds to the document,
// so that no more than that is recorded.
import { request } from '../client.mjs';
import { STUB_PORT } from '../stub.mjs';

let done = 0;
export const stepsDone = () => done;

const step = (work) => async (data) => (done++, work(data));
const call = (name, from) => (data) => request(STUB_PORT, `/${name}/${data[from]}`, { customer: data.customer, amount: data.amount });

export const actions = {
  a: step(({ n }) => ({ a: n + 1 })),
  b: step(({ a }) => ({ b: a * 2 })),
  c: step(({ b }) => ({ c: b + 3 })),
  callA: call('a', 'n'),
  callB: call('b', 'a'),
  callC: call('c', 'b'),
};

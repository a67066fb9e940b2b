// Temporal runs workflows in a sandbox, so they are a module of their own.
import { condition, defineSignal, proxyActivities, proxyLocalActivities, setHandler } from '@temporalio/workflow';
import { CALLS, STEPS, inSequence } from './sequence.mjs';

const proxies = { ordinary: proxyActivities, local: proxyLocalActivities };
const durably = (kind) => (name, data) => proxies[kind]({ startToCloseTimeout: '1 minute' })[name](data);

export const steps = (input, kind) => inSequence(STEPS, input, durably(kind));
export const calls = (input, kind) => inSequence(CALLS, input, durably(kind));

export async function waiter(input, kind) {
  let signal;
  setHandler(defineSignal('signal'), (value) => void (signal = value));
  const data = await inSequence(['a'], input, durably(kind));
  await condition(() => signal !== undefined);
  return { ...data, ...signal };
}

// The shape of the peers' workflows. It imports nothing, because Temporal runs it in a sandbox.
export const STEPS = ['a', 'b', 'c'];
export const CALLS = ['callA', 'callB', 'callC'];

// `durably(name, data)` is the engine's way to run one of steps.mjs and record its result.
export async function inSequence(names, data, durably) {
  for (const name of names) data = { ...data, ...(await durably(name, data)) };
  return data;
}

// Shorthands for tasks that reach other instances or the state store.
import { code } from './definitions.mjs';

// A task of `type` in the slot `key`. `shape` is the body of its input handler, over `task` and `data`.
// Its response is kept in the data under `key`, without the members that never repeat.
export const probe = (key, type, config, shape = '', more = {}) => ({
  task: { key, type, config },
  mapping: code(`
    export function inputHandler(task, context) { const { data, id } = context.instance; ${shape} }
    export function outputHandler({ response: { executionDurationMs, headers, body, ...kept } }) {
      return { data: { ${key}: kept } };
    }
    export const errorHandler = outputHandler;`),
  ...more,
});

// The same when only the effect matters.
export const act = (type, config, shape = '', more = {}) => ({
  task: { type, config },
  mapping: code(`
    export function inputHandler(task, context) { const { data, id } = context.instance; ${shape} }
    export function outputHandler() {}`),
  ...more,
});

export async function instancesOf(akis, flow, query = '') {
  const { json } = await akis.send(`/api/v1/test/workflows/${flow}/instances?pageSize=100${query}`);
  return json.items.reverse();
}

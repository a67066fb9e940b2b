// What the tests of atMostOnce and compensate share.
import { call, code, finish, straight } from './definitions.mjs';

export const settle = (instance, body, options) => instance.get('/settle', { method: 'POST', body, ...options });
export const never = () => new Promise(() => {});
export const quickly = { maxRetries: 2, initialDelay: 'PT0.01S' };
export const on = (...onError) => ({ errorBoundary: { onError } });
export const urls = (service) => service.calls.map((made) => made.url);
export const outcomes = async (instance) =>
  (await instance.tasks()).map((task) => `${task.taskKey}:${task.settledAs ?? task.businessStatus}`);

// A call to `/key`, whose compensation posts `context.compensated` to `/undo-key`.
export const undoable = (key, service, more, undo) => call(key, `${service.url}/${key}`, {
  compensate: call(`undo-${key}`, `${service.url}/undo-${key}`, {
    mapping: code('export function inputHandler(task, context) { task.body = context.compensated; }'),
    ...undo,
  }),
  ...more,
});

// Runs `tasks` and finishes in "done", or in "dropped" by cancel or by the transition "drop".
export function droppable(key, tasks, more) {
  const flow = straight(key, tasks, {
    cancel: { target: 'dropped' }, sharedTransitions: [{ key: 'drop', target: 'dropped' }], ...more });
  flow.attributes.states.push({ key: 'dropped', ...finish });
  return flow;
}

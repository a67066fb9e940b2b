// Shorthands for writing definitions in tests.

export function component(flow, key, attributes, version = '1.0.0') {
  return { key, domain: 'test', flow, version, attributes };
}

// `states` maps keys to states. The first is where the start transition leads.
export function workflow(key, states, { version, start, ...attributes } = {}) {
  const list = Object.entries(states).map(([name, state]) => ({ key: name, ...state }));
  const startTransition = { key: 'start', target: list[0].key, ...start };
  return component('sys-flows', key, { startTransition, states: list, ...attributes }, version);
}

export const finish = { stateType: 'finish' };
export const code = (text) => ({ encoding: 'NAT', code: text });
export const handler = (body) => code(`export function handler(context) { ${body} }`);
export const output = (body) => code(`export function outputHandler(context) { ${body} }`);

// A script task whose `expression`, over `data` and `context`, is merged.
export const set = (expression, more) => ({
  mapping: output(`const { data } = context.instance; return { data: ${expression} };`),
  ...more,
});

export const count = (name) => set(`{ ${name}: (data.${name} ?? 0) + 1 }`);

export const call = (key, url, { config, ...more } = {}) => ({
  task: { key, type: 'http', config: { url, method: 'POST', ...config } },
  ...more,
});

export const manual = (key, target, more) => ({ key, target, ...more });
export const auto = (key, target, rule, more) => ({ key, target, triggerType: 1, rule, ...more });
export const after = (key, target, timer, more) => ({ key, target, triggerType: 2, timer, ...more });

// Runs `tasks`, and finishes.
export const straight = (key, tasks, more) =>
  workflow(key, { work: { onEntries: tasks, transitions: [auto('end', 'done')] }, done: finish }, more);

// Waits for "go", which runs `tasks` and finishes.
export const gated = (key, tasks, more) =>
  workflow(key, { wait: { transitions: [manual('go', 'done', { onExecutionTasks: tasks })] }, done: finish }, more);

// A subflow state on the workflow `child`, which goes on to `next` when that has ended.
export const subflow = (child, next, { mapping, overrides, version, transitions = [], ...state } = {}) => ({
  stateType: 'subFlow',
  subFlow: { type: 'S', process: { key: child, version }, mapping, overrides },
  transitions: [...(next ? [auto('back', next)] : []), ...transitions],
  ...state,
});

// A subflow's mapping: `down` is an expression over the parent's `data`, and `up` also over the child's `body`.
export const passing = (down, up) => code(`
  export function inputHandler({ instance: { data } }) { return { data: ${down} }; }
  export function outputHandler({ body, incident, instance: { data } }) { return { data: ${up} }; }`);
